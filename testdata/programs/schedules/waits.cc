// Each kind of wait under the scheduler: it ends when it should, and no later.

#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <future>
#include <latch>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "testdata/harness/scenario.h"

using std::chrono::hours;
using std::chrono::milliseconds;
using std::chrono::steady_clock;

SCENARIO(locks, "none") {
  static std::mutex mutex;
  static std::shared_mutex table;
  static pthread_spinlock_t spin;
  static std::once_flag once;
  static int counts[4];
  pthread_spin_init(&spin, 0);
  const auto work = [] {
    std::call_once(once, [] { std::this_thread::yield(), ++counts[0]; });
    static const int kFirst = (std::this_thread::yield(), counts[0]);
    {
      const std::lock_guard lock(mutex);
      counts[1] += kFirst;
    }
    std::unique_lock{table}.unlock();
    std::shared_lock{table}.unlock();
    pthread_spin_lock(&spin);
    ++counts[2];
    pthread_spin_unlock(&spin);
    flockfile(stdout);
    std::this_thread::yield();
    ++counts[3];
    funlockfile(stdout);
  };
  RunThreads(work, work, work);
  REQUIRE(counts[0] == 1 && counts[1] == 3 && counts[2] == 3 && counts[3] == 3);
}

SCENARIO(barriers_and_futures, "none") {
  static pthread_barrier_t posix;
  static std::barrier standard(3);
  static std::latch done(3);
  static std::atomic<int> serial;
  static int stages[3];
  pthread_barrier_init(&posix, nullptr, 3);
  const auto work = [](int me) {
    for (int round = 1; round <= 2; ++round) {
      stages[me] = round;
      serial += pthread_barrier_wait(&posix) != 0 ? 1 : 0;
      REQUIRE(stages[(me + 1) % 3] == round);
      standard.arrive_and_wait();
    }
    done.arrive_and_wait();
    return me;
  };
  std::future<int> first = std::async(std::launch::async, work, 1);
  std::future<int> second = std::async(std::launch::async, work, 2);
  REQUIRE(work(0) + first.get() + second.get() == 3 && serial == 2);
  pthread_barrier_destroy(&posix);
}

// The harness gives up after a minute.
SCENARIO(sleeps_and_deadlines_take_no_time, "none") {
  static std::mutex mutex;
  static std::condition_variable never;
  static std::timed_mutex held;
  const steady_clock::time_point start = steady_clock::now();
  const std::lock_guard holder(held);
  RunThreads([] { std::this_thread::sleep_for(hours(1)), poll(nullptr, 0, 3'600'000); },
             [] {
               std::unique_lock lock(mutex);
               REQUIRE(never.wait_for(lock, hours(2)) == std::cv_status::timeout);
             },
             [] { REQUIRE(!held.try_lock_for(hours(3))); });
  const steady_clock::duration elapsed = steady_clock::now() - start;
  REQUIRE(elapsed >= hours(3) && elapsed < hours(4));
}

SCENARIO(deadline_waits_for_threads_that_can_run, "none") {
  std::future<int> sum = std::async(std::launch::async, [] {
    static std::atomic<int> steps;
    for (int i = 0; i < 1000; ++i) ++steps, std::this_thread::yield();
    std::this_thread::sleep_for(milliseconds(10));
    return steps.load();
  });
  REQUIRE(sum.wait_for(milliseconds(50)) == std::future_status::ready && sum.get() == 1000);
}

SCENARIO(deadline_comes_beside_a_spinning_thread, "none") {
  static std::atomic<bool> stop;
  RunThreads(
      [] {
        while (!stop) std::this_thread::yield();
      },
      [] {
        const steady_clock::time_point end = steady_clock::now() + milliseconds(20);
        while (steady_clock::now() < end) {
        }
        std::this_thread::sleep_for(milliseconds(200));
        stop = true;
      });
}

// As an event loop waits for its timers.
SCENARIO(short_waits_in_the_kernel_take_time, "none") {
  RunThreads([] {
    // By the end of this, the watchdog looks only seldom.
    for (std::atomic<int> steps = 0; ++steps < 100'000;) {
    }
    const int poller = epoll_create1(0);
    epoll_event event;
    const auto deadline = steady_clock::now() + milliseconds(50);
    for (int polls = 0; steady_clock::now() < deadline; ++polls) {
      REQUIRE(polls < 1000);
      epoll_wait(poller, &event, 1, 1);
      std::this_thread::yield();
    }
  });
}

SCENARIO(raw_futex, "none") {
  static std::atomic<int> word;
  static int data;
  RunThreads(
      [] {
        while (word.load() == 0) syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, nullptr);
        REQUIRE(data == 1);
        REQUIRE(syscall(SYS_futex, &word, FUTEX_WAIT, 0, nullptr) == -1 && errno == EAGAIN);
        const timespec hour{.tv_sec = 3600, .tv_nsec = 0};
        REQUIRE(syscall(SYS_futex, &word, FUTEX_WAIT, 1, &hour) == -1 && errno == ETIMEDOUT);
      },
      [] {
        data = 1;
        word = 1;
        syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
      });
}

SCENARIO(pipes, "none") {
  static int there[2], back[2], message;
  REQUIRE(pipe(there) == 0 && pipe(back) == 0);
  RunThreads(
      [] {
        pollfd readable{there[0], POLLIN, 0};
        char byte = 0;
        REQUIRE(poll(&readable, 1, -1) == 1 && read(there[0], &byte, 1) == 1);
        ++message;
        REQUIRE(write(back[1], &byte, 1) == 1);
      },
      [] {
        char byte = 0;
        ++message;
        REQUIRE(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1 && message == 2);
      });
}

__attribute__((noinline, no_sanitize("thread"))) void AwaitUnseen(const volatile int& flag) {
  while (flag == 0) {
  }
}

__attribute__((noinline, no_sanitize("thread"))) void SetUnseen(volatile int& flag) { flag = 1; }

SCENARIO(spin_in_unseen_code, "none") {
  static int flags[2];
  RunThreads([] { AwaitUnseen(flags[0]), SetUnseen(flags[1]); },
             [] { SetUnseen(flags[0]), AwaitUnseen(flags[1]); });
}

SCENARIO(signal_ends_a_wait, "none") {
  static sem_t posted;
  sem_init(&posted, 0, 0);
  std::signal(SIGUSR1, [](int) { sem_post(&posted); });
  std::signal(SIGALRM, [](int) { sem_post(&posted); });
  const auto take = [] {
    while (sem_wait(&posted) != 0) REQUIRE(errno == EINTR);
  };
  std::thread waiter(take);
  pthread_kill(waiter.native_handle(), SIGUSR1);
  waiter.join();
  ualarm(5000, 0);
  take();
}

SCENARIO(cancellation, "none") {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  const auto wait = [](void*) -> void* {
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push([](void*) { pthread_mutex_unlock(&mutex); }, nullptr);
    for (;;) pthread_cond_wait(&never, &mutex);
    pthread_cleanup_pop(0);
  };
  pthread_t thread;
  void* result = nullptr;
  pthread_create(&thread, nullptr, wait, nullptr);
  pthread_cancel(thread);
  REQUIRE(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
  REQUIRE(pthread_mutex_trylock(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);
}

SCENARIO(child_process, "none") {
  RunThreads([] {}, [] {});
  const pid_t child = fork();
  if (child == 0) _exit(usleep(1000) + 7);
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
}

// The program's clock is an hour ahead of the kernel's, which has this wait.
SCENARIO(deadline_on_a_shared_semaphore, "none") {
  static sem_t never;
  sem_init(&never, /*pshared=*/1, 0);
  std::this_thread::sleep_for(hours(1));
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  REQUIRE(sem_timedwait(&never, &now) == -1 && errno == ETIMEDOUT);
}

SCENARIO(main_ends_first, "none") {
  std::thread([] { std::this_thread::sleep_for(hours(1)); }).detach();
  pthread_exit(nullptr);
}
