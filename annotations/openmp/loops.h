// Worksharing as windows. From one barrier to the next a team is a launch, with a member window for
// each thread. The chunks of loops, the sections and the single blocks that a thread runs are its
// member's shares.

#ifndef RACEGATE_ANNOTATIONS_OPENMP_LOOPS_H_
#define RACEGATE_ANNOTATIONS_OPENMP_LOOPS_H_

#include "annotations/openmp/ompt.h"
#include "annotations/openmp/task.h"

namespace racegate::annotations::openmp {

void ListenToLoops(const Ompt& ompt);

// The thread runs this task from now on, which may be null.
void NoteRunning(Task* task);

// For an implicit task: at its start and after each barrier; and before each and at its end.
void BeginMemberWindow(Task& task);
void EndMemberWindow(Task& task);

}  // namespace racegate::annotations::openmp

#endif  // RACEGATE_ANNOTATIONS_OPENMP_LOOPS_H_
