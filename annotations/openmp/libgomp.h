// GCC's OpenMP runtime, whose synchronization cannot be seen.

#ifndef RACEGATE_ANNOTATIONS_OPENMP_LIBGOMP_H_
#define RACEGATE_ANNOTATIONS_OPENMP_LIBGOMP_H_

#include "analyzer/runtime/api/caller.h"

namespace racegate::annotations::openmp {

// Whether this thread is in one of libgomp's parallel regions, which is then reported as a loss.
// For an access that may be what activated the runtime, after the region began.
bool ReportIfInLibgomp(runtime::Caller caller);

}  // namespace racegate::annotations::openmp

#endif  // RACEGATE_ANNOTATIONS_OPENMP_LIBGOMP_H_
