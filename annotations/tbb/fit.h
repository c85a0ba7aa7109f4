// Whether the model fits the oneTBB that is loaded, and where a static copy of it lies.

#ifndef RACEGATE_ANNOTATIONS_TBB_FIT_H_
#define RACEGATE_ANNOTATIONS_TBB_FIT_H_

#include <string_view>

#include "analyzer/runtime/api/caller.h"

namespace racegate::annotations::tbb {

void ReportMisfit(std::string_view why);

// Set around a call of the library that runs no code of the program's. After a tail call inside it,
// the caller no longer tells whose call that is.
inline constinit thread_local bool in_library = false;

// Whether a copy of oneTBB made the call, from a module that holds checked code.
bool IsOwnCall(runtime::Caller caller);

}  // namespace racegate::annotations::tbb

#endif  // RACEGATE_ANNOTATIONS_TBB_FIT_H_
