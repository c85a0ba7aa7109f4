// What the kernel knows of the process's threads, and of all else that could wake one.

#ifndef RACEGATE_ANALYZER_RUNTIME_PROCESS_OUTSIDE_H_
#define RACEGATE_ANALYZER_RUNTIME_PROCESS_OUTSIDE_H_

#include <sys/types.h>

#include <cstddef>
#include <span>

namespace racegate::runtime {

void InitOutside();
// In the child of a fork.
void NoteParent();
// The program has made a POSIX timer.
void NoteTimer();

// Whether the thread waits in the kernel, or is gone. One that has been woken does not, even if it
// has yet to get a processor.
bool IsAsleep(pid_t thread);

// Whether there are threads besides so many, other than an emulator's and those that have `ended`,
// which the kernel may list a little longer.
bool HasUnknownThreads(size_t known, std::span<const pid_t> ended = {});

// Whether a timer is armed, or the process has a child or is a forked one.
bool HasTimerOrKin();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_PROCESS_OUTSIDE_H_
