// Lost wake-ups in an ordinary run, and waits that only look as final.

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <ctime>
#include <mutex>
#include <thread>

#include "testdata/harness/scenario.h"

// Long enough for a standstill to be reported, were this one.
constexpr useconds_t kLongWait = 1'200'000;

// RACY-REPORT: deadlock: no thread can run again
// RACY-REPORT: waits to join
SCENARIO(notification_before_the_wait, "deadlock") {
  static std::mutex mutex;
  static std::condition_variable wake;
  static bool ready;
  ready = true;
  wake.notify_all();
  RunThreads([&] {
    std::unique_lock lock(mutex);
    if (racy || !ready) wake.wait(lock);  // RACE
  });
}

// RACY-REPORT: waits on the semaphore
// RACY-REPORT: waits at the barrier
// RACY-REPORT: waits on the futex
SCENARIO(no_thread_can_wake_to_look, "deadlock") {
  static sem_t work;
  static pthread_barrier_t barrier;
  static std::atomic<int> word;
  sem_init(&work, 0, racy ? 0 : 1);
  pthread_barrier_init(&barrier, nullptr, 2);
  std::thread worker([] {
    sem_wait(&work);  // RACE
    pthread_barrier_wait(&barrier);
  });
  std::thread reporter([] {
    pthread_barrier_wait(&barrier);  // RACE
    word = 1;
    syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
  });
  while (word == 0) syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, nullptr);  // RACE
  worker.join();
  reporter.join();
}

SCENARIO(last_other_thread_ends, "deadlock") {
  static sem_t done;
  sem_init(&done, 0, 0);
  std::thread([racy = racy] {
    usleep(20'000);
    if (!racy) sem_post(&done);
  }).detach();
  sem_wait(&done);  // RACE
}

SCENARIO(waker_sleeps, "none") {
  static sem_t done;
  sem_init(&done, 0, 0);
  RunThreads([] { sem_wait(&done); }, [] { usleep(kLongWait), sem_post(&done); });
}

SCENARIO(waker_is_a_signal_handler, "none") {
  static sem_t done;
  sem_init(&done, 0, 0);
  std::signal(SIGALRM, [](int) { sem_post(&done); });
  alarm(1);
  while (sem_wait(&done) != 0) REQUIRE(errno == EINTR);
}

SCENARIO(waker_is_a_timer_of_libc, "none") {
  static sem_t done;
  sem_init(&done, 0, 0);
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD;
  event.sigev_notify_function = [](sigval) { sem_post(&done); };
  timer_t timer;
  const itimerspec later{.it_interval = {}, .it_value = {.tv_sec = 1, .tv_nsec = 200'000'000}};
  REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  REQUIRE(timer_settime(timer, 0, &later, nullptr) == 0);
  sem_wait(&done);
}
