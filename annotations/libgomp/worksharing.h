// libgomp's loops, sections and single blocks.

#ifndef RACEGATE_ANNOTATIONS_LIBGOMP_WORKSHARING_H_
#define RACEGATE_ANNOTATIONS_LIBGOMP_WORKSHARING_H_

#include "annotations/libgomp/context.h"
#include "annotations/libgomp/library.h"

namespace racegate::annotations::libgomp {

// Gives a loop with the runtime schedule the one that it will have.
Loop Resolved(const Library& library, Loop loop);

// The current implicit task, if any, enters the construct.
void BeginLoop(const Loop& loop);
void BeginSections();

}  // namespace racegate::annotations::libgomp

#endif  // RACEGATE_ANNOTATIONS_LIBGOMP_WORKSHARING_H_
