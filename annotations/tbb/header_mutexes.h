// The mutexes that live in oneTBB's headers, as the program's own code uses them.

#ifndef RACEGATE_ANNOTATIONS_TBB_HEADER_MUTEXES_H_
#define RACEGATE_ANNOTATIONS_TBB_HEADER_MUTEXES_H_

#include "annotations/tbb/library.h"

namespace racegate::annotations::tbb {

void BeforeMutexCall(const HookedCall& call);
void AfterMutexCall(const HookedCall& call, bool result);

}  // namespace racegate::annotations::tbb

#endif  // RACEGATE_ANNOTATIONS_TBB_HEADER_MUTEXES_H_
