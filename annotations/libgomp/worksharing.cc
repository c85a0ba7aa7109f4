#include "annotations/libgomp/worksharing.h"

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdint>
#include <span>
#include <tuple>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/fatal.h"
#include "analyzer/runtime/api/library_windows.h"
#include "annotations/libgomp/tasks.h"
#include "annotations/openmp/loops.h"
#include "annotations/openmp/ompt.h"

namespace racegate::annotations::libgomp {
namespace {

using openmp::Piece;
using openmp::Task;
using openmp::WorkKind;
using Unsigned = unsigned long long;

RACEGATE_LIBGOMP_ENTRY(entry_omp_get_schedule, "omp_get_schedule");

// The implicit task, if it is a member of a team that has windows.
Task* Member() {
  return context.worker != nullptr && context.task->member != nullptr ? context.task : nullptr;
}

// Without the bit for `monotonic`.
Schedule ScheduleOf(long number) { return static_cast<Schedule>(number & 0xff); }

bool IsPlainStatic(const Loop& loop) {
  return loop.schedule == Schedule::kStatic && loop.chunk == 0;
}

// GCC combines reductions after the last chunk or section, and before the call that ends them.
void EndShares() {
  Task* task = Member();
  if (task == nullptr) return;
  openmp::EndConstruct(*task);
  if (task->member->is_running) runtime::SetCombining(true);
}

void EndWithNoWait(const auto& call) {
  if (Task* task = Member()) {
    openmp::EndConstruct(*task);
    runtime::SetCombining(false);
  }
  call();
}

// Loops.

// The piece is a part of the latest chunk, whose own end the last piece keeps.
template <typename Index>
void SetBounds(const Worker& worker, Piece piece, Index* begin, Index* end) {
  const Loop& loop = worker.loop;
  const bool is_last = worker.task->member->construct.pieces.left == 0;
  *begin = loop.first + piece.first * loop.step;
  *end = is_last ? worker.chunk_end : loop.first + (piece.first + piece.count) * loop.step;
}

// Returns the part of the chunk to run first, unless that is all of it.
std::optional<Piece> EnterChunk(Task& task, const Loop& loop, Piece chunk) {
  // Such a loop may well keep a sum in vector lanes, whose rounding must not change.
  if (IsPlainStatic(loop))
    return FirstStaticPiece(task, chunk,
                            loop.has_runtime_schedule && !task.alone ? abi::kSumsInLanes : 0);
  openmp::Construct& construct = task.member->construct;
  if (loop.schedule == Schedule::kStatic && construct.chunks == 0)
    BeginStaticLoop(task, base::Mix(loop.count, loop.chunk) | 1);
  if (!task.alone) return NextChunk(task), std::nullopt;
  // A lone thread gets a dynamic loop chunk by chunk, and any other at once.
  const uint64_t size = openmp::LoneChunk(loop.count - 1, std::max<uint64_t>(loop.chunk, 1));
  if (chunk.first % size == 0) NextChunk(task);
  if (chunk.count <= size) return std::nullopt;
  construct.pieces = {.next = chunk.first, .left = chunk.count, .size = size};
  return TakePiece(construct.pieces);
}

// `has_chunk` is what libgomp has just answered, with these bounds.
template <typename Index>
bool HandOut(bool has_chunk, Index* begin, Index* end) {
  if (!has_chunk) return EndShares(), false;
  Task* task = Member();
  if (task == nullptr || task != openmp::SharingTask()) return true;
  Worker& worker = *context.worker;
  worker.chunk_end = *end;
  const Piece chunk{worker.loop.Steps(worker.loop.first, *begin), worker.loop.Steps(*begin, *end)};
  if (const auto piece = EnterChunk(*task, worker.loop, chunk))
    SetBounds(worker, *piece, begin, end);
  return true;
}

template <typename Index>
bool NextOfLoop(const auto& call, Index* begin, Index* end) {
  Task* task = Member();
  if (task == nullptr || task->member->construct.pieces.left == 0)
    return HandOut(call(begin, end), begin, end);
  const Worker& worker = *context.worker;
  if (IsPlainStatic(worker.loop))
    return SetBounds(worker, NextStaticPiece(*task), begin, end), true;
  if (task->member->construct.has_shares) NextChunk(*task);
  return SetBounds(worker, TakePiece(task->member->construct.pieces), begin, end), true;
}

// The dimensions of a loop with `ordered(n)`, as far as a variadic call can be passed on.
constexpr unsigned kMostDimensions = 16;

template <typename Index>
Loop Doacross(Schedule schedule, uint64_t chunk, unsigned rank, const Index* counts) {
  if (rank > kMostDimensions)
    base::Fatal("an OpenMP loop with `ordered(n)` has over 16 dimensions");
  context.worker->doacross_rank = rank;
  if (Member() != nullptr) openmp::NoteDoacross();
  return MakeLoop<Index>(schedule, chunk, true, 0, counts[0], 1);
}

// Null if no other thread could wait for the iteration.
template <typename Index>
const Signal* SignalOfIteration(const Index* indices) {
  if (context.worker == nullptr || context.task->alone) return nullptr;
  std::array<openmp::Dependence, kMostDimensions> key{};
  const unsigned rank = context.worker->doacross_rank;
  for (unsigned i = 0; i < rank; ++i) key[i].variable = indices[i];
  return &context.task->team->iterations.Find(std::span(key).first(rank));
}

void Post(const auto& call, auto* indices) {
  if (const Signal* iteration = SignalOfIteration(indices)) iteration->Release();
  call(indices);
}

// It reads more arguments than there are. They lie in the callers' frames, and are never used.
template <typename Index>
void AwaitIteration(const Library& library, const Entry& entry, Index first, va_list rest) {
  std::array<Index, kMostDimensions> indices{first};
  for (Index& index : std::span(indices).subspan(1)) index = va_arg(rest, Index);
  std::apply(library.As<void(Index, ...)>(entry), indices);
  if (const Signal* iteration = library.is_libomp ? nullptr : SignalOfIteration(indices.data()))
    iteration->Acquire();
}

const Signal& OrderedOfLoop() {
  const std::lock_guard guard(context.region->lock);
  return context.region->ordered[context.task->loops % openmp::kOrderedLoops];
}

void BeginOrdered(const auto& call) {
  call();
  if (context.region != nullptr) OrderedOfLoop().Acquire();
}

void EndOrdered(const auto& call) {
  if (context.region != nullptr) OrderedOfLoop().Release();
  call();
}

// Sections.

// Returns the section's number, which is 0 if none is left. Under --all-schedules, what is kept by
// the thread's number stays its own, as with libomp's static division of sections.
unsigned EnterSection(unsigned section) {
  if (section == 0) return EndShares(), 0;
  Task* task = Member();
  if (task != nullptr && task == openmp::SharingTask() &&
      (!task->member->knows_its_number || task->member->construct.chunks == 0)) {
    NextChunk(*task);
  }
  return section;
}

unsigned StartSections(const auto& call, unsigned count) {
  BeginSections();
  return EnterSection(call(count));
}

unsigned StartSections(const auto& call, unsigned count, uintptr_t* reductions, void** memory) {
  BeginSections();
  const unsigned section = call(count, reductions, memory);
  DeclareCopies(reductions);
  return EnterSection(section);
}

unsigned NextSection(const auto& call) { return EnterSection(call()); }

void StartScope(const auto& call, uintptr_t* reductions) {
  call(reductions);
  DeclareCopies(reductions);
}

// Single blocks. No call ends one, so its share lasts until the next construct or barrier. After
// `nowait` it takes in code that every thread runs, so what it allocates is the thread's own.

void EnterSingle(bool is_executor) {
  if (Task* task = Member())
    is_executor ? BeginConstruct(*task, WorkKind::kSingleExecutor) : EndConstruct(*task);
}

bool StartSingle(const auto& call) {
  const bool is_executor = call();
  EnterSingle(is_executor);
  return is_executor;
}

// Returns null to the thread that is to run the block. The others wait for its values.
void* StartCopyingSingle(const auto& call) {
  void* values = call();
  EnterSingle(values == nullptr);
  if (values != nullptr && context.region != nullptr) context.region->copied.Acquire();
  return values;
}

void EndCopyingSingle(const auto& call, void* values) {
  EnterSingle(false);
  if (context.region != nullptr) context.region->copied.Release();
  call(values);
}

// The calls that start a loop. Their first arguments give its iterations, in one of three forms.

Loop LoopOf(Schedule schedule, uint64_t chunk, long first, long end, long step, auto...) {
  return MakeLoop(schedule, chunk, step > 0, first, end, step);
}

Loop LoopOf(Schedule schedule, uint64_t chunk, bool is_upward, Unsigned first, Unsigned end,
            Unsigned step, auto...) {
  return MakeLoop(schedule, chunk, is_upward, first, end, step);
}

Loop LoopOf(Schedule schedule, uint64_t chunk, unsigned rank, auto* counts, auto...) {
  return Doacross(schedule, chunk, rank, counts);
}

// The last is at 1.
template <size_t kPosition>
auto FromEnd(auto... arguments) {
  return std::get<sizeof...(arguments) - kPosition>(std::tuple(arguments...));
}

// They end with the chunk size, unless the schedule is the runtime's, and the first chunk's places.
template <Schedule kSchedule>
bool StartWithSchedule(const auto& call, auto... arguments) {
  uint64_t chunk = 0;
  if constexpr (kSchedule != Schedule::kRuntime) chunk = FromEnd<3>(arguments...);
  if (context.worker != nullptr)
    BeginLoop(Resolved(call.library, LoopOf(kSchedule, chunk, arguments...)));
  return HandOut(call(arguments...), FromEnd<2>(arguments...), FromEnd<1>(arguments...));
}

// Here the schedule comes before those three, and task reductions and shared memory after them.
bool StartGeneral(const auto& call, auto... arguments) {
  // With no place for a chunk, the program divides the loop by itself.
  auto* begin = FromEnd<4>(arguments...);
  Schedule schedule = ScheduleOf(FromEnd<6>(arguments...));
  if (schedule == Schedule::kAuto)
    schedule = Schedule::kRuntime;  // It stands for the nonmonotonic one.
  if (Member() != nullptr && begin == nullptr) EndConstruct(*Member());
  if (context.worker != nullptr && begin != nullptr)
    BeginLoop(Resolved(call.library, LoopOf(schedule, FromEnd<5>(arguments...), arguments...)));
  const bool has_chunk = call(arguments...);
  DeclareCopies(FromEnd<2>(arguments...));
  return begin != nullptr ? HandOut(has_chunk, begin, FromEnd<3>(arguments...)) : has_chunk;
}

}  // namespace

Loop Resolved(const Library& library, Loop loop) {
  if (loop.schedule != Schedule::kRuntime) return loop;
  int kind = 0;
  int chunk = 0;
  library.As<void(int*, int*)>(entry_omp_get_schedule)(&kind, &chunk);
  const bool is_auto = ScheduleOf(kind) == Schedule::kAuto;
  loop.schedule = is_auto ? Schedule::kStatic : ScheduleOf(kind);
  loop.chunk = is_auto ? 0 : std::max(chunk, 0);
  loop.has_runtime_schedule = true;
  return loop;
}

void BeginLoop(const Loop& loop) {
  ++context.task->loops;
  Task* task = Member();
  if (task == nullptr) return;
  context.worker->loop = loop;
  BeginConstruct(*task, WorkKind::kLoop);
}

void BeginSections() {
  if (Task* task = Member()) BeginConstruct(*task, WorkKind::kSections);
}

// Each family of loops: its type of index, and its bounds as parameters and as arguments.
#define RACEGATE_SIGNED long, (long first, long limit, long step), (first, limit, step)
#define RACEGATE_UNSIGNED                                                    \
  Unsigned, (bool is_upward, Unsigned first, Unsigned limit, Unsigned step), \
      (is_upward, first, limit, step)
#define RACEGATE_SIGNED_DOACROSS long, (unsigned rank, long* counts), (rank, counts)
#define RACEGATE_UNSIGNED_DOACROSS Unsigned, (unsigned rank, Unsigned* counts), (rank, counts)
#define RACEGATE_LIST(...) __VA_ARGS__

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists.
#define RACEGATE_CHUNKED_START(name, version, schedule, Index, parameters, bounds)                 \
  RACEGATE_LIBGOMP(GOMP_loop_##name##_start, version, StartWithSchedule<Schedule::schedule>, bool, \
                   (RACEGATE_LIST parameters, Index chunk, Index * begin, Index * end),            \
                   (RACEGATE_LIST bounds, chunk, begin, end))
#define RACEGATE_RUNTIME_START(name, version, Index, parameters, bounds)                           \
  RACEGATE_LIBGOMP(GOMP_loop_##name##_start, version, StartWithSchedule<Schedule::kRuntime>, bool, \
                   (RACEGATE_LIST parameters, Index * begin, Index * end),                         \
                   (RACEGATE_LIST bounds, begin, end))
#define RACEGATE_GENERAL_START(symbol, Index, parameters, bounds)                       \
  RACEGATE_LIBGOMP(symbol, "GOMP_5.0", StartGeneral, bool,                              \
                   (RACEGATE_LIST parameters, long schedule, Index chunk, Index* begin, \
                    Index* end, uintptr_t* reductions, void** memory),                  \
                   (RACEGATE_LIST bounds, schedule, chunk, begin, end, reductions, memory))
#define RACEGATE_NEXT(name, version, Index, ...)                       \
  RACEGATE_LIBGOMP(GOMP_loop_##name##_next, version, NextOfLoop, bool, \
                   (Index * begin, Index * end), (begin, end))
// NOLINTEND(bugprone-macro-parentheses)

#define RACEGATE_CHUNKED_LOOP(name, version, schedule, ...)    \
  RACEGATE_CHUNKED_START(name, version, schedule, __VA_ARGS__) \
  RACEGATE_NEXT(name, version, __VA_ARGS__)
#define RACEGATE_RUNTIME_LOOP(name, version, ...)    \
  RACEGATE_RUNTIME_START(name, version, __VA_ARGS__) \
  RACEGATE_NEXT(name, version, __VA_ARGS__)
#define RACEGATE_LOOPS(prefix, version, ...)                                             \
  RACEGATE_CHUNKED_LOOP(prefix##static, version, kStatic, __VA_ARGS__)                   \
  RACEGATE_CHUNKED_LOOP(prefix##dynamic, version, kDynamic, __VA_ARGS__)                 \
  RACEGATE_CHUNKED_LOOP(prefix##guided, version, kGuided, __VA_ARGS__)                   \
  RACEGATE_RUNTIME_LOOP(prefix##runtime, version, __VA_ARGS__)                           \
  RACEGATE_CHUNKED_LOOP(prefix##ordered_static, version, kStatic, __VA_ARGS__)           \
  RACEGATE_CHUNKED_LOOP(prefix##ordered_dynamic, version, kDynamic, __VA_ARGS__)         \
  RACEGATE_CHUNKED_LOOP(prefix##ordered_guided, version, kGuided, __VA_ARGS__)           \
  RACEGATE_RUNTIME_LOOP(prefix##ordered_runtime, version, __VA_ARGS__)                   \
  RACEGATE_CHUNKED_LOOP(prefix##nonmonotonic_dynamic, "GOMP_4.5", kDynamic, __VA_ARGS__) \
  RACEGATE_CHUNKED_LOOP(prefix##nonmonotonic_guided, "GOMP_4.5", kGuided, __VA_ARGS__)   \
  RACEGATE_RUNTIME_LOOP(prefix##nonmonotonic_runtime, "GOMP_5.0", __VA_ARGS__)           \
  RACEGATE_RUNTIME_LOOP(prefix##maybe_nonmonotonic_runtime, "GOMP_5.0", __VA_ARGS__)     \
  RACEGATE_GENERAL_START(GOMP_loop_##prefix##start, __VA_ARGS__)                         \
  RACEGATE_GENERAL_START(GOMP_loop_##prefix##ordered_start, __VA_ARGS__)
#define RACEGATE_DOACROSS_LOOPS(prefix, ...)                                          \
  RACEGATE_CHUNKED_START(prefix##doacross_static, "GOMP_4.5", kStatic, __VA_ARGS__)   \
  RACEGATE_CHUNKED_START(prefix##doacross_dynamic, "GOMP_4.5", kDynamic, __VA_ARGS__) \
  RACEGATE_CHUNKED_START(prefix##doacross_guided, "GOMP_4.5", kGuided, __VA_ARGS__)   \
  RACEGATE_RUNTIME_START(prefix##doacross_runtime, "GOMP_4.5", __VA_ARGS__)           \
  RACEGATE_GENERAL_START(GOMP_loop_##prefix##doacross_start, __VA_ARGS__)

RACEGATE_LOOPS(, "GOMP_1.0", RACEGATE_SIGNED)
RACEGATE_LOOPS(ull_, "GOMP_2.0", RACEGATE_UNSIGNED)
RACEGATE_DOACROSS_LOOPS(, RACEGATE_SIGNED_DOACROSS)
RACEGATE_DOACROSS_LOOPS(ull_, RACEGATE_UNSIGNED_DOACROSS)
RACEGATE_LIBGOMP(GOMP_loop_end_nowait, "GOMP_1.0", EndWithNoWait, void, (), ())

#define RACEGATE_DOACROSS_WAIT(symbol, Index)                                          \
  RACEGATE_LIBGOMP_ENTRY(entry_##symbol, #symbol);                                     \
  __asm__(".symver __racegate_" #symbol ", " #symbol "@RACEGATE");                     \
  __asm__(".symver __racegate_" #symbol ", " #symbol "@GOMP_4.5, remove");             \
  RACEGATE_EXPORT void __racegate_##symbol(Index first, ...) {                         \
    va_list rest;                                                                      \
    va_start(rest, first);                                                             \
    AwaitIteration(LibraryOf(CodeOf(RACEGATE_CALLER())), entry_##symbol, first, rest); \
    va_end(rest);                                                                      \
  }

RACEGATE_DOACROSS_WAIT(GOMP_doacross_wait, long)
RACEGATE_DOACROSS_WAIT(GOMP_doacross_ull_wait, Unsigned)
RACEGATE_LIBGOMP(GOMP_doacross_post, "GOMP_4.5", Post, void, (long* indices), (indices))
RACEGATE_LIBGOMP(GOMP_doacross_ull_post, "GOMP_4.5", Post, void, (Unsigned * indices), (indices))
RACEGATE_LIBGOMP(GOMP_ordered_start, "GOMP_1.0", BeginOrdered, void, (), ())
RACEGATE_LIBGOMP(GOMP_ordered_end, "GOMP_1.0", EndOrdered, void, (), ())

RACEGATE_LIBGOMP(GOMP_sections_start, "GOMP_1.0", StartSections, unsigned, (unsigned count),
                 (count))
RACEGATE_LIBGOMP(GOMP_sections2_start, "GOMP_5.0", StartSections, unsigned,
                 (unsigned count, uintptr_t* reductions, void** memory),
                 (count, reductions, memory))
RACEGATE_LIBGOMP(GOMP_sections_next, "GOMP_1.0", NextSection, unsigned, (), ())
RACEGATE_LIBGOMP(GOMP_sections_end_nowait, "GOMP_1.0", EndWithNoWait, void, (), ())
RACEGATE_LIBGOMP(GOMP_scope_start, "GOMP_5.1", StartScope, void, (uintptr_t* reductions),
                 (reductions))

RACEGATE_LIBGOMP(GOMP_single_start, "GOMP_1.0", StartSingle, bool, (), ())
RACEGATE_LIBGOMP(GOMP_single_copy_start, "GOMP_1.0", StartCopyingSingle, void*, (), ())
RACEGATE_LIBGOMP(GOMP_single_copy_end, "GOMP_1.0", EndCopyingSingle, void, (void* values), (values))

}  // namespace racegate::annotations::libgomp
