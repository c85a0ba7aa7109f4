// However a process ends, what it did is checked, and its status and output stay its own.

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

#include "testdata/programs/endings/pending_race.h"

namespace {

void Crash() { *Opaque<volatile int>(nullptr) = 1; }

void Say(const char* text) { Use(write(STDOUT_FILENO, text, strlen(text))); }

int Overflow(int depth) {
  char frame[1024];
  *Opaque(frame) = 1;
  return depth < 0 ? 0 : Overflow(depth + 1) + *Opaque(frame);
}

void Handle(int signal, void (*handler)(int), int flags = 0) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = flags;
  REQUIRE(sigaction(signal, &action, nullptr) == 0);
}

}  // namespace

// RACY-REPORT: contested
SCENARIO(main_returns, "race") { LeaveRacePending(); }

// RACY-REPORT: contested
SCENARIO(thread_spins, "race") {
  static Turn turn;
  const auto spin = [](void*) -> void* {
    contested[0] = 1;
    turn.Pass();
    for (volatile int rounds = 0;;) rounds = ~rounds;
  };
  pthread_t thread;
  pthread_create(&thread, nullptr, spin, nullptr);
  turn.Await(1);
  contested[racy ? 0 : 1] = 2;
}

// RACY-REPORT: contested
// CLEAN-STATUS: 3
SCENARIO(exit_on_another_thread, "race") {
  LeaveRacePending();
  RunThreads([] { exit(3); });
}

// RACY-REPORT: contested
SCENARIO(main_thread_exits_first, "race") {
  const auto run = [](void*) -> void* {
    usleep(20000);
    contested[0] = 1;
    return nullptr;
  };
  pthread_t thread;
  pthread_create(&thread, nullptr, run, nullptr);
  contested[racy ? 0 : 1] = 2;
  pthread_exit(nullptr);
}

// RACY-REPORT: contested
SCENARIO(in_an_exit_handler, "race") { atexit(LeaveRacePending); }

// RACY-REPORT: contested
// CLEAN-STATUS: 4
SCENARIO(underscore_exit, "race") {
  LeaveRacePending();
  _exit(4);
}

// RACY-REPORT: contested
// CLEAN-STATUS: 5
SCENARIO(in_a_quick_exit_handler, "race") {
  at_quick_exit(LeaveRacePending);
  quick_exit(5);
}

// RACY-REPORT: contested
// CLEAN-STATUS: 134
SCENARIO(abort, "race") {
  LeaveRacePending();
  abort();
}

// RACY-REPORT: contested
// CLEAN-STATUS: 134
SCENARIO(uncaught_exception, "race") {
  LeaveRacePending();
  throw 1;
}

// RACY-REPORT: contested
// CLEAN-STATUS: 139
SCENARIO(null_pointer, "race") {
  LeaveRacePending();
  Crash();
}

// RACY-REPORT: contested
// CLEAN-STATUS: 139
SCENARIO(fault_in_an_atomic, "race") {
  LeaveRacePending();
  __atomic_store_n(Opaque<int>(nullptr) + 4, 1, __ATOMIC_SEQ_CST);
}

// RACY-REPORT: contested
// CLEAN-STATUS: 139
SCENARIO(stack_overflow, "race") {
  LeaveRacePending();
  Use(Overflow(0));
}

// RACY-REPORT: contested
// CLEAN-STATUS: 139
SCENARIO(stack_overflow_on_a_thread, "race") {
  LeaveRacePending();
  RunThreads([] { Use(Overflow(0)); });
}

// RACY-REPORT: contested
// CLEAN-STATUS: 143
SCENARIO(raises_sigterm, "race") {
  LeaveRacePending();
  raise(SIGTERM);
}

// RACY-REPORT: contested
// CLEAN-STATUS: 137
SCENARIO(kills_itself, "race") {
  LeaveRacePending();
  kill(getpid(), SIGKILL);
}

// RACY-REPORT: contested
// CLEAN-STATUS: 141
SCENARIO(broken_pipe, "race") {
  LeaveRacePending();
  int ends[2];
  REQUIRE(pipe(ends) == 0 && signal(SIGPIPE, SIG_DFL) != SIG_ERR);
  close(ends[0]);
  Use(write(ends[1], "x", 1));
}

// RACY-REPORT: contested
// CLEAN-STATUS: 142
SCENARIO(alarm, "race") {
  LeaveRacePending();
  const itimerval soon{{0, 0}, {0, 1000}};
  setitimer(ITIMER_REAL, &soon, nullptr);
  for (;;) pause();
}

// RACY-REPORT: contested
// CLEAN-STATUS: 6
// CLEAN-REPORT: own handler
// RACY-REPORT: own handler
SCENARIO(handler_exits, "race") {
  LeaveRacePending();
  Handle(SIGSEGV, [](int) { Say("own handler\n"), _exit(6); });
  Crash();
}

// RACY-REPORT: contested
// CLEAN-STATUS: 139
// CLEAN-REPORT: own handler
// RACY-REPORT: own handler
SCENARIO(handler_runs_once, "race") {
  LeaveRacePending();
  Handle(SIGSEGV, [](int) { Say("own handler\n"); }, SA_RESETHAND);
  Crash();
}

// RACY-REPORT: contested
// CLEAN-STATUS: 143
// CLEAN-REPORT: own handler
// RACY-REPORT: own handler
SCENARIO(handler_raises_again, "race") {
  LeaveRacePending();
  signal(SIGTERM, [](int number) { Say("own handler\n"), signal(number, SIG_DFL), raise(number); });
  raise(SIGTERM);
}

// RACY-REPORT: contested
// CLEAN-STATUS: 134
// CLEAN-REPORT: own handler
// RACY-REPORT: own handler
SCENARIO(handler_of_abort_returns, "race") {
  LeaveRacePending();
  Handle(SIGABRT, [](int) { Say("own handler\n"); });
  abort();
}

// RACY-REPORT: contested
// CLEAN-STATUS: 7
// CLEAN-REPORT: own handler
// RACY-REPORT: own handler
SCENARIO(handler_on_its_own_stack, "race") {
  LeaveRacePending();
  static char stack[256 << 10];
  const stack_t alternate{.ss_sp = stack, .ss_flags = 0, .ss_size = sizeof stack};
  sigaltstack(&alternate, nullptr);
  Handle(SIGSEGV, [](int) { Say("own handler\n"), _exit(7); }, SA_ONSTACK);
  Use(Overflow(0));
}

// RACY-REPORT: contested
SCENARIO(handler_jumps_out, "race") {
  static sigjmp_buf landing;
  Handle(SIGSEGV, [](int) { siglongjmp(landing, 1); });
  for (volatile int round = 0; round < 20; round = round + 1) {
    if (sigsetjmp(landing, 1) == 0) Crash();
  }
  LeaveRacePending();
}

// RACY-REPORT: contested
SCENARIO(in_a_handler, "race") {
  Handle(SIGUSR1, [](int) { contested[racy ? 0 : 1] = 2; });
  RunThreads([] { contested[0] = 1; }, [] { raise(SIGUSR1); });
}

SCENARIO(dispositions_are_its_own, "none") {
  struct sigaction seen{};
  sigaction(SIGSEGV, nullptr, &seen);
  REQUIRE(seen.sa_handler == SIG_DFL);
  Handle(SIGUSR1, _exit, SA_RESTART);
  sigaction(SIGUSR1, nullptr, &seen);
  REQUIRE(seen.sa_handler == _exit && (seen.sa_flags & (SA_SIGINFO | SA_RESTART)) == SA_RESTART);
  REQUIRE(signal(SIGUSR1, SIG_IGN) == _exit && raise(SIGUSR1) == 0);
}

// RACY-REPORT: contested
SCENARIO(closed_descriptors, "race") {
  closefrom(0);
  clearenv();
  LeaveRacePending();
}

// RACY-REPORT: contested
// CLEAN-STATUS: 8
SCENARIO(exec, "race") {
  LeaveRacePending();
  execlp("sh", "sh", "-c", "exit 8", nullptr);
}

// RACY-REPORT: contested
SCENARIO(after_a_failed_exec, "race") {
  REQUIRE(execl("/", "root", nullptr) == -1 && errno == EACCES);
  LeaveRacePending();
}

// RACY-REPORT: contested
// CLEAN-STATUS: 67
// RUN-FLAGS: --timeout 2
// CLEAN-REPORT: Scenario_hangs_until_the_timeout
SCENARIO(hangs_until_the_timeout, "race") {
  LeaveRacePending();
  for (;;) pause();
}
