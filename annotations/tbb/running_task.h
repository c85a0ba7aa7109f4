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

#include "annotations/tbb/library.h"

namespace racegate::annotations::tbb {

class RunningTask {
 public:
  // `group` is the wait context of the task's algorithm, or else its group context.
  RunningTask(const void* group, const ExecutionData* slot);
  ~RunningTask();
  RunningTask(const RunningTask&) = delete;
  RunningTask& operator=(const RunningTask&) = delete;

  // Null outside tasks.
  static RunningTask* Current();

  // Orders the caller after the tasks of `group`, whose wait has just ended.
  static void Join(const void* group);

  const void* group() const { return group_; }
  const GroupContext* context() const { return context_; }

  // The task asked for its thread's index in the arena. Whichever thread had that index before
  // has left the arena since, so data kept by index passes from one to the next.
  void UseSlot();

 private:
  friend class Waiting;

  static bool AnyEnding(const void* group, uint64_t started_before);

  const void* const group_;
  const GroupContext* const context_;
  const ExecutionData* const slot_;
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
  Waiting();
  ~Waiting();
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;

 private:
  RunningTask* const task_;
};

}  // namespace racegate::annotations::tbb

#endif  // RACEGATE_ANNOTATIONS_TBB_RUNNING_TASK_H_
