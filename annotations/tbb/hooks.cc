// Receives the calls that the pass puts around functions of oneTBB's headers.

#include <cstdint>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/runtime/api/caller.h"
#include "annotations/tbb/header_mutexes.h"

namespace racegate::annotations::tbb {

using abi::Hook;

RACEGATE_EXPORT void __racegate_hook_before(Hook hook, uintptr_t first, uintptr_t second,
                                            uintptr_t third) {
  if (hook < Hook::kLocal) BeforeMutexCall({hook, RACEGATE_CALLER(), first, second, third});
}

RACEGATE_EXPORT void __racegate_hook_after(Hook hook, uintptr_t first, uintptr_t second,
                                           uintptr_t third, uintptr_t result, uint64_t) {
  if (hook < Hook::kLocal)
    AfterMutexCall({hook, RACEGATE_CALLER(), first, second, third}, result != 0);
}

}  // namespace racegate::annotations::tbb
