// Which part of a thread's stack its windows only reuse, and do not share. For use inside a Scope.
//
// Frames that a window makes are its own. So are those of a task that a library's scheduler
// started, or of a thread that did not launch. The others are shared for as long as they live: the
// launcher's, and those between it and the window.

#ifndef RACEGATE_ANALYZER_RUNTIME_WINDOWS_WINDOW_STACK_H_
#define RACEGATE_ANALYZER_RUNTIME_WINDOWS_WINDOW_STACK_H_

#include <cstdint>

#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

struct LaunchPoint {
  engine::Epoch thread;  // Its id.
  uintptr_t stack_pointer;
};

struct WindowStack {
  engine::Slot slot{};
  uintptr_t begin = 0;
  uintptr_t window_end = 0;  // Of the frames that the window makes.
  uintptr_t worker_end = 0;  // Of the worker's own.

  // Whether the window meets one that ran on `other` here only because stack is reused.
  bool IsPrivate(uintptr_t address, engine::Slot other) const {
    return address >= begin && (address < window_end || (address < worker_end && other == slot));
  }
};

// `launch` is the innermost one that began on this stack, if any. A window that is not `marked` by
// the user has only its library's frames between the two. `follows_window` says that the thread's
// last window was of the same tree: what it left in frames that have since ended is forgotten.
WindowStack EnterWindowStack(Thread& thread, uintptr_t stack_pointer, const LaunchPoint* launch,
                             bool marked, bool follows_window);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WINDOWS_WINDOW_STACK_H_
