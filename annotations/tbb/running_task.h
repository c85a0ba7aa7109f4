// The tasks that are running, and the edge from their end to whoever waits for them.
//
// A task signals its waiter from inside the program's code, and only then returns to the model. In
// instrumented code that signal is an atomic that we see; but it is no fork-join edge, and a
// prebuilt library that runs the program's callbacks on oneTBB shows us nothing. So each task also
// releases to its group as it returns, and a waiter lingers until the group's last tasks have done
// so.

#ifndef RACEGATE_ANNOTATIONS_TBB_RUNNING_TASK_H_
#define RACEGATE_ANNOTATIONS_TBB_RUNNING_TASK_H_

#include <atomic>
#include <cstdint>

#include "analyzer/runtime/api/windows.h"
#include "annotations/tbb/library.h"
#include "annotations/tbb/windows.h"

namespace racegate::annotations::tbb {

class RunningTask;

// What a thread is doing in the library. It goes with the stack, if that moves to another thread.
struct Activity {
  RunningTask* task = nullptr;
  // In a wait: the groups waited for, and the windows that the waiter was in.
  const void* awaited[2] = {};
  runtime::Window** windows = nullptr;
};

class RunningTask {
 public:
  struct OpenWindow {
    bool is_open = false;
    uintptr_t scratch = 0;
    uint64_t scratch_size = 0;
  };

  RunningTask(const Task* task, const ExecutionData* slot);
  ~RunningTask();
  RunningTask(const RunningTask&) = delete;
  RunningTask& operator=(const RunningTask&) = delete;

  // Null outside tasks.
  static RunningTask* Current();

  // Orders the caller after the tasks of `group`, whose wait has just ended.
  static void Join(const void* group);

  const Task* task() const { return task_; }
  // The wait context of the task's algorithm, task_group or graph; or else its group context.
  const void* group() const { return group_; }
  const GroupContext* context() const { return context_; }
  const GroupLaunch& launch() const { return launch_; }

  // The task asked for its thread's index in the arena. Whichever thread had that index before
  // has left the arena since, so data kept by index passes from one to the next.
  void UseSlot();

  // Around the program's own code. Returns false if that is no window.
  bool BeginWindow();
  void EndWindow();

  OpenWindow window;

 private:
  friend class Waiting;

  static bool AnyEnding(const void* group, uint64_t started_before);

  const Task* const task_;
  const void* const group_;
  const GroupContext* const context_;
  const ExecutionData* const slot_;
  const Activity outer_;
  // A waiter's own tasks are part of its windows. Those that it steals are not.
  const bool in_waiters_windows_;
  const GroupLaunch launch_;
  const runtime::Window* outer_window_;
  runtime::Owner outer_owner_ = runtime::Owner::kNone;
  bool uses_slot_ = false;
  std::atomic<bool> waiting_{false};
  // Under the lock of the group's shard.
  uint64_t serial_ = 0;
  RunningTask* previous_ = nullptr;
  RunningTask* next_ = nullptr;
};

// While this lives, the current task lets its thread run other tasks. It may go on on another.
class Waiting {
 public:
  explicit Waiting(const void* group = nullptr, const void* other_group = nullptr);
  ~Waiting();
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;

 private:
  runtime::Window* windows_;
  const Activity outer_;
};

}  // namespace racegate::annotations::tbb

#endif  // RACEGATE_ANNOTATIONS_TBB_RUNNING_TASK_H_
