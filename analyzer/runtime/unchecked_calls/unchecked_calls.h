// Records the calls from instrumented code into unchecked code, where they could race.
//
// Each pair of a call site and a target is recorded once. Everything here is for use inside a
// Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_UNCHECKED_CALLS_UNCHECKED_CALLS_H_
#define RACEGATE_ANALYZER_RUNTIME_UNCHECKED_CALLS_UNCHECKED_CALLS_H_

#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/accesses/pending.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/threads/registry.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// Whether an access that the thread made now could be part of a race. Needs no Scope.
inline bool CouldRace(const Thread& thread) {
  return (thread.window != nullptr || !IsOnlyThread()) &&
         !(IsIgnoring(thread, abi::Access::kRead) && IsIgnoring(thread, abi::Access::kWrite));
}

// Before a thread is created. Looks at its routine, and at the calls that are under way, which were
// harmless only while they ran alone.
void CheckThreadStart(Thread& creator, Caller caller, uintptr_t routine);

// Checks the calls whose targets the loader had yet to bind. For use before a module is unloaded,
// and before the process ends.
void CheckLazyCalls();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_UNCHECKED_CALLS_UNCHECKED_CALLS_H_
