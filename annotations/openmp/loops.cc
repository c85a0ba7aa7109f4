#include "annotations/openmp/loops.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/windows.h"

namespace racegate::annotations::openmp {
namespace {

// libomp's schedules. A team of one thread takes a whole loop at once, unless it is unmerged.
constexpr int32_t kScheduleBits = 0xff;
constexpr int32_t kStaticChunked = 33;
constexpr int32_t kDynamic = 35;
constexpr int32_t kOrdered = 32;
constexpr int32_t kUnmerged = 128;

bool IsLoop(WorkKind kind) {
  return kind == WorkKind::kLoop || (kind >= WorkKind::kStaticLoop && kind <= WorkKind::kOtherLoop);
}

void NextChunk(Task& task) {
  if (task.loop == nullptr) return;
  EndWindow(task.window, __builtin_frame_address(0));
  task.window = task.loop->BeginWindow(__builtin_frame_address(0));
}

// What a thread allocates for itself is its own. What one allocates for the team is not.
void OnExclusiveWork(Endpoint endpoint, Task& task) {
  task.allocates_scratch = endpoint == Endpoint::kEnd && task.frame != nullptr;
  runtime::SetAllocatingScratch(task.allocates_scratch);
}

void OnWork(WorkKind kind, Endpoint endpoint, ToolData*, ToolData* data, uint64_t, const void*) {
  Task* task = TaskOf(data);
  if (task == nullptr || task->frame == nullptr) return;
  if (kind == WorkKind::kSingleExecutor) return OnExclusiveWork(endpoint, *task);
  if (!IsLoop(kind) && kind != WorkKind::kSections) return;
  EndLoop(*task);
  task->pieces = {};
  task->in_sections = kind == WorkKind::kSections;
  if (endpoint == Endpoint::kBegin && !std::exchange(task->in_doacross, false)) {
    task->loop =
        base::MakeOwned<LogicalLaunch>(task->in_sections ? "omp sections" : "omp for", task->frame);
  }
}

void OnMasked(Endpoint endpoint, ToolData*, ToolData* data, const void*) {
  if (Task* task = TaskOf(data)) OnExclusiveWork(endpoint, *task);
}

void OnDispatch(ToolData*, ToolData* data, DispatchKind kind, uint64_t) {
  Task* task = TaskOf(data);
  if (task != nullptr && kind == DispatchKind::kLoopChunk) NextChunk(*task);
}

// The current task, if it is the only one of its team and its chunks are to be windows.
Task* LoneTask() {
  Task* task = runtime::AllSchedules() ? CurrentTask() : nullptr;
  return task != nullptr && task->frame != nullptr && task->alone ? task : nullptr;
}

int32_t Unmerged(int32_t schedule) {
  const int32_t kind = schedule & kScheduleBits;
  const bool has_chunks =
      kind == kDynamic || kind == kOrdered + kDynamic || kind == kOrdered + kStaticChunked;
  return has_chunks && LoneTask() != nullptr ? schedule + kUnmerged : schedule;
}

// The program steps from one static chunk to the next by itself, and stops at the loop's end.
template <typename Index, typename Step>
void SplitIntoChunks(int32_t schedule, const Index* lower, Index* upper, Step* stride, Step step,
                     Step chunk) {
  Task* task = LoneTask();
  if (task == nullptr) return;
  if ((schedule & kScheduleBits) == kStaticChunked && step == 1 && chunk > 0 && chunk < *stride) {
    *upper = *lower + chunk - 1;
    *stride = chunk;
  }
  NextChunk(*task);
}

// Iterations are numbered from zero.
template <typename Index>
void TakePiece(Pieces& pieces, void* lower, void* upper) {
  const uint64_t size = std::min(pieces.size, pieces.left);
  *static_cast<Index*>(lower) = pieces.next;
  pieces.next += size;
  pieces.left -= size;
  *static_cast<Index*>(upper) = pieces.next - 1;
}

void TakePiece(Pieces& pieces, void* lower, void* upper, uint32_t width) {
  width == sizeof(uint32_t) ? TakePiece<uint32_t>(pieces, lower, upper)
                            : TakePiece<uint64_t>(pieces, lower, upper);
}

int64_t BoundAt(const void* bound, uint32_t width) {
  return width == sizeof(int32_t) ? *static_cast<const int32_t*>(bound)
                                  : *static_cast<const int64_t*>(bound);
}

}  // namespace

void ListenToLoops(const Ompt& ompt) {
  ompt.Listen(Event::kWork, OnWork);
  ompt.Listen(Event::kMasked, OnMasked);
  ompt.Listen(Event::kDispatch, OnDispatch);
}

void EndLoop(Task& task) {
  if (task.loop == nullptr) return;
  EndWindow(std::exchange(task.window, nullptr), __builtin_frame_address(0));
  task.loop = nullptr;
}

RACEGATE_EXPORT void __racegate_next_static_chunk() {
  if (Task* task = runtime::AllSchedules() ? CurrentTask() : nullptr) NextChunk(*task);
}

// Data that is kept by thread number belongs to all of a thread's share, so that is split only
// while the thread has not asked for it; a loop's, only if no other thread can show an overlap.
RACEGATE_EXPORT void __racegate_first_static_piece(void* lower, void* upper, uint32_t width) {
  constexpr uint64_t kMostPieces = 64;
  Task* task = runtime::AllSchedules() ? CurrentTask() : nullptr;
  if (task == nullptr || task->loop == nullptr) return;
  if (task->knows_its_number || (!task->in_sections && !task->alone)) return;
  const int64_t first = BoundAt(lower, width);
  const int64_t last = BoundAt(upper, width);
  if (first < 0 || last < first) return;
  const uint64_t count = static_cast<uint64_t>(last - first) + 1;
  task->pieces = {static_cast<uint64_t>(first), count,
                  task->in_sections ? 1 : (count - 1) / kMostPieces + 1};
  TakePiece(task->pieces, lower, upper, width);
  if (task->window == nullptr) NextChunk(*task);
}

RACEGATE_EXPORT uint32_t __racegate_next_static_piece(void* lower, void* upper, uint32_t width) {
  Task* task = runtime::AllSchedules() ? CurrentTask() : nullptr;
  if (task == nullptr || task->pieces.left == 0) return 0;
  if (task->knows_its_number) {
    // The rest runs as a part of the same window.
    task->pieces.size = task->pieces.left;
  } else {
    NextChunk(*task);
  }
  TakePiece(task->pieces, lower, upper, width);
  return 1;
}

RACEGATE_LIBOMP("omp_get_thread_num", int, OmpThreadNumber, ()) {
  if (Task* task = runtime::AllSchedules() ? CurrentTask() : nullptr) task->knows_its_number = true;
  return real_OmpThreadNumber();
}

// A team of one thread does not announce the dependences between iterations.
RACEGATE_LIBOMP("__kmpc_doacross_init", void, OmpBeginDoacross,
                (void* location, int32_t thread, int32_t rank, const void* bounds)) {
  if (Task* task = LoneTask()) task->in_doacross = true;
  real_OmpBeginDoacross(location, thread, rank, bounds);
}

#define RACEGATE_LOOP_ENTRIES(suffix, Index, Step)                                                \
  RACEGATE_LIBOMP("__kmpc_dispatch_init_" #suffix, void, OmpDynamicLoop##suffix,                  \
                  (void* location, int32_t thread, int32_t schedule, Index lower, Index upper,    \
                   Step step, Step chunk)) {                                                      \
    real_OmpDynamicLoop##suffix(location, thread, Unmerged(schedule), lower, upper, step, chunk); \
  }                                                                                               \
  RACEGATE_LIBOMP("__kmpc_for_static_init_" #suffix, void, OmpStaticLoop##suffix,                 \
                  (void* location, int32_t thread, int32_t schedule, int32_t* is_last,            \
                   Index* lower, Index* upper, Step* stride, Step step, Step chunk)) {            \
    real_OmpStaticLoop##suffix(location, thread, schedule, is_last, lower, upper, stride, step,   \
                               chunk);                                                            \
    SplitIntoChunks(schedule, lower, upper, stride, step, chunk);                                 \
  }

RACEGATE_LOOP_ENTRIES(4, int32_t, int32_t)
RACEGATE_LOOP_ENTRIES(4u, uint32_t, int32_t)
RACEGATE_LOOP_ENTRIES(8, int64_t, int64_t)
RACEGATE_LOOP_ENTRIES(8u, uint64_t, int64_t)

}  // namespace racegate::annotations::openmp
