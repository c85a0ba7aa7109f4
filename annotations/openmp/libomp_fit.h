// Checks that the libomp that is loaded announces all that the model needs.

#ifndef RACEGATE_ANNOTATIONS_OPENMP_LIBOMP_FIT_H_
#define RACEGATE_ANNOTATIONS_OPENMP_LIBOMP_FIT_H_

#include "analyzer/runtime/api/caller.h"
#include "annotations/openmp/ompt.h"

namespace racegate::annotations::openmp {

// libomp has started racegate as its tool, and has taken or refused each callback.
void NoteToolStarted(const Ompt& ompt);

// Before a call that may begin a parallel region. Reports a misfit if the caller is checked code.
void CheckLibomp(runtime::Caller caller);

}  // namespace racegate::annotations::openmp

#endif  // RACEGATE_ANNOTATIONS_OPENMP_LIBOMP_FIT_H_
