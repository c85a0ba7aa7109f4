// Where a thread is in the work of libgomp.

#ifndef RACEGATE_ANNOTATIONS_LIBGOMP_CONTEXT_H_
#define RACEGATE_ANNOTATIONS_LIBGOMP_CONTEXT_H_

#include <cstdint>
#include <optional>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "annotations/libgomp/library.h"
#include "annotations/openmp/task.h"
#include "annotations/openmp/tasks.h"
#include "annotations/support/signal.h"

namespace racegate::annotations::libgomp {

enum class Schedule : uint8_t { kRuntime, kStatic, kDynamic, kGuided, kAuto };  // As in libgomp.

// A worksharing loop. Signed bounds and steps are kept in two's complement.
struct Loop {
  Schedule schedule;
  uint64_t chunk;
  uint64_t first;
  uint64_t step;
  bool is_upward;
  uint64_t count;
  bool has_runtime_schedule = false;

  // The number of iterations from one value up to another, which does not come before it.
  uint64_t Steps(uint64_t from, uint64_t to) const {
    if (from == to) return 0;
    return (is_upward ? (to - from - 1) / step : (from - to - 1) / -step) + 1;
  }
};

template <typename Index>
Loop MakeLoop(Schedule schedule, uint64_t chunk, bool is_upward, Index first, Index end,
              Index step) {
  Loop loop{schedule,  chunk, static_cast<uint64_t>(first), static_cast<uint64_t>(step),
            is_upward, 0};
  if (is_upward ? first < end : first > end) loop.count = loop.Steps(first, end);
  return loop;
}

struct Work;

struct Region {
  void* reductions;  // GOMP_parallel_reductions reads the first word of its body's data.
  Body body;
  void* data;
  const Library* library;
  // The construct that is combined with it, whose body only asks for chunks or sections.
  std::optional<Loop> loop = {};
  bool has_sections = false;

  openmp::Region model = {};
  bool is_nested = false;
  base::HashMap<unsigned, Signal> ordered = {};  // By loop. Under the lock.
  Signal copied = {};                            // From a single block to its copyprivate clause.

  // Cancellation discards tasks with no word. So if it is enabled, the unfinished ones are listed.
  bool may_cancel = false;
  base::SpinLock lock = {};
  base::HashSet<Work*> unfinished = {};
};

// What an implicit task has besides the model's record.
struct Worker {
  base::Owned<openmp::Task> task;
  Loop loop = {};
  uint64_t chunk_end = 0;  // Of the latest chunk that libgomp gave.
  unsigned doacross_rank = 0;
};

struct Context {
  openmp::Task* task = nullptr;  // Outside all regions, null until the thread uses tasks.
  Region* region = nullptr;
  Worker* worker = nullptr;  // Null in an explicit task.
};

inline constinit thread_local Context context;

// Around a call that waits at the team's barrier, and returns true if the region was cancelled.
template <typename Wait>
bool AtBarrier(const Wait& wait) {
  if (context.worker == nullptr) return wait();
  openmp::BeginSync(openmp::SyncKind::kBarrier, *context.task);
  const bool is_cancelled = wait();
  if (!is_cancelled) openmp::EndSync(openmp::SyncKind::kBarrier, *context.task);
  return is_cancelled;
}

}  // namespace racegate::annotations::libgomp

#endif  // RACEGATE_ANNOTATIONS_LIBGOMP_CONTEXT_H_
