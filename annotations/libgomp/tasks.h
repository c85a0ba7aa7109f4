// libgomp's explicit tasks.

#ifndef RACEGATE_ANNOTATIONS_LIBGOMP_TASKS_H_
#define RACEGATE_ANNOTATIONS_LIBGOMP_TASKS_H_

#include <cstdint>

#include "annotations/libgomp/context.h"

namespace racegate::annotations::libgomp {

// At the end of a region, frees the records of the tasks that cancellation has discarded.
void ForgetDiscardedTasks(Region& region);

// Each thread has a copy of a task reduction's variables, which the tasks that it runs use in turn.
// `reductions` is the compiler's description, once libgomp has filled it in, or null.
void DeclareCopies(const uintptr_t* reductions);

}  // namespace racegate::annotations::libgomp

#endif  // RACEGATE_ANNOTATIONS_LIBGOMP_TASKS_H_
