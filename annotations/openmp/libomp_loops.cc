// Tells the model of libomp's worksharing.

#include <algorithm>
#include <cstdint>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/library_windows.h"
#include "annotations/openmp/loops.h"
#include "annotations/openmp/ompt.h"
#include "annotations/openmp/task.h"

namespace racegate::annotations::openmp {
namespace {

// libomp's schedules. A team of one thread takes a whole loop at once, unless it is unmerged.
constexpr int32_t kScheduleBits = 0xff;
constexpr int32_t kStaticChunked = 33;
constexpr int32_t kPlainStatic = 34;
constexpr int32_t kDynamic = 35;
constexpr int32_t kAuto = 38;  // Guided and runtime lie between.
constexpr int32_t kOrdered = 32;
constexpr int32_t kUnmerged = 128;

// What a thread allocates for itself is its own. What one allocates for the team is not.
void OnExclusiveWork(Endpoint endpoint, Task& task) {
  task.member->allocates_for_team = endpoint == Endpoint::kBegin;
  NoteRunning(&task);
}

void OnWork(WorkKind kind, Endpoint endpoint, ToolData*, ToolData* data, uint64_t, const void*) {
  Task* task = TaskOf(data);
  if (task != nullptr && IsLoop(kind) && endpoint == Endpoint::kBegin) ++task->loops;
  if (task == nullptr || task->member == nullptr) return;
  const bool is_single = kind == WorkKind::kSingleExecutor;
  if (is_single) OnExclusiveWork(endpoint, *task);
  if (!IsLoop(kind) && kind != WorkKind::kSections && !is_single) return;
  endpoint == Endpoint::kBegin ? BeginConstruct(*task, kind) : EndConstruct(*task);
}

void OnMasked(Endpoint endpoint, ToolData*, ToolData* data, const void*) {
  if (Task* task = TaskOf(data); task != nullptr && task->member != nullptr)
    OnExclusiveWork(endpoint, *task);
}

// libomp announces a static loop's first chunk too.
constinit thread_local bool beginning_static_loop = false;

void OnDispatch(ToolData*, ToolData*, DispatchKind kind, uint64_t) {
  Task* task = SharingTask();
  if (task != nullptr && kind == DispatchKind::kLoopChunk && !beginning_static_loop)
    NextChunk(*task);
}

bool IsLone() {
  const Task* task = RunningMember();
  return task != nullptr && task->alone && !task->member->in_doacross;
}

template <typename Step>
void Unmerge(int32_t& schedule, uint64_t last, Step& chunk) {
  const int32_t kind = schedule & kScheduleBits;
  const bool is_ordered = kind == kOrdered + kDynamic || kind == kOrdered + kStaticChunked;
  if (!IsLone() || (!is_ordered && (kind < kDynamic || kind > kAuto))) return;
  schedule += (is_ordered ? 0 : kDynamic - kind) + kUnmerged;
  chunk = static_cast<Step>(LoneChunk(last, std::max<Step>(chunk, 1)));
}

// The program steps from one static chunk to the next by itself, and stops at the loop's end.
template <typename Index, typename Step>
void BeginStaticChunks(int32_t schedule, Index last, const Index* lower, Index* upper, Step* stride,
                       Step step, Step chunk) {
  const int32_t kind = schedule & kScheduleBits;
  Task* task = SharingTask();
  if (task == nullptr || kind == kPlainStatic) return;
  if (task->alone && kind == kStaticChunked && step == 1 && chunk > 0 && chunk < *stride) {
    *stride = static_cast<Step>(LoneChunk(last, std::max<Step>(chunk, 1)));
    *upper = *lower + *stride - 1;
  }
  BeginStaticLoop(*task, base::Mix(base::Mix(kind, last), chunk) | 1);
  NextChunk(*task);
}

template <typename Index>
void SetBounds(Piece piece, void* lower, void* upper) {
  *static_cast<Index*>(lower) = piece.first;
  *static_cast<Index*>(upper) = piece.first + piece.count - 1;
}

void SetBounds(Piece piece, void* lower, void* upper, uint32_t width) {
  width == sizeof(uint32_t) ? SetBounds<uint32_t>(piece, lower, upper)
                            : SetBounds<uint64_t>(piece, lower, upper);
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

RACEGATE_EXPORT void __racegate_next_static_chunk() {
  if (Task* task = SharingTask()) NextChunk(*task);
}

RACEGATE_EXPORT void __racegate_begin_static_pieces(void* lower, void* upper, uint32_t width,
                                                    uint32_t traits) {
  Task* task = SharingTask();
  if (task == nullptr) return;
  const int64_t first = BoundAt(lower, width);
  const int64_t last = BoundAt(upper, width);
  if (first < 0 || last < first) return;
  const Piece whole{static_cast<uint64_t>(first), static_cast<uint64_t>(last - first) + 1};
  if (const auto piece = FirstStaticPiece(*task, whole, traits))
    SetBounds(*piece, lower, upper, width);
}

RACEGATE_EXPORT uint32_t __racegate_next_static_piece(void* lower, void* upper, uint32_t width) {
  // The loop's result depends on this, so libomp itself is asked.
  Task* task = CurrentTask();
  if (task == nullptr || task->member == nullptr || task->member->construct.pieces.left == 0)
    return 0;
  SetBounds(NextStaticPiece(*task), lower, upper, width);
  return 1;
}

RACEGATE_LIBOMP("omp_get_thread_num", int, OmpThreadNumber, ()) {
  NoteThreadNumber();
  return real_OmpThreadNumber();
}

RACEGATE_LIBOMP("__kmpc_doacross_init", void, OmpBeginDoacross,
                (void* location, int32_t thread, int32_t rank, const void* bounds)) {
  NoteDoacross();
  real_OmpBeginDoacross(location, thread, rank, bounds);
}

#define RACEGATE_REDUCTION_ENTRY(symbol, function)                                             \
  RACEGATE_LIBOMP(symbol, int32_t, function,                                                   \
                  (void* location, int32_t thread, int32_t count, size_t size, void* partials, \
                   void* combine, void* lock)) {                                               \
    const int32_t method =                                                                     \
        real_##function(location, thread, count, size, partials, combine, lock);               \
    if (RunningMember() != nullptr) runtime::SetCombining(true);                               \
    return method;                                                                             \
  }

RACEGATE_REDUCTION_ENTRY("__kmpc_reduce", OmpReduce)
RACEGATE_REDUCTION_ENTRY("__kmpc_reduce_nowait", OmpReduceWithNoWait)

#define RACEGATE_LOOP_ENTRIES(suffix, Index, Step)                                              \
  RACEGATE_LIBOMP("__kmpc_dispatch_init_" #suffix, void, OmpDynamicLoop##suffix,                \
                  (void* location, int32_t thread, int32_t schedule, Index lower, Index upper,  \
                   Step step, Step chunk)) {                                                    \
    if (lower == 0 && upper > 0 && step == 1) Unmerge(schedule, upper, chunk);                  \
    real_OmpDynamicLoop##suffix(location, thread, schedule, lower, upper, step, chunk);         \
  }                                                                                             \
  RACEGATE_LIBOMP("__kmpc_for_static_init_" #suffix, void, OmpStaticLoop##suffix,               \
                  (void* location, int32_t thread, int32_t schedule, int32_t* is_last,          \
                   Index* lower, Index* upper, Step* stride, Step step, Step chunk)) {          \
    const Index last = *upper;                                                                  \
    beginning_static_loop = true;                                                               \
    real_OmpStaticLoop##suffix(location, thread, schedule, is_last, lower, upper, stride, step, \
                               chunk);                                                          \
    beginning_static_loop = false;                                                              \
    BeginStaticChunks(schedule, last, lower, upper, stride, step, chunk);                       \
  }

RACEGATE_LOOP_ENTRIES(4, int32_t, int32_t)
RACEGATE_LOOP_ENTRIES(4u, uint32_t, int32_t)
RACEGATE_LOOP_ENTRIES(8, int64_t, int64_t)
RACEGATE_LOOP_ENTRIES(8u, uint64_t, int64_t)

}  // namespace racegate::annotations::openmp
