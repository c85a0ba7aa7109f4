// What is libgomp's own: its many entry points, and what GCC compiles in line. The other files of
// this folder are built for it too.

#include <climits>
#include <initializer_list>
#include <string>
#include <vector>

#include "testdata/programs/openmp/team.h"

extern "C" {
void GOMP_parallel_start(void (*body)(void*), void* data, unsigned threads);
void GOMP_parallel_end();
bool GOMP_loop_static_start(long first, long end, long step, long chunk, long* begin, long* limit);
bool GOMP_loop_static_next(long* begin, long* limit);
void GOMP_loop_end();
}

namespace {

constexpr int kCount = 600;
int cells[kCount + 1];

// CLEAN-REPORT: had one thread
SCENARIO(static_loop_needs_two_threads, "race") {
  omp_set_num_threads(racy ? 2 : 1);
#pragma omp parallel for
  for (int i = 0; i < kCount; ++i) cells[i + 1] += cells[i];  // RACE
}

// RACY-REPORT: of kernel 'omp for'
WINDOWS_SCENARIO(static_schedule_chosen_at_run_time, "race") {
  omp_set_schedule(omp_sched_static, 0);
#pragma omp parallel
  {
#pragma omp for schedule(runtime) nowait
    for (int i = 0; i < kCount; ++i) cells[i] = i;  // RACE
#pragma omp for schedule(runtime)
    for (int i = 0; i < kCount; ++i) Use(cells[i + (racy && i == 0)]);  // RACE
  }
}

SCENARIO(neighbours_in_a_static_loop_called_by_hand, "race") {
#pragma omp parallel num_threads(2)
  {
    long begin;
    long end;
    for (bool more = GOMP_loop_static_start(0, 60, 1, 0, &begin, &end); more;
         more = GOMP_loop_static_next(&begin, &end)) {
      for (long i = begin; i < end; ++i) ++cells[i + (racy && i == 7)];  // RACE
    }
    GOMP_loop_end();
  }
}

// Each iteration must run once, and the last must be the last, however the loop is cut.
template <typename Index>
void CountIterations(Index first, int step, int count) {
  std::vector<int> runs(count);
  const Index end = first + static_cast<Index>(step) * (count - 1) + (step > 0 ? 1 : -1);
  int last = -1;
  if (step > 0) {
#pragma omp parallel for schedule(runtime) lastprivate(last)
    for (Index i = first; i < end; i += step) ++runs[last = static_cast<int>((i - first) / step)];
  } else {
#pragma omp parallel for schedule(runtime) lastprivate(last)
    for (Index i = first; i > end; i -= -step) ++runs[last = static_cast<int>((first - i) / -step)];
  }
  REQUIRE(last == count - 1 && runs == std::vector<int>(count, 1));
}

WINDOWS_SCENARIO(cut_loops_keep_their_iterations, "none") {
  for (const omp_sched_t kind :
       {omp_sched_static, omp_sched_dynamic, omp_sched_guided, omp_sched_auto}) {
    for (const int chunk : {0, 7}) {
      omp_set_schedule(kind, chunk);
      for (const int step : {1, 3, -5}) {
        CountIterations<long>(-40, step, 1);
        CountIterations<long>(-40, step, kCount);
        CountIterations<unsigned long long>(LLONG_MAX - 99, step, kCount);
      }
    }
  }
}

WINDOWS_SCENARIO(unsigned_loop_downwards, "race") {
  unsigned long long count = kCount;
  Opaque(&count);
#pragma omp parallel for schedule(guided)
  for (unsigned long long i = count; i > 0; --i) ++cells[racy ? 0 : i];  // RACE
}

// RACY-REPORT: omp single
WINDOWS_SCENARIO(single_with_no_wait, "race") {
#pragma omp parallel
  {
#pragma omp single nowait
    cells[kCount] = 1;  // RACE
    std::vector<int> own(1);
    if (!racy) {
#pragma omp barrier
    }
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 20; ++i) *Opaque(own.data()) += cells[kCount];  // RACE
  }
}

WINDOWS_SCENARIO(loop_after_a_dynamic_reduction, "race") {
  int sum = 0;
#pragma omp parallel
  {
#pragma omp for schedule(dynamic) reduction(+ : sum)
    for (int i = 0; i < 20; ++i) sum += i;
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 20; ++i) ++cells[racy ? 0 : i];  // RACE
  }
  REQUIRE(sum == 190);
}

OMP_SCENARIO(region_between_two_calls, "race") {
  const auto body = [](void*) { ++cells[racy ? 0 : omp_get_thread_num()]; };  // RACE
  for (int round = 0; round < 2; ++round) {
    GOMP_parallel_start(body, nullptr, 0);
    body(nullptr);
    GOMP_parallel_end();
    cells[1] = 0;
  }
}

// RACY-REPORT: holds 'omp_atomic'
OMP_SCENARIO(atomic_with_no_instruction, "race") {
  long double sum = 0;
#pragma omp parallel
  {
#pragma omp atomic           // RACE-ANY
    sum += 1;                // RACE-ANY
    if (racy) Use(sum > 1);  // RACE
  }
}

WINDOWS_SCENARIO(scan_and_conditional_last_value, "none") {
  int sum = 0;
  int last = 0;
#pragma omp parallel
  for (int round = 0; round < 12; ++round) {
#pragma omp for reduction(inscan, + : sum)
    for (int i = 0; i < 20; ++i) {
      sum += 1;
#pragma omp scan inclusive(sum)
      cells[i] = sum;
    }
#pragma omp for schedule(dynamic) lastprivate(conditional : last)
    for (int i = 0; i < 20; ++i) {
      if (i % 6 == 0) last = i;
    }
  }
  REQUIRE(cells[19] == 240 && last == 18);
}

WINDOWS_SCENARIO(task_reductions_of_each_kind, "race") {
  int sum = 0;
  const auto add = [](int& to) { to += 1; };  // RACE
#pragma omp parallel
  {
#pragma omp for schedule(dynamic) reduction(task, + : sum)
    for (int i = 0; i < 10; ++i) {
#pragma omp task in_reduction(+ : sum)
      add(sum);
    }
#pragma omp sections reduction(task, + : sum)
    {
#pragma omp task in_reduction(+ : sum)
      add(sum);
#pragma omp section
      add(sum);
    }
#pragma omp single
#pragma omp taskgroup task_reduction(+ : sum)
    for (int i = 0; i < 10; ++i) {
#pragma omp task in_reduction(+ : sum)
      add(racy ? cells[0] : sum);
    }
  }
  REQUIRE(racy || sum == 22);
}

// More than libgomp queues, so it runs some at once.
WINDOWS_SCENARIO(tasks_with_copied_objects, "race") {
  struct alignas(128) Wide {
    int value = 1;
  } wide;
  std::string text(40, 'a');
#pragma omp parallel
#pragma omp single
  {
    for (int i = 0; i < 200; ++i) {
#pragma omp task firstprivate(wide, text)
      {
        REQUIRE(reinterpret_cast<uintptr_t>(Opaque(&wide)) % 128 == 0 && ++text[0] == 'b');
        cells[i] += ++wide.value;  // RACE
      }
    }
    if (!racy) {
#pragma omp taskwait
    }
#pragma omp taskloop firstprivate(text) num_tasks(100) nogroup
    for (int i = 199; i >= 0; i -= 2) cells[i] += text[0] - 'a';  // RACE
  }
}

WINDOWS_SCENARIO(depend_objects, "race") {
  omp_depend_t reading;
  omp_depend_t writing;
#pragma omp depobj(reading) depend(in : cells[0])
#pragma omp depobj(writing) depend(inout : cells[0])
  if (racy) {
#pragma omp depobj(writing) update(in)
  }
#pragma omp parallel
#pragma omp single
  {
#pragma omp task depend(depobj : reading)
    Use(cells[0]);  // RACE
#pragma omp task depend(depobj : writing)
    ++cells[0];  // RACE
  }
}

omp_event_handle_t published;

[[gnu::noinline]] void AwaitEvent(Turn* turn) {
  omp_event_handle_t event;
#pragma omp task detach(event)
  {
    __atomic_store_n(&published, event, __ATOMIC_RELAXED);
    turn->Pass();
  }
#pragma omp taskwait
}

SCENARIO(event_outside_any_region, "race") {
  Turn turn;
  RunThreads(
      [&] {
        AwaitEvent(&turn);
        turn.Await(2);
        Use(cells[0]);  // RACE
      },
      [&] {
        turn.Await(1);
        if (!racy) cells[0] = 1;
        omp_fulfill_event(__atomic_load_n(&published, __ATOMIC_RELAXED));
        if (racy) cells[0] = 1;  // RACE
        turn.Pass();
      });
}

OMP_SCENARIO(cancellation, "race") {
  REQUIRE(omp_get_cancellation());
  int finished = 0;
#pragma omp parallel
  {
#pragma omp for schedule(guided)
    for (int i = 0; i < kCount; ++i) {
      cells[i] = 1;
#pragma omp cancel for if (i == 3)
    }
#pragma omp single
#pragma omp taskgroup
    for (int i = 0; i < 50; ++i) {
#pragma omp task depend(inout : finished)
      {
        finished += cells[0];
#pragma omp cancel taskgroup
      }
    }
    cells[racy ? 0 : omp_get_thread_num()] = finished;  // RACE
#pragma omp cancel parallel if (omp_get_thread_num() == 1)
#pragma omp barrier
    cells[0] = 0;
  }
  REQUIRE(finished == 1 && cells[1] == 1);
}

// RACY-REPORT: GOMP_target_ext
SCENARIO(offloading, "unchecked") {
  int value = 1;
  if (racy) {
#pragma omp target map(tofrom : value)
    ++value;
  }
  REQUIRE(value == 1 + racy);
}

}  // namespace
