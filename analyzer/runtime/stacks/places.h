// Call stacks and access sites, by number. Everything here is for use inside a Scope, and looking
// up a number that exists takes no lock.
//
// A stack is a node in one tree of calls, so it costs one node however deep it is. Instrumented
// callers get theirs from the shadow call stack; others are unwound.

#ifndef RACEGATE_ANALYZER_RUNTIME_STACKS_PLACES_H_
#define RACEGATE_ANALYZER_RUNTIME_STACKS_PLACES_H_

#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/stacks/hiding.h"
#include "analyzer/runtime/stacks/retention.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

struct StackNode {
  uint32_t caller;  // 0 for the outermost.
  uintptr_t return_address;
  const Module* module;
};

// Folds recursion: the result may leave out frames between two activations of one function.
uint32_t PushFrame(uint32_t caller, uintptr_t return_address);
StackNode NodeOf(uint32_t stack);

namespace internal {
uint32_t ResolveFrames(abi::Frame& top);
bool LookUpHiding(engine::Site site);
}  // namespace internal

// The calls that a stack context of this thread is in. Each activation is looked up at most once.
inline uint32_t ResolveStack(abi::StackContext& stack_context) {
  return stack_context.top->stack != 0 ? stack_context.top->stack
                                       : internal::ResolveFrames(*stack_context.top);
}

// The calls that an OS thread of a stopped world is in, as far as its shadow call stack tells.
uint32_t CallersOf(const OsThread& os_thread);

// The stack of the call that entered the runtime, on that OS thread.
uint32_t StackAt(OsThread& os_thread, Caller caller);

// A stack, with what was done there.
struct Place {
  uint32_t stack;
  records::AccessKind kind;
  uint32_t size;  // 0 if it varies.
};

Place DescribeSite(engine::Site site);

// Whether a suppression or a baseline may hide the site's races.
inline bool MayBeHidden(engine::Site site) {
  return races_may_be_hidden && internal::LookUpHiding(site);
}

// Counts one execution, and returns the site with the retention that it has now.
inline engine::Site NoteExecution(engine::Site site, Caller caller) {
  using engine::Retention;
  const Heat heat = CountExecution(caller);
  // Most code stays cold, where keeping all costs less than asking the supervisor.
  if (races_may_be_hidden && !engine::MayStandForOthers(site) &&
      (heat == Heat::kCold || internal::LookUpHiding(site))) [[unlikely]] {
    return engine::WithRetention(site, Retention::kAll);
  }
  return engine::WithRetention(site, heat == Heat::kHot ? Retention::kNone : Retention::kWhileRoom);
}

// In both, `size` is at most abi::kMaxProbeSize.

// Site{} if the caller is not instrumented, so that `callers` says nothing of it.
engine::Site InstrumentedSite(uint32_t callers, Caller caller, records::AccessKind kind,
                              uint32_t size);
// For an access that is about to be checked: it counts as an execution.
engine::Site SiteAt(OsThread& os_thread, Caller caller, records::AccessKind kind, uint32_t size);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_STACKS_PLACES_H_
