// The runtime's side of abi::StackContext: a shadow call stack, and the accesses that are pending.

#ifndef RACEGATE_ANALYZER_RUNTIME_STACK_CONTEXT_H_
#define RACEGATE_ANALYZER_RUNTIME_STACK_CONTEXT_H_

#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/filter.h"
#include "analyzer/runtime/os_thread.h"
#include "analyzer/runtime/page_logs.h"
#include "analyzer/runtime/streams.h"

namespace racegate::runtime {

struct Frame : abi::Frame {
  // The last stack that was looked up at this depth, which the next one often is too.
  struct {
    uintptr_t return_address;
    uint64_t module_generation;
    uint32_t caller;
    uint32_t stack;
  } latest;
};

// Zero bytes are an empty one, once `top`, `miss` and `root` are set. See pending.h.
struct StackContext : abi::StackContext {
  StreamTable streams;  // First, where the trampolines of assembly find it.
  Filter announced;
  uint64_t misses;             // Since the filter was emptied.
  uint64_t module_generation;  // That of the streams' sites.
  uint64_t repeats_round;
  abi::Frame root;
  StackContext* next_spare;
  PageLogs logs;
  uint64_t repeats[2048];  // Hashes of recent accesses that the filter cannot take.
};

// __racegate_grow_stack, for the code at `caller`. It enters the runtime itself.
abi::Frame* GrowStack(Caller caller);

// These are for use inside a Scope, on that OS thread.

StackContext& MakeStackContextFor(OsThread& os_thread);
inline StackContext& StackContextOf(OsThread& os_thread) {
  return os_thread.stack_context != nullptr ? *os_thread.stack_context
                                            : MakeStackContextFor(os_thread);
}

// Makes `stack_context`, which may be null, the one that instrumented code finds. Returns the
// previous.
StackContext* SwapStackContext(StackContext* stack_context);
// It must have nothing pending.
void ReturnStackContext(StackContext& stack_context);
void ReturnStackContextsOf(OsThread& os_thread);

// Drops the frames that an exception or a longjmp has left, if uninstrumented code stopped it.
inline void DropDeadFrames(const OsThread& os_thread) {
  if (os_thread.stack_context == nullptr || !os_thread.OnStack(StackPointer())) return;
  abi::Frame*& top = os_thread.stack_context->top;
  while (top->stack_pointer < StackPointer() && os_thread.OnStack(top->stack_pointer))
    top = top->caller;
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_STACK_CONTEXT_H_
