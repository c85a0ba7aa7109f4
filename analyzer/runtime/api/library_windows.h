// Launches and windows that a parallel library makes, with no mark in the program.
//
// They have an allowance of time and memory. So any of them may be refused, or be ended early, and
// each call here accepts a launch or a window that is null or gone.

#ifndef RACEGATE_ANALYZER_RUNTIME_API_LIBRARY_WINDOWS_H_
#define RACEGATE_ANALYZER_RUNTIME_API_LIBRARY_WINDOWS_H_

#include <cstdint>

#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/windows.h"

namespace racegate::runtime {

// Names the heap blocks that a loop's workers allocate for themselves. Numbers are used again.
enum class Owner : uint16_t { kNone };
Owner NewOwner();
// The blocks that this thread allocates from now on are scratch to that owner's windows. Returns
// the owner before.
Owner SetAllocatingFor(Owner owner);

struct LibraryLaunch {
  LaunchKind kind;
  TextId name;
  uintptr_t stack_pointer;  // As for BeginLaunch.
  uintptr_t origin;         // Tells apart the launches that one call stack makes.
  Owner owner = Owner::kNone;
};
Launch* BeginLibraryLaunch(const LibraryLaunch& request);
// Ends the launch, and gives its handle to one that follows it. Any thread may call this.
void RenewLaunch(Launch* launch);

// The window's own frames lie below `frame`. Returns false if it is refused.
bool BeginLibraryWindow(Launch* launch, uintptr_t frame);
void EndLibraryWindow(Launch* launch, uintptr_t frame);
// The bytes, and the blocks that they own, are scratch to the window that has just begun.
void DeclareWindowScratch(uintptr_t address, uint64_t size);

// A continuation is what a creator of tasks does until it waits: one more window of their launch.
// It ends with the launch, or with the window that began it, if not before.
void BeginContinuation(Launch* launch);
void EndContinuation(Launch* launch);
// The thread's innermost window, to be passed on; and the end of the continuations above that.
const Window* InnermostWindow();
void EndContinuationsAbove(const Window* window);
// The thread hands the launch a task. If it is in no window of that tree, what it knows of the
// windows that have run may order them before that task.
void NoteSpawner(Launch* launch);

// A member window is one thread's part of a team's launch. It is there for what is nested in it:
// members are on different threads, so their own accesses keep this run's order. `knows_worker`
// passes from one to the thread's next.
bool BeginMemberWindow(Launch* team, uintptr_t frame, bool knows_worker);
// Returns `knows_worker`.
bool EndMemberWindow(Launch* team);
// Whether what the member does from now on, until its next share at most, only combines results.
void SetCombining(bool is_combining);

// A share is a piece of a team's work, which any of its threads might have had. A member's shares
// are parallel to each other until the member synchronizes.
struct Share {
  TextId name;
  uint64_t index;  // In its construct, on this thread.
  // If it is not zero, the share goes on from the last that had this key.
  uint64_t key;
  uintptr_t private_end;  // The stack below this is the thread's own.
  Owner owner;
  bool counts_launch;  // For the summary, which counts no share if `is_counted` is false.
  bool is_counted;
};
// Ends the share before. Returns false if it is refused.
bool BeginShare(const Share& share, uintptr_t frame);
void EndShare(uintptr_t frame);
// The shares so far are ordered before those that follow.
void OrderShares();

// The window may now know which worker runs it, and so use memory that is kept for that worker.
// `number` is the worker's index plus 1, if different threads may have it in turn.
void IdentifyWorker(uint16_t number = 0);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_API_LIBRARY_WINDOWS_H_
