#include "analyzer/runtime/process/outside.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>

#include "analyzer/base/system_call.h"
#include "analyzer/runtime/modules/glibc.h"

namespace racegate::runtime {

namespace {

constinit size_t emulator_threads = 0;
constinit std::atomic<bool> has_timer_or_parent{false};

// 0 if /proc cannot be read.
size_t CountThreads(std::span<const pid_t> left_out) {
  const long folder =
      base::SystemCall(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC);
  alignas(dirent64) char entries[2048];
  size_t count = 0;
  for (long size = 0;
       (size = base::SystemCall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
    for (long offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries + offset);
      offset += entry->d_reclen;
      const long thread = std::strtol(entry->d_name, nullptr, 10);
      count += thread != 0 && std::ranges::count(left_out, thread) == 0 ? 1 : 0;
    }
  }
  base::SystemCall(SYS_close, folder);
  return count;
}

// As ps shows it, or 'X' for a thread that is gone.
char StateOf(long thread) {
  char path[48];
  std::snprintf(path, sizeof path, "/proc/self/task/%ld/stat", thread);
  // The state follows the thread's id, and its name of at most 15 bytes.
  char stat[48] = {};
  const long file = base::SystemCall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  base::SystemCall(SYS_read, file, stat, sizeof stat - 1);
  base::SystemCall(SYS_close, file);
  if (const char* name_end = std::strrchr(stat, ')')) return name_end[2];
  return base::SystemCall(SYS_tgkill, base::SystemCall(SYS_getpid), thread, 0) == 0 ? 'R' : 'X';
}

}  // namespace

void InitOutside() {
  if (IsSingleThreaded()) emulator_threads = std::max<size_t>(CountThreads({}), 1) - 1;
}

void NoteParent() { has_timer_or_parent = true; }
void NoteTimer() { has_timer_or_parent = true; }

bool IsAsleep(pid_t thread) {
  const char state = StateOf(thread);
  return state == 'S' || state == 'Z' || state == 'X';
}

bool HasUnknownThreads(size_t known, std::span<const pid_t> ended) {
  // The main thread stays listed for good.
  const long main = base::SystemCall(SYS_getpid);
  if (std::ranges::count(ended, main) == 0 && StateOf(main) == 'Z') ++known;
  return CountThreads(ended) > known + emulator_threads;
}

bool HasTimerOrKin() {
  itimerval timer{};
  base::SystemCall(SYS_getitimer, ITIMER_REAL, &timer);
  siginfo_t child{};
  return has_timer_or_parent || timerisset(&timer.it_value) ||
         base::SystemCall(SYS_waitid, P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT, nullptr) == 0;
}

}  // namespace racegate::runtime
