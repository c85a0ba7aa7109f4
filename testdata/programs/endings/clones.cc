// Children of clone, and of system calls that are made by number.

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "testdata/programs/sync/handover.h"

namespace {

constexpr int kStatus = 5;

alignas(64) char child_stack[1 << 18];
long ticks;

int Clone(int (*routine)(void*), int flags) {
  return clone(routine, child_stack + sizeof child_stack, flags | SIGCHLD, nullptr);
}

void AwaitStatus(long child) {
  int status = 0;
  REQUIRE(child > 0 && waitpid(static_cast<pid_t>(child), &status, 0) == child);
  REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == kStatus);
}

int Tick(void* /*unused*/) {
  __atomic_fetch_add(&ticks, 1, __ATOMIC_SEQ_CST);
  return kStatus;
}

// The other thread is inside the runtime most of the time.
template <typename StartChild>
void BesideBusyThread(StartChild start_child) {
  bool stop = false;
  RunThreads(
      [&] {
        if (racy) Produce();
        while (!__atomic_load_n(&stop, __ATOMIC_RELAXED)) Tick(nullptr);
      },
      [&] {
        for (int i = 0; i < 20; ++i) AwaitStatus(start_child());
        Consume();
        __atomic_store_n(&stop, true, __ATOMIC_RELAXED);
      });
}

// RACY-REPORT: Produce
SCENARIO(clone_beside_busy_thread, "race") {
  BesideBusyThread([] { return Clone(Tick, 0); });
}

// RACY-REPORT: Produce
SCENARIO(raw_clone_beside_busy_thread, "race") {
  BesideBusyThread([] {
    const long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) syscall(SYS_exit_group, Tick(nullptr));
    return child;
  });
}

// RACY-REPORT: Produce
SCENARIO(race_in_cloned_child, "race") {
  AwaitStatus(Clone([](void*) { return racy ? InTurn(Produce, Consume) : Produce(), kStatus; }, 0));
}

// A child that shares memory may run only while its parent waits.
// RACY-REPORT: CLONE_VM
SCENARIO(clone_that_shares_memory, "unchecked") {
  AwaitStatus(Clone(
      [](void*) {
        _exit(Tick(nullptr));
        return 0;
      },
      racy ? CLONE_VM : CLONE_VM | CLONE_VFORK));
  REQUIRE(__atomic_load_n(&ticks, __ATOMIC_RELAXED) == 1);
}

}  // namespace
