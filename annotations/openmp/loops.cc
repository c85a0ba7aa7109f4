#include "annotations/openmp/loops.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/runtime/api/library_windows.h"
#include "analyzer/runtime/api/process.h"
#include "annotations/openmp/task_windows.h"
#include "annotations/support/names.h"

namespace racegate::annotations::openmp {
namespace {

using runtime::Address;
using Statics = TeamMember::Statics;

// libomp's schedules. A team of one thread takes a whole loop at once, unless it is unmerged.
constexpr int32_t kScheduleBits = 0xff;
constexpr int32_t kStaticChunked = 33;
constexpr int32_t kPlainStatic = 34;
constexpr int32_t kDynamic = 35;
constexpr int32_t kAuto = 38;  // Guided and runtime lie between.
constexpr int32_t kOrdered = 32;
constexpr int32_t kUnmerged = 128;

// Into how many pieces a team's loop is cut, where the model does the cutting.
constexpr uint64_t kPieces = 256;
constexpr uint64_t kLeastPiecesOfThread = 16;

constinit KernelName loop_name("omp for");
constinit KernelName sections_name("omp sections");
constinit KernelName single_name("omp single");

// The current task, if it is a running team member.
constinit thread_local Task* member_task = nullptr;

bool IsLoop(WorkKind kind) {
  return kind == WorkKind::kLoop || (kind >= WorkKind::kStaticLoop && kind <= WorkKind::kOtherLoop);
}

// The current task, if it is in a construct that has shares.
Task* SharingTask() {
  return member_task != nullptr && member_task->member->construct.has_shares ? member_task
                                                                             : nullptr;
}

// Returns false if it was refused, and then the rest of the construct has none.
bool NextShare(Task& task) {
  Construct& construct = task.member->construct;
  LeaveFork(task);
  const uint64_t index = construct.shares++;
  const bool is_single = construct.kind == WorkKind::kSingleExecutor;
  KernelName& name = is_single ? single_name : IsLoop(construct.kind) ? loop_name : sections_name;
  construct.has_shares =
      runtime::BeginShare({.name = name.Id(),
                           .index = index,
                           .key = construct.key != 0 ? base::Mix(construct.key, index) : 0,
                           .private_end = task.member->frame,
                           .owner = task.team->owner,
                           .counts_launch = index == 0 && task.member->is_first,
                           .is_counted = !is_single},
                          Address(__builtin_frame_address(0)));
  if (construct.has_shares && construct.carries_state) runtime::IdentifyWorker();
  return construct.has_shares;
}

// Past a thread's first chunks, each share takes more and more of them.
void NextChunk(Task& task) {
  constexpr uint64_t kSharesForEachDoubling = 512;
  const uint64_t chunk = task.member->construct.chunks++;
  const uint64_t merged = std::bit_floor(chunk) / kSharesForEachDoubling;
  if (merged <= 1 || (chunk & (merged - 1)) == 0 || runtime::AllSchedules()) NextShare(task);
}

void EndConstruct(Task& task) {
  const Construct ended = std::exchange(task.member->construct, {});
  if (!ended.is_open) return;
  EndForkScope(task);
  if (ended.has_shares && ended.shares != 0) runtime::EndShare(Address(__builtin_frame_address(0)));
}

// Static loops of the same shape give each iteration to the same thread. Their shares have keys, so
// that each goes on from its like in the loop before. With no key, all of that loop is before it.
void BeginStaticLoop(Task& task, uint64_t key) {
  TeamMember& member = *task.member;
  if (!IsLoop(member.construct.kind)) return;
  const Statics before =
      std::exchange(member.statics, key != 0 ? Statics::kKeyed : Statics::kOther);
  if (before == Statics::kOther || (before == Statics::kKeyed && key == 0)) runtime::OrderShares();
  member.construct.key = key;
}

// What a thread allocates for itself is its own. What one allocates for the team is not.
void OnExclusiveWork(Endpoint endpoint, Task& task) {
  task.member->allocates_for_team = endpoint == Endpoint::kBegin;
  NoteRunning(&task);
}

void OnWork(WorkKind kind, Endpoint endpoint, ToolData*, ToolData* data, uint64_t, const void*) {
  Task* task = TaskOf(data);
  if (task == nullptr || task->member == nullptr) return;
  const bool is_single = kind == WorkKind::kSingleExecutor;
  if (is_single) OnExclusiveWork(endpoint, *task);
  if (!IsLoop(kind) && kind != WorkKind::kSections && !is_single) return;
  EndConstruct(*task);
  TeamMember& member = *task->member;
  if (endpoint == Endpoint::kEnd || std::exchange(member.in_doacross, false) || !member.is_running)
    return;
  member.construct = {.kind = kind, .is_open = true, .has_shares = true};
  BeginForkScope(*task);
  if (is_single) NextShare(*task);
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
  return member_task != nullptr && member_task->alone && !member_task->member->in_doacross;
}

// The chunks in which a lone thread runs iterations 0 to `last`: whole ones of the program's.
template <typename Step>
Step LoneChunk(uint64_t last, Step chunk) {
  chunk = std::max<Step>(chunk, 1);
  return runtime::AllSchedules() ? chunk : chunk * static_cast<Step>(last / chunk / kPieces + 1);
}

template <typename Step>
void Unmerge(int32_t& schedule, uint64_t last, Step& chunk) {
  const int32_t kind = schedule & kScheduleBits;
  const bool is_ordered = kind == kOrdered + kDynamic || kind == kOrdered + kStaticChunked;
  if (!IsLone() || (!is_ordered && (kind < kDynamic || kind > kAuto))) return;
  schedule += (is_ordered ? 0 : kDynamic - kind) + kUnmerged;
  chunk = LoneChunk(last, chunk);
}

// The program steps from one static chunk to the next by itself, and stops at the loop's end.
template <typename Index, typename Step>
void BeginStaticChunks(int32_t schedule, Index last, const Index* lower, Index* upper, Step* stride,
                       Step step, Step chunk) {
  const int32_t kind = schedule & kScheduleBits;
  Task* task = SharingTask();
  if (task == nullptr || kind == kPlainStatic) return;
  if (task->alone && kind == kStaticChunked && step == 1 && chunk > 0 && chunk < *stride) {
    *stride = LoneChunk(last, chunk);
    *upper = *lower + *stride - 1;
  }
  BeginStaticLoop(*task, base::Mix(base::Mix(kind, last), chunk) | 1);
  NextChunk(*task);
}

// Iterations are numbered from zero.
template <typename Index>
void TakePiece(Pieces& pieces, void* lower, void* upper) {
  const bool at_edge = pieces.taken++ < pieces.edge || pieces.left <= pieces.edge;
  const uint64_t size = at_edge ? 1 : std::min(pieces.size, pieces.left - pieces.edge);
  *static_cast<Index*>(lower) = pieces.next;
  pieces.next += size;
  pieces.left -= size;
  *static_cast<Index*>(upper) = pieces.next - 1;
}

void TakePiece(Pieces& pieces, void* lower, void* upper, uint32_t width) {
  width == sizeof(uint32_t) ? TakePiece<uint32_t>(pieces, lower, upper)
                            : TakePiece<uint64_t>(pieces, lower, upper);
}

void StopCutting(Pieces& pieces) {
  pieces.edge = 0;
  pieces.size = pieces.left;
}

// A loop's first and last iterations are often unlike the rest, so those are a piece each.
Pieces Cut(uint64_t first, uint64_t count, uint64_t most) {
  if (count <= most) return {.next = first, .left = count, .size = 1};
  const uint64_t edge = most / 8;
  const uint64_t size = (count - 2 * edge - 1) / (most - 2 * edge) + 1;
  return {.next = first, .left = count, .size = size, .edge = edge};
}

int64_t BoundAt(const void* bound, uint32_t width) {
  return width == sizeof(int32_t) ? *static_cast<const int32_t*>(bound)
                                  : *static_cast<const int64_t*>(bound);
}

// Under --all-schedules nothing is a mere note. So what a thread may keep for all of its iterations
// must not be cut. Otherwise it is only the rounding of a sum that must not change.
bool MayCut(const Task& task, uint32_t traits) {
  if (!runtime::AllSchedules()) return (traits & abi::kSumsInLanes) == 0;
  return !task.member->knows_its_number && (task.alone || (traits & abi::kCarriesState) == 0);
}

}  // namespace

void ListenToLoops(const Ompt& ompt) {
  ompt.Listen(Event::kWork, OnWork);
  ompt.Listen(Event::kMasked, OnMasked);
  ompt.Listen(Event::kDispatch, OnDispatch);
}

void NoteRunning(Task* task) {
  const auto* member = task != nullptr ? task->member.get() : nullptr;
  member_task = member != nullptr && member->is_running ? task : nullptr;
  const bool for_itself = member_task != nullptr && !member->allocates_for_team;
  runtime::SetAllocatingFor(for_itself ? task->team->owner : runtime::Owner::kNone);
}

void BeginMemberWindow(Task& task) {
  if (task.member == nullptr) return;
  TeamMember& member = *task.member;
  Team& team = *task.team;
  if (const uint64_t phase = member.phases++; phase != 0) {
    const std::lock_guard guard(team.lock);
    if (team.phase < phase) runtime::RenewLaunch(team.launch);
    team.phase = std::max(team.phase, phase);
  }
  member.statics = Statics::kNone;
  member.is_running = runtime::BeginMemberWindow(team.launch, member.frame, member.knows_worker);
  member.knows_worker |= !member.is_running;
  NoteRunning(&task);
}

void EndMemberWindow(Task& task) {
  // A construct that is cancelled does not say that it has ended.
  if (task.member != nullptr) EndConstruct(task);
  LeaveAllForks(task);
  if (task.member == nullptr || !std::exchange(task.member->is_running, false)) return;
  task.member->knows_worker = runtime::EndMemberWindow(task.team->launch);
  NoteRunning(&task);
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
  const uint64_t count = static_cast<uint64_t>(last - first) + 1;
  Construct& construct = task->member->construct;
  construct.carries_state = (traits & abi::kCarriesState) != 0;
  const bool cuts = MayCut(*task, traits);
  BeginStaticLoop(*task, cuts ? base::Mix(first, count) | 1 : 0);
  if (!NextShare(*task) || !cuts) return;
  const uint64_t most = std::max(kPieces / task->member->threads, kLeastPiecesOfThread);
  construct.pieces = Cut(first, count, IsLoop(construct.kind) ? most : count);
  TakePiece(construct.pieces, lower, upper, width);
}

RACEGATE_EXPORT uint32_t __racegate_next_static_piece(void* lower, void* upper, uint32_t width) {
  // The loop's result depends on this, so libomp itself is asked.
  Task* current = CurrentTask();
  if (current == nullptr || current->member == nullptr) return 0;
  Task& task = *current;
  if (task.member->construct.pieces.left == 0) return 0;
  Construct& construct = task.member->construct;
  if (task.member->knows_its_number) {
    StopCutting(construct.pieces);
    if (construct.key != 0) {
      // The rest is one share, which follows all of the static loops before.
      LeaveFork(task);
      runtime::EndShare(Address(__builtin_frame_address(0)));
      construct.shares = 0;
      BeginStaticLoop(task, /*key=*/0);
      NextShare(task);
    }
  } else if (!NextShare(task)) {
    StopCutting(construct.pieces);
  }
  TakePiece(construct.pieces, lower, upper, width);
  return 1;
}

RACEGATE_LIBOMP("omp_get_thread_num", int, OmpThreadNumber, ()) {
  runtime::IdentifyWorker();
  if (member_task != nullptr && runtime::AllSchedules())
    member_task->member->knows_its_number = true;
  return real_OmpThreadNumber();
}

// A team of one thread does not announce the dependences between iterations. In a larger one, each
// iteration would be a link in the chains between windows.
RACEGATE_LIBOMP("__kmpc_doacross_init", void, OmpBeginDoacross,
                (void* location, int32_t thread, int32_t rank, const void* bounds)) {
  if (member_task != nullptr)
    member_task->member->in_doacross = member_task->alone || !runtime::AllSchedules();
  real_OmpBeginDoacross(location, thread, rank, bounds);
}

#define RACEGATE_REDUCTION_ENTRY(symbol, function)                                             \
  RACEGATE_LIBOMP(symbol, int32_t, function,                                                   \
                  (void* location, int32_t thread, int32_t count, size_t size, void* partials, \
                   void* combine, void* lock)) {                                               \
    const int32_t method =                                                                     \
        real_##function(location, thread, count, size, partials, combine, lock);               \
    if (member_task != nullptr) runtime::BeginCombining();                                     \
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
