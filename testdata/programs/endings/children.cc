// Children are checked too, however they were started and whatever their parent makes of them.

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "testdata/programs/endings/pending_race.h"

namespace {

char* const kNoVariables[] = {nullptr};

// This program again, to run the scenario `child`.
struct Self {
  Self() { REQUIRE(readlink("/proc/self/exe", path, sizeof path - 1) > 0); }

  // A shell command that ignores the child's status.
  const char* Command(const char* before) {
    snprintf(command, sizeof command, "%s '%s' child %s 2>/dev/null; true", before, path, twin);
    return command;
  }

  char path[4096] = {};
  char command[8192] = {};
  char name[6] = "child";
  char* twin = const_cast<char*>(racy ? "racy" : "clean");
  char* arguments[4] = {path, name, twin, nullptr};
};

void Reap() { REQUIRE(wait(nullptr) > 0); }

}  // namespace

// RACY-REPORT: contested
SCENARIO(child, "race") { LeaveRacePending(); }

// RACY-REPORT: contested
SCENARIO(forked, "race") { fork() == 0 ? LeaveRacePending() : Reap(); }

// RACY-REPORT: contested
SCENARIO(forked_without_handlers, "race") { _Fork() == 0 ? LeaveRacePending() : Reap(); }

// RACY-REPORT: contested
SCENARIO(daemon, "race") {
  REQUIRE(daemon(0, 0) == 0);
  usleep(100000);
  LeaveRacePending();
}

// RACY-REPORT: contested
SCENARIO(before_daemon, "race") {
  LeaveRacePending();
  REQUIRE(daemon(0, 0) == 0);
}

// RACY-REPORT: contested
SCENARIO(forked_twice, "race") {
  if (fork() != 0) return Reap();
  setsid();
  if (fork() != 0) _exit(0);
  usleep(100000);
  LeaveRacePending();
}

// RACY-REPORT: contested
SCENARIO(vfork_with_no_environment, "race") {
  Self self;
  // NOLINTNEXTLINE(bugprone-unsafe-functions)
  if (vfork() == 0) _exit(execve(self.path, self.arguments, kNoVariables));
  Reap();
}

// RACY-REPORT: contested
SCENARIO(after_a_vfork, "race") {
  // NOLINTNEXTLINE(bugprone-unsafe-functions)
  if (vfork() == 0) _exit(execl("/", "root", nullptr));
  Reap();
  LeaveRacePending();
}

// RACY-REPORT: contested
SCENARIO(execle_with_no_environment, "race") {
  const Self self;
  fork() == 0 ? _exit(execle(self.path, self.path, "child", self.twin, nullptr, kNoVariables))
              : Reap();
}

// RACY-REPORT: contested
SCENARIO(spawned_with_no_environment, "race") {
  Self self;
  pid_t child = 0;
  REQUIRE(posix_spawn(&child, self.path, nullptr, nullptr, self.arguments, nullptr) == 0);
  Reap();
}

// RACY-REPORT: contested
SCENARIO(system_after_clearenv, "race") {
  clearenv();
  REQUIRE(system(Self().Command("")) == 0);
}

// RACY-REPORT: contested
SCENARIO(popen_after_clearenv, "race") {
  clearenv();
  REQUIRE(pclose(popen(Self().Command(""), "r")) == 0);
}

// RACY-REPORT: contested
SCENARIO(under_env_i, "race") { REQUIRE(system(Self().Command("env -i")) == 0); }

// CLEAN-REPORT: :/own
// CLEAN-NOT: cannot be preloaded
SCENARIO(own_library_path, "none") {
  REQUIRE(system("LD_LIBRARY_PATH=/own printenv LD_LIBRARY_PATH") == 0);
}

// RACY-REPORT: no verdict
SCENARIO(child_killed_from_outside, "unchecked") {
  int ends[2];
  char byte = 0;
  REQUIRE(pipe(ends) == 0);
  const pid_t child = fork();
  if (child == 0) {
    contested[0] = 1;
    Use(write(ends[1], &byte, 1));
    for (;;) pause();
  }
  Use(read(ends[0], &byte, 1));
  kill(child, racy ? SIGKILL : SIGTERM);
  Reap();
}

// RACY-REPORT: contested
// CLEAN-STATUS: 9
SCENARIO(interrupted_from_outside, "race") {
  LeaveRacePending();
  signal(SIGINT, [](int) { _exit(9); });
  kill(getppid(), SIGINT);
  for (;;) pause();
}

// RACY-REPORT: contested
// CLEAN-STATUS: 143
SCENARIO(terminated_from_outside, "race") {
  LeaveRacePending();
  kill(getppid(), SIGTERM);
  for (;;) pause();
}
