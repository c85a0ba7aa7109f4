// Logical parallelism: launches and their windows.
//
// A launch is nested in the window that begins it. Any thread may run its windows or end it, and
// launches need not end in the order in which they began. Neither gives a happens-before edge.

#ifndef RACEGATE_ANALYZER_RUNTIME_API_WINDOWS_H_
#define RACEGATE_ANALYZER_RUNTIME_API_WINDOWS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/sync.h"

namespace racegate::runtime {

struct Launch;  // Only a handle.
struct Window;

// Those after kKernel are a library's: see library_windows.h.
enum class LaunchKind : uint8_t {
  kMarked,
  kKernel,  // A scheduler calls the program, and its locks protect nothing in the windows.
  kChunks,
  kTasks,
  kTeam,
  kShares
};

// What the caller's stack holds from `stack_pointer` up is shared between the windows. Null if the
// runtime cannot be entered, and the other calls accept that.
Launch* BeginLaunch(TextId name, uintptr_t stack_pointer, LaunchKind kind = LaunchKind::kMarked);
// A window of it that begins afterwards is a gap in the run.
void EndLaunch(Launch* launch);

// Windows nest on a thread: the one that it was running, of any launch, goes on afterwards.
// A window's own frames lie below `stack_pointer`. Frames between it and the launch are the
// program's, and shared unless a library has called them.
void BeginMarkedWindow(Launch* launch, int64_t index, uintptr_t stack_pointer);
void EndWindow(Launch* launch);

// Changes whenever the thread releases, or begins or ends a window. No two threads share a value.
uint64_t CurrentMoment();

// A condition variable orders a window that it wakes, which its mutex alone would not.
void SignalWindows(SyncRef condition);
void WokenInWindow(SyncRef condition);

// Takes the thread out of its windows, as while a scheduler runs other work on it. They may go on
// on another thread, which must be in no window then.
Window* SuspendWindows();
void ResumeWindows(Window* suspended);

// Between these, accesses and releases belong to no window: one window does this on behalf of all,
// as when a static variable is initialized. Nests.
void BeginSharedWork();
void EndSharedWork();

// Windows may reuse these bytes one after another, and the heap blocks that they point to. It is
// cheap to repeat, and lasts until the bytes are freed or EndScratch is called.
void DeclareScratch(uintptr_t address, uint64_t size);
// The same, where a pointer in the bytes need not be an owner's.
void DeclareScratchBytes(uintptr_t address, uint64_t size);
void EndScratch(uintptr_t address, uint64_t size);

// Lasts until the bytes are freed or described again. Strides are in bytes.
void DescribeBuffer(Caller caller, TextId name, uintptr_t address, uint64_t element_size,
                    std::span<const size_t> shape, std::span<const size_t> strides);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_API_WINDOWS_H_
