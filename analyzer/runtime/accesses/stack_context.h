// The runtime's side of abi::StackContext: a shadow call stack, and the accesses that are pending.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_STACK_CONTEXT_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_STACK_CONTEXT_H_

#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/accesses/access_logs.h"
#include "analyzer/runtime/accesses/filter.h"
#include "analyzer/runtime/accesses/miss_queue.h"
#include "analyzer/runtime/accesses/scattering.h"
#include "analyzer/runtime/accesses/streams.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

// Zero bytes are an empty one, once `top`, `miss` and `root` are set. See pending.h.
struct StackContext : abi::StackContext {
  bool HasQueue() const { return kQueuesMisses && queue.IsOpen(); }

  MissQueue queue;      // First, where stubs find it.
  StreamTable streams;  // Next, where the trampoline of x86-64 assembly does.
  Filter announced;
  uint64_t misses;             // Since the filter was emptied.
  uint64_t module_generation;  // That of the sites in `streams` and `scattering`.
  uint64_t repeats_round;
  // Its streams are being drained while its code may be in a probe, so the filter must not change.
  bool is_interrupted;
  abi::Frame root;
  StackContext* next_spare;
  AccessLogs logs;
  Scattering scattering;
  uint64_t repeats[2048];  // Hashes of recent accesses that the filter cannot take.
};

// A signal handler runs on a stack context of its own, since it may interrupt a probe half way.
struct HandlerStackContexts {
  static constexpr uint32_t kMostNested = 8;

  StackContext* interrupted;  // By the outermost handler.
  StackContext* by_depth[kMostNested];
  uint32_t depth;
};

// Null until instrumented code runs.
inline StackContext* FindStackContext(const OsThread& os_thread) {
  return static_cast<StackContext*>(os_thread.stack_context);
}

// __racegate_grow_stack, for the code at `caller`. It enters the runtime itself.
abi::Frame* GrowStack(Caller caller);

// These are for use inside a Scope, on that OS thread.

StackContext& MakeStackContextFor(OsThread& os_thread);
inline StackContext& StackContextOf(OsThread& os_thread) {
  return os_thread.stack_context != nullptr ? *FindStackContext(os_thread)
                                            : MakeStackContextFor(os_thread);
}

// Makes `stack_context`, which may be null, the one that instrumented code finds. Returns the
// previous.
StackContext* SwapStackContext(abi::StackContext* stack_context);
// It must have nothing pending.
void ReturnStackContext(abi::StackContext& returned);
void ReturnStackContextsOf(OsThread& os_thread);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_STACK_CONTEXT_H_
