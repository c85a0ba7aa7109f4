// Worksharing as windows. From one barrier to the next a team is a launch, with a member window for
// each thread. The chunks of loops, the sections and the single blocks that a thread runs are its
// member's shares.

#ifndef RACEGATE_ANNOTATIONS_OPENMP_LOOPS_H_
#define RACEGATE_ANNOTATIONS_OPENMP_LOOPS_H_

#include <cstdint>
#include <optional>

#include "annotations/openmp/ompt.h"
#include "annotations/openmp/task.h"

namespace racegate::annotations::openmp {

// The thread runs this task from now on, which may be null.
void NoteRunning(Task* task);

// For an implicit task: at its start and after each barrier; and before each and at its end.
void BeginMemberWindow(Task& task);
void EndMemberWindow(Task& task);

// The current task, if it is a running team member; and if it is also in a construct with shares.
Task* RunningMember();
Task* SharingTask();

bool IsLoop(WorkKind kind);

// For a task that is a team member. A construct that begins ends the one before it.
void BeginConstruct(Task& task, WorkKind kind);
void EndConstruct(Task& task);

// The thread's next loop has dependences between its iterations.
void NoteDoacross();
// The program has asked for the thread's number.
void NoteThreadNumber();

// The rest is for a task that is in a construct with shares.

void NextChunk(Task& task);
// Before the first chunk. Static loops with the same key, if it is not 0, divide their work alike.
void BeginStaticLoop(Task& task, uint64_t key);
// The chunks in which a lone thread runs iterations 0 to `last`: whole ones of the program's.
uint64_t LoneChunk(uint64_t last, uint64_t chunk);

// Iterations are numbered from zero.
struct Piece {
  uint64_t first;
  uint64_t count;
};
Piece TakePiece(Pieces& pieces);

// For the thread's whole share of a loop with the plain static schedule. Returns what to run first,
// unless it is not cut. `traits` are those of abi/library_hooks.h.
std::optional<Piece> FirstStaticPiece(Task& task, Piece whole, uint32_t traits);
// While the construct has pieces left, even if it no longer has shares.
Piece NextStaticPiece(Task& task);

}  // namespace racegate::annotations::openmp

#endif  // RACEGATE_ANNOTATIONS_OPENMP_LOOPS_H_
