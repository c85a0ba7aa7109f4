// The model's record of OpenMP's teams and tasks.

#ifndef RACEGATE_ANNOTATIONS_OPENMP_TASK_H_
#define RACEGATE_ANNOTATIONS_OPENMP_TASK_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/library_windows.h"
#include "annotations/openmp/dependences.h"
#include "annotations/openmp/ompt.h"
#include "annotations/openmp/task_windows.h"
#include "annotations/support/signal.h"

namespace racegate::annotations::openmp {

struct Team {
  ForkJoinSignal forked;
  // Barriers take turns: a thread may reach the next before another has left this one, but not the
  // one after that.
  std::array<ForkJoinSignal, 2> barriers;
  Iterations iterations;

  runtime::Launch* launch = nullptr;
  runtime::Owner owner = runtime::Owner::kNone;
  base::SpinLock lock;
  uint64_t phase = 0;  // How many barriers its launch has been renewed for.
};

struct TaskGroup {
  std::shared_ptr<TaskGroup> outer;
  ForkJoinSignal finished;
  std::atomic<int> unfinished = 0;
};

// What a task's children share. It outlives a parent that does not wait for them.
struct Children {
  ForkJoinSignal finished;
  std::atomic<int> unfinished = 0;
  SiblingDependences dependences;
};

// What is left of a thread's share of a loop that the model hands out in pieces.
struct Pieces {
  uint64_t next = 0;
  uint64_t left = 0;
  uint64_t size = 0;
  uint64_t edge = 0;  // So many at each end are single iterations.
  uint64_t taken = 0;
};

// The loop, sections or single block that a thread is in.
struct Construct {
  WorkKind kind{};
  bool is_open = false;
  bool has_shares = false;
  bool carries_state = false;
  uint64_t key = 0;
  uint64_t shares = 0;
  uint64_t chunks = 0;
  Pieces pieces = {};
};

// What an implicit task has if its team might have had any size.
struct TeamMember {
  // The latest static loop since the last barrier.
  enum class Statics : uint8_t { kNone, kKeyed, kOther };

  uintptr_t frame;  // Its private variables lie below this.
  unsigned threads;
  bool is_first;
  bool is_running = false;
  bool knows_worker = false;
  bool knows_its_number = false;  // Only under --all-schedules.
  bool in_doacross = false;
  bool allocates_for_team = false;
  Statics statics = Statics::kNone;
  uint64_t phases = 0;
  Construct construct = {};
};

// Only the thread that runs a task uses its record.
struct Task {
  std::shared_ptr<Team> team;
  unsigned barrier = 0;  // The index of the next one.
  unsigned loops = 0;    // How many worksharing loops it has begun.
  std::shared_ptr<TaskGroup> group;
  std::shared_ptr<Children> siblings;  // Null for an implicit task.
  std::shared_ptr<Children> children;
  TaskDependences dependences;
  bool started = false;
  // From its creation to its start, and from its body's end to its completion.
  ForkJoinSignal ready;
  Signal fulfilled;
  unsigned flags = 0;
  bool has_windows = false;              // Its team might have had any size.
  bool alone = false;                    // Its team has one thread, but may have had more.
  runtime::Window* suspended = nullptr;  // The windows that it is in, while it is not running.

  std::shared_ptr<Fork> creators_fork;  // Null if it is no window.
  std::shared_ptr<Fork> fork;           // Of the tasks that it creates.
  base::Vector<std::shared_ptr<Fork>> outer_forks;
  bool fork_was_refused = false;
  bool is_window = false;
  base::Vector<std::pair<uintptr_t, size_t>> scratch;  // Until its window ends.

  base::Owned<TeamMember> member;
};

// libomp's. Null on a thread that is in no task.
Task* CurrentTask();

// After `nowait`, the `ordered` blocks of one loop do not wait for those of the loop before. So
// loops take turns with this many sync objects.
inline constexpr unsigned kOrderedLoops = 64;

inline Task* TaskOf(const ToolData* data) {
  return data == nullptr ? nullptr : static_cast<Task*>(data->pointer);
}

}  // namespace racegate::annotations::openmp

#endif  // RACEGATE_ANNOTATIONS_OPENMP_TASK_H_
