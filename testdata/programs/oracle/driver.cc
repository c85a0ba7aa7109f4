// Runs each plan of standard input in a process of its own, and prints where its objects were.
//
// This half of the interpreter is not instrumented, so the order that it forces makes no edge.

#include <linux/futex.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "testdata/programs/oracle/steps.h"

extern "C" void __racegate_test(const char* suite, const char* name);

namespace {

constexpr int kMostThreads = 64;
constexpr int kMostObjects = 1024;

// Objects 0 and 1. They are 16 MiB apart, so that they compete for the entries of the filter. The
// first shares a line with the flags.
struct alignas(4096) Statics {
  SyncObjects sync;
  char first[16 << 20];
  char second[1 << 20];
} statics;

std::vector<Step> plan;
std::atomic<int> finished;
pthread_t threads[kMostThreads];
int numbers[kMostThreads];
char* objects[kMostObjects] = {statics.first, statics.second};
size_t usable_sizes[kMostObjects];

// Each thread sleeps on a bit of its own.
unsigned BitOf(int thread) { return 1U << thread % 32; }

void Await(int steps, int thread) {
  for (int seen = 0; (seen = finished) < steps;)
    syscall(SYS_futex, &finished, FUTEX_WAIT_BITSET_PRIVATE, seen, nullptr, nullptr, BitOf(thread));
}

void Finish() {
  const int count = ++finished;
  unsigned ready = count == static_cast<int>(plan.size()) ? BitOf(0) : 0;
  for (size_t i = count; i < plan.size() && plan[i].after == count; ++i)
    ready |= BitOf(plan[i].thread);
  if (ready != 0)
    syscall(SYS_futex, &finished, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, nullptr, nullptr, ready);
}

void* RunThread(void* number);

void Do(const Step& step) {
  switch (step.op) {
    case Op::kAllocate:
      objects[step.target] = Allocate(step.shape.size);
      usable_sizes[step.target] = malloc_usable_size(objects[step.target]);
      break;
    case Op::kFree:
      Free(objects[step.target]);
      break;
    case Op::kCreate:
      numbers[step.target] = step.target;
      if (pthread_create(&threads[step.target], nullptr, RunThread, &numbers[step.target]) != 0)
        std::abort();
      break;
    case Op::kJoin:
      pthread_join(threads[step.target], nullptr);
      break;
    case Op::kExit:
      break;
    case Op::kSignal:
      syscall(SYS_tgkill, getpid(), gettid(), SIGUSR1);
      break;
    default:
      step.op <= Op::kFill ? Touch(step, objects[step.target]) : Synchronize(step, statics.sync);
  }
}

// A thread with no kExit is still blocked when the process ends.
void* RunThread(void* number) {
  const int thread = *static_cast<int*>(number);
  for (const Step& step : plan) {
    if (step.thread != thread) continue;
    Await(step.after, thread);
    Do(step);
    Finish();
    if (step.op == Op::kExit) return nullptr;
  }
  Await(thread == 0 ? static_cast<int>(plan.size()) : INT_MAX, thread);
  return nullptr;
}

[[noreturn]] void RunPlan(const std::string& name) {
  __racegate_test("Plan", name.c_str());
  RunThread(&numbers[0]);
  for (int i = 0; i < kMostObjects && objects[i] != nullptr; ++i)
    std::printf("object %s %p %zu\n", name.c_str(), objects[i], usable_sizes[i]);
  std::fflush(stdout);
  _exit(0);
}

}  // namespace

int main() {
  // A block that one thread frees is then the next that any thread gets.
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  std::signal(SIGUSR1, [](int) {});
  std::ios::sync_with_stdio(false);
  std::string name;
  for (size_t steps = 0; std::cin >> name >> steps;) {
    plan.resize(steps);
    for (Step& step : plan) {
      int op = 0;
      Shape& shape = step.shape;
      std::cin >> step.after >> step.thread >> op >> step.target >> step.mode >> step.copy >>
          shape.offset >> shape.size >> shape.count >> shape.rows >> shape.a >> shape.b;
      step.op = static_cast<Op>(op);
    }
    const pid_t child = fork();
    if (child == 0) RunPlan(name);
    if (int status = 0; waitpid(child, &status, 0) != child || status != 0) {
      std::fprintf(stderr, "plan %s ended with wait status %d\n", name.c_str(), status);
      return 1;
    }
  }
}
