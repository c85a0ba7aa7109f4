// libgomp has no tool interface, so every access in its parallel regions would look like a race.
// They are skipped instead, and the run has no verdict. LLVM's libomp has the same entry points for
// code built by GCC; those calls pass through.

#include "annotations/openmp/libgomp.h"

#include <atomic>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "annotations/support/interpose.h"
#include "annotations/support/scopes.h"
#include "annotations/support/signal.h"

namespace racegate::annotations::openmp {
namespace {

using runtime::Caller;
using Body = void (*)(void* data);

struct Region {
  void* reductions;  // GOMP_parallel_reductions reads the first word of the body's data.
  Body body;
  void* data;
  ForkJoinSignal fork{};
  ForkJoinSignal join{};
};

constinit thread_local bool in_region = false;
constinit thread_local bool ignoring = false;

void ReportRegion(Caller caller) {
  runtime::ReportLoss(
      caller,
      "OpenMP regions ran on libgomp, whose synchronization racegate cannot see, so their accesses "
      "were not checked; build with clang's -fopenmp, or link LLVM's libomp");
}

void Enter() {
  in_region = true;
  if (ignoring || !runtime::IsActive()) return;
  ignoring = true;
  BeginIgnoringAccesses();
}

// A worker never leaves: it also runs tasks at the last barrier, after the body has returned.
void RunBody(void* argument) {
  const auto& region = *static_cast<Region*>(argument);
  Enter();
  region.fork.Acquire();
  region.body(region.data);
  region.join.Release();
}

bool IsLibomp() {
  enum class Answer { kUnknown, kNo, kYes };
  static constinit std::atomic<Answer> answer{Answer::kUnknown};
  if (answer == Answer::kUnknown) {
    const void* entry = FindOriginal("libgomp", "GOMP_parallel");
    const bool is_libomp = IsSameModule(entry, FindOriginal("libgomp", "__kmpc_fork_call"));
    answer = is_libomp ? Answer::kYes : Answer::kNo;
  }
  return answer == Answer::kYes;
}

template <typename Real, typename... Rest>
auto RunRegion(Caller caller, Real& real, void* reductions, Body body, void* data, Rest... rest) {
  if (in_region || IsLibomp()) return real(body, data, rest...);
  ReportRegion(caller);
  Region region{reductions, body, data};
  region.fork.Release();
  const AtScopeExit leave([&] {
    region.join.Acquire();
    if (ignoring) EndIgnoringAccesses();
    in_region = ignoring = false;
  });
  return real(RunBody, &region, rest...);
}

}  // namespace

bool ReportIfInLibgomp(Caller caller) {
  if (in_region && !ignoring) {
    ReportRegion(caller);
    Enter();
  }
  return in_region;
}

RACEGATE_INTERPOSE_VERSION("libgomp", "GOMP_parallel", "GOMP_4.0", void, GompParallel,
                           (Body body, void* data, unsigned threads, unsigned flags)) {
  RunRegion(RACEGATE_CALLER(), real_GompParallel, nullptr, body, data, threads, flags);
}

RACEGATE_INTERPOSE_VERSION("libgomp", "GOMP_parallel_reductions", "GOMP_5.0", unsigned,
                           GompReductions,
                           (Body body, void* data, unsigned threads, unsigned flags)) {
  return RunRegion(RACEGATE_CALLER(), real_GompReductions, *static_cast<void**>(data), body, data,
                   threads, flags);
}

RACEGATE_INTERPOSE_VERSION("libgomp", "GOMP_parallel_sections", "GOMP_4.0", void, GompSections,
                           (Body body, void* data, unsigned threads, unsigned count,
                            unsigned flags)) {
  RunRegion(RACEGATE_CALLER(), real_GompSections, nullptr, body, data, threads, count, flags);
}

#define RACEGATE_CHUNKED_LOOP(schedule, version)                                                 \
  RACEGATE_INTERPOSE_VERSION("libgomp", "GOMP_parallel_loop_" #schedule, version, void,          \
                             gomp_##schedule,                                                    \
                             (Body body, void* data, unsigned threads, long begin, long end,     \
                              long step, long chunk, unsigned flags)) {                          \
    RunRegion(RACEGATE_CALLER(), real_gomp_##schedule, nullptr, body, data, threads, begin, end, \
              step, chunk, flags);                                                               \
  }

#define RACEGATE_RUNTIME_LOOP(schedule, version)                                                 \
  RACEGATE_INTERPOSE_VERSION("libgomp", "GOMP_parallel_loop_" #schedule, version, void,          \
                             gomp_##schedule,                                                    \
                             (Body body, void* data, unsigned threads, long begin, long end,     \
                              long step, unsigned flags)) {                                      \
    RunRegion(RACEGATE_CALLER(), real_gomp_##schedule, nullptr, body, data, threads, begin, end, \
              step, flags);                                                                      \
  }

RACEGATE_CHUNKED_LOOP(static, "GOMP_4.0")
RACEGATE_CHUNKED_LOOP(dynamic, "GOMP_4.0")
RACEGATE_CHUNKED_LOOP(guided, "GOMP_4.0")
RACEGATE_CHUNKED_LOOP(nonmonotonic_dynamic, "GOMP_4.5")
RACEGATE_CHUNKED_LOOP(nonmonotonic_guided, "GOMP_4.5")
RACEGATE_RUNTIME_LOOP(runtime, "GOMP_4.0")
RACEGATE_RUNTIME_LOOP(nonmonotonic_runtime, "GOMP_5.0")
RACEGATE_RUNTIME_LOOP(maybe_nonmonotonic_runtime, "GOMP_5.0")

}  // namespace racegate::annotations::openmp
