// What an intercepted call stores for its caller.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_RESULTS_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_RESULTS_H_

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"

namespace racegate::runtime {

// For use outside a Scope. `result` may be null.
template <typename T>
void WritesResult(Caller caller, T* result) {
  if (result != nullptr && IsInstrumented(caller))
    Access(caller, Address(result), sizeof *result, abi::Access::kWrite);
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_RESULTS_H_
