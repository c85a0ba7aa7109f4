// libgomp's parallel regions, teams and barriers.

#include <atomic>
#include <cstdint>
#include <tuple>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/library_windows.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/windows.h"
#include "annotations/libgomp/context.h"
#include "annotations/libgomp/library.h"
#include "annotations/libgomp/tasks.h"
#include "annotations/libgomp/worksharing.h"
#include "annotations/openmp/loops.h"
#include "annotations/openmp/tasks.h"
#include "annotations/support/names.h"
#include "annotations/support/scopes.h"

namespace racegate::annotations::libgomp {
namespace {

RACEGATE_LIBGOMP_ENTRY(entry_omp_get_num_threads, "omp_get_num_threads");
RACEGATE_LIBGOMP_ENTRY(entry_omp_get_cancellation, "omp_get_cancellation");
RACEGATE_LIBGOMP_ENTRY(thread_number_entry, "omp_get_thread_num");

void Fork(Region& region, runtime::Caller caller, bool has_windows, uintptr_t frame) {
  region.is_nested = context.region != nullptr;
  region.may_cancel = region.library->As<int()>(entry_omp_get_cancellation)() != 0;
  region.model =
      openmp::BeginRegion(context.task, has_windows, frame, static_cast<uintptr_t>(caller));
}

void Join(Region& region) {
  ForgetDiscardedTasks(region);
  openmp::EndRegion(region.model);
}

// Returns the context that the thread had.
Context EnterTeam(Region& region, Worker& worker, uintptr_t frame) {
  const Library& library = *region.library;
  worker.task =
      openmp::BeginImplicitTask(&region.model, library.As<int()>(entry_omp_get_num_threads)(),
                                library.As<int()>(thread_number_entry)(), frame);
  const Context outer = std::exchange(context, {worker.task.get(), &region, &worker});
  DeclareCopies(static_cast<const uintptr_t*>(region.reductions));
  if (region.loop) BeginLoop(*region.loop);
  if (region.has_sections) BeginSections();
  return outer;
}

// The thread goes on to the last barrier, where it may still run the team's tasks.
void LeaveTeam(const Context& outer) {
  openmp::BeginSync(openmp::SyncKind::kLastBarrier, *context.task);
  openmp::NoteRunning(nullptr);
  context = outer;
}

void RunImplicitTask(void* argument) {
  auto& region = *static_cast<Region*>(argument);
  Worker worker;
  const Context outer = EnterTeam(region, worker, runtime::Address(__builtin_frame_address(0)));
  region.body(region.data);
  LeaveTeam(outer);
}

// `rest` are the real call's arguments after the number of threads. A request for one thread may
// come from a false `if` clause, so it is taken for the program's choice.
auto RunRegion(const auto& call, Region& region, unsigned threads, auto... rest) {
  Fork(region, call.caller, /*has_windows=*/threads != 1,
       runtime::Address(__builtin_frame_address(0)));
  const AtScopeExit join([&] { Join(region); });
  return call(RunImplicitTask, &region, threads, rest...);
}

void Parallel(const auto& call, Body body, void* data, unsigned threads, unsigned flags) {
  Region region{nullptr, body, data, &call.library};
  RunRegion(call, region, threads, flags);
}

unsigned ParallelReductions(const auto& call, Body body, void* data, unsigned threads,
                            unsigned flags) {
  Region region{*static_cast<void**>(data), body, data, &call.library};
  return RunRegion(call, region, threads, flags);
}

void ParallelSections(const auto& call, Body body, void* data, unsigned threads, unsigned count,
                      unsigned flags) {
  Region region{nullptr, body, data, &call.library};
  region.has_sections = true;
  RunRegion(call, region, threads, count, flags);
}

// The last of `rest` is the flags. The chunk size comes first, but for the runtime schedule.
template <Schedule kSchedule>
void ParallelLoop(const auto& call, Body body, void* data, unsigned threads, long first, long end,
                  long step, auto... rest) {
  const long chunk = std::get<0>(std::tuple(rest...));
  Region region{nullptr, body, data, &call.library};
  region.loop = Resolved(call.library, MakeLoop(kSchedule, chunk, step > 0, first, end, step));
  RunRegion(call, region, threads, first, end, step, rest...);
}

// Before GCC 4.9, the program ran its own part of a region between two calls. It may have inlined
// that part, so nothing tells its private variables from the shared ones, and it has no windows.
struct SplitRegion : Region {
  Worker worker = {};
  Context outer = {};
};

void StartParallel(const auto& call, Body body, void* data, unsigned threads, auto... rest) {
  auto* region =
      new (base::Allocate(sizeof(SplitRegion))) SplitRegion{{nullptr, body, data, &call.library}};
  Fork(*region, call.caller, /*has_windows=*/false, 0);
  call(RunImplicitTask, static_cast<Region*>(region), threads, rest...);
  region->outer = EnterTeam(*region, region->worker, 0);
}

void EndParallel(const auto& call) {
  const base::Owned<SplitRegion> region(static_cast<SplitRegion*>(context.region));
  LeaveTeam(region->outer);
  call();
  Join(*region);
}

// On the host, libgomp runs the teams of a league one after another.
struct League {
  Body body;
  void* data;
  runtime::Launch* launch;
};

void RunTeam(void* argument) {
  const auto& league = *static_cast<League*>(argument);
  const uintptr_t frame = runtime::Address(__builtin_frame_address(0));
  const bool is_window = runtime::BeginLibraryWindow(league.launch, frame);
  league.body(league.data);
  if (is_window) runtime::EndLibraryWindow(league.launch, frame);
}

void Teams(const auto& call, Body body, void* data, auto... rest) {
  static constinit KernelName name("omp teams");
  League league{body, data,
                runtime::BeginLibraryLaunch({runtime::LaunchKind::kChunks, name.Id(),
                                             runtime::Address(__builtin_frame_address(0)),
                                             static_cast<uintptr_t>(call.caller)})};
  call(RunTeam, &league, rest...);
  runtime::EndLaunch(league.launch);
}

void Barrier(const auto& call) {
  AtBarrier([&] { return call(), false; });
}

bool CancellableBarrier(const auto& call) { return AtBarrier(call); }

// It ends a worksharing construct that has task reductions.
void EndReductions(const auto& call, bool is_cancelled) {
  if (is_cancelled) return call(is_cancelled);
  AtBarrier([&] { return call(is_cancelled), false; });
}

// GCC computes a static loop's bounds from this number, and makes no other call for the loop.
int ThreadNumber(const auto& call) {
  static constinit std::atomic<bool> has_told{false};
  const openmp::Task* task = context.worker != nullptr ? openmp::RunningMember() : nullptr;
  if (task != nullptr && task->alone && !context.region->is_nested && !runtime::HasScheduler() &&
      runtime::IsInstrumented(call.caller) && !has_told.exchange(true)) {
    runtime::ReportNote(
        call.caller,
        "a parallel region on libgomp had one thread, so the iterations of its static loops "
        "were not compared with each other: use several threads, or --explore");
  }
  openmp::NoteThreadNumber();
  return call();
}

}  // namespace

RACEGATE_LIBGOMP(GOMP_parallel, "GOMP_4.0", Parallel, void,
                 (Body body, void* data, unsigned threads, unsigned flags),
                 (body, data, threads, flags))
RACEGATE_LIBGOMP(GOMP_parallel_reductions, "GOMP_5.0", ParallelReductions, unsigned,
                 (Body body, void* data, unsigned threads, unsigned flags),
                 (body, data, threads, flags))
RACEGATE_LIBGOMP(GOMP_parallel_sections, "GOMP_4.0", ParallelSections, void,
                 (Body body, void* data, unsigned threads, unsigned count, unsigned flags),
                 (body, data, threads, count, flags))

#define RACEGATE_PARALLEL_LOOP(name, version, schedule)                                        \
  RACEGATE_LIBGOMP(GOMP_parallel_loop_##name, version, ParallelLoop<Schedule::schedule>, void, \
                   (Body body, void* data, unsigned threads, long first, long end, long step,  \
                    long chunk, unsigned flags),                                               \
                   (body, data, threads, first, end, step, chunk, flags))
#define RACEGATE_PARALLEL_RUNTIME_LOOP(name, version)                                             \
  RACEGATE_LIBGOMP(                                                                               \
      GOMP_parallel_loop_##name, version, ParallelLoop<Schedule::kRuntime>, void,                 \
      (Body body, void* data, unsigned threads, long first, long end, long step, unsigned flags), \
      (body, data, threads, first, end, step, flags))
#define RACEGATE_START_PARALLEL_LOOP(name)                                                    \
  RACEGATE_LIBGOMP(                                                                           \
      GOMP_parallel_loop_##name##_start, "GOMP_1.0", StartParallel, void,                     \
      (Body body, void* data, unsigned threads, long first, long end, long step, long chunk), \
      (body, data, threads, first, end, step, chunk))

RACEGATE_PARALLEL_LOOP(static, "GOMP_4.0", kStatic)
RACEGATE_PARALLEL_LOOP(dynamic, "GOMP_4.0", kDynamic)
RACEGATE_PARALLEL_LOOP(guided, "GOMP_4.0", kGuided)
RACEGATE_PARALLEL_LOOP(nonmonotonic_dynamic, "GOMP_4.5", kDynamic)
RACEGATE_PARALLEL_LOOP(nonmonotonic_guided, "GOMP_4.5", kGuided)
RACEGATE_PARALLEL_RUNTIME_LOOP(runtime, "GOMP_4.0")
RACEGATE_PARALLEL_RUNTIME_LOOP(nonmonotonic_runtime, "GOMP_5.0")
RACEGATE_PARALLEL_RUNTIME_LOOP(maybe_nonmonotonic_runtime, "GOMP_5.0")

RACEGATE_START_PARALLEL_LOOP(static)
RACEGATE_START_PARALLEL_LOOP(dynamic)
RACEGATE_START_PARALLEL_LOOP(guided)
RACEGATE_LIBGOMP(GOMP_parallel_loop_runtime_start, "GOMP_1.0", StartParallel, void,
                 (Body body, void* data, unsigned threads, long first, long end, long step),
                 (body, data, threads, first, end, step))
RACEGATE_LIBGOMP(GOMP_parallel_sections_start, "GOMP_1.0", StartParallel, void,
                 (Body body, void* data, unsigned threads, unsigned count),
                 (body, data, threads, count))
RACEGATE_LIBGOMP(GOMP_parallel_start, "GOMP_1.0", StartParallel, void,
                 (Body body, void* data, unsigned threads), (body, data, threads))
RACEGATE_LIBGOMP(GOMP_parallel_end, "GOMP_1.0", EndParallel, void, (), ())

RACEGATE_LIBGOMP(GOMP_teams_reg, "GOMP_5.0", Teams, void,
                 (Body body, void* data, unsigned teams, unsigned limit, unsigned flags),
                 (body, data, teams, limit, flags))

RACEGATE_LIBGOMP(GOMP_barrier, "GOMP_1.0", Barrier, void, (), ())
RACEGATE_LIBGOMP(GOMP_loop_end, "GOMP_1.0", Barrier, void, (), ())
RACEGATE_LIBGOMP(GOMP_sections_end, "GOMP_1.0", Barrier, void, (), ())
RACEGATE_LIBGOMP(GOMP_barrier_cancel, "GOMP_4.0", CancellableBarrier, bool, (), ())
RACEGATE_LIBGOMP(GOMP_loop_end_cancel, "GOMP_4.0", CancellableBarrier, bool, (), ())
RACEGATE_LIBGOMP(GOMP_sections_end_cancel, "GOMP_4.0", CancellableBarrier, bool, (), ())
RACEGATE_LIBGOMP(GOMP_workshare_task_reduction_unregister, "GOMP_5.0", EndReductions, void,
                 (bool is_cancelled), (is_cancelled))

RACEGATE_LIBGOMP_VERSIONED(omp_get_thread_num, "OMP_1.0", ThreadNumber, int, (), ())
RACEGATE_LIBGOMP_VERSIONED(omp_get_thread_num_, "OMP_1.0", ThreadNumber, int, (), ())

}  // namespace racegate::annotations::libgomp
