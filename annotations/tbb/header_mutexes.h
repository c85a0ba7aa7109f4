// The mutexes that live in oneTBB's headers, as the program's own code uses them.

#ifndef RACEGATE_ANNOTATIONS_TBB_HEADER_MUTEXES_H_
#define RACEGATE_ANNOTATIONS_TBB_HEADER_MUTEXES_H_

#include <cstdint>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/runtime/api/caller.h"

namespace racegate::annotations::tbb {

struct HookedCall {
  abi::Hook hook;
  runtime::Caller caller;
  uintptr_t first;
  uintptr_t second;
  uintptr_t third;
};

void BeforeMutexCall(const HookedCall& call);
void AfterMutexCall(const HookedCall& call, bool result);

}  // namespace racegate::annotations::tbb

#endif  // RACEGATE_ANNOTATIONS_TBB_HEADER_MUTEXES_H_
