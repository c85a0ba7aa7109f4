// Calls that glibc's versions name differently, or have in several versions.

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wchar.h>

#include <thread>

#include "testdata/platforms/touches.h"

// NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion)
SCENARIO(renamed_calls, "race") {
  int number = 0;
  auto* file_status = reinterpret_cast<struct stat*>(bytes);
  TOUCHES(2, strtol(Opaque(bytes), nullptr, 0));                       // RACE
  TOUCHES(2, strtoumax(Opaque(bytes), nullptr, 0));                    // RACE
  TOUCHES(2, atoi(Opaque(bytes)));                                     // RACE
  TOUCHES(3, wcstol(Opaque(letters), nullptr, 0));                     // RACE
  TOUCHES(6, sscanf(Opaque(bytes), "%d", &number));                    // RACE
  TOUCHES(3, sscanf("7", "%d", reinterpret_cast<int*>(bytes)));        // RACE
  TOUCHES(sizeof *file_status - 1, stat("/", file_status));            // RACE
  TOUCHES(sizeof *file_status - 1, fstat(1, file_status));             // RACE
  TOUCHES(sizeof *file_status - 1, fstatat(-1, "/", file_status, 0));  // RACE
}
// NOLINTEND(bugprone-unchecked-string-to-number-conversion)

// glibc has a second set of these, for programs from before 2.3.2.
SCENARIO(condition_with_the_monotonic_clock, "none") {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_t condition;
  REQUIRE(pthread_cond_init(&condition, &attributes) == 0);
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  bool is_ready = false;
  pthread_mutex_lock(&mutex);
  std::thread other([&] {
    pthread_mutex_lock(&mutex);
    is_ready = true;
    pthread_cond_signal(&condition);
    pthread_mutex_unlock(&mutex);
  });
  const timespec until = InAMinute(CLOCK_MONOTONIC);
  while (!is_ready) REQUIRE(pthread_cond_timedwait(&condition, &mutex, &until) == 0);
  pthread_mutex_unlock(&mutex);
  other.join();
}

SCENARIO(signal_to_an_ended_thread, "none") {
  pthread_t thread;
  pthread_create(&thread, nullptr, [](void* unused) { return unused; }, nullptr);
#if __GLIBC_PREREQ(2, 34)
  for (int i = 0; i < 20; ++i, usleep(1000)) REQUIRE(pthread_kill(thread, 0) == 0);
#else
  while (pthread_kill(thread, 0) != ESRCH) usleep(1000);
#endif
  pthread_join(thread, nullptr);
}
