// Receives the calls that the pass puts around functions of oneTBB's headers.

#include <cstdint>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/runtime/api/caller.h"
#include "annotations/tbb/header_mutexes.h"
#include "annotations/tbb/windows.h"

namespace racegate::annotations::tbb {

RACEGATE_EXPORT void __racegate_hook_before(abi::Hook hook, uintptr_t first, uintptr_t second,
                                            uintptr_t third) {
  const HookedCall call{hook, RACEGATE_CALLER(), first, second, third};
  abi::IsMutexHook(hook) ? BeforeMutexCall(call) : BeforeWindowCall(call);
}

RACEGATE_EXPORT void __racegate_hook_after(abi::Hook hook, uintptr_t first, uintptr_t second,
                                           uintptr_t third, uintptr_t result,
                                           uint64_t referent_size) {
  const HookedCall call{hook, RACEGATE_CALLER(), first, second, third};
  abi::IsMutexHook(hook) ? AfterMutexCall(call, result != 0)
                         : AfterWindowCall(call, result, referent_size);
}

}  // namespace racegate::annotations::tbb
