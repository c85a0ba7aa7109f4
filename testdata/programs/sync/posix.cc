// POSIX and C11 threads.

#include <errno.h>
#include <limits.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <threads.h>

#include "testdata/programs/sync/handover.h"

namespace {

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
const timespec kLater = InAMinute();
const timespec kSteadyLater = InAMinute(CLOCK_MONOTONIC);

void Lock() { pthread_mutex_lock(&mutex); }
void Unlock() { pthread_mutex_unlock(&mutex); }
void Unlock(int lock_result) { REQUIRE(lock_result == 0), Unlock(); }
void UnlockRw(int lock_result) { REQUIRE(lock_result == 0), pthread_rwlock_unlock(&rwlock); }

// `wait` is entered with the mutex held, before the other thread sends.
template <typename Wait>
void HandOverByCondition(Wait wait) {
  static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  bool ready = false;
  Turn turn;
  RunThreads(
      [&] {
        turn.Await(1);
        if (!racy) Produce();
        Lock(), ready = true, pthread_cond_signal(&condition), Unlock();
        if (racy) Produce();
      },
      [&] {
        Lock();
        turn.Pass();
        while (!*Opaque(&ready)) wait(&condition);
        Unlock();
        Consume();
      });
}

template <typename Wait>
void HandOverBySemaphore(Wait wait) {
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  HandOver([&] { sem_post(&semaphore); }, [&] { REQUIRE(wait(&semaphore) == 0); });
}

template <typename Join>
void HandOverByJoin(Join join) {
  pthread_t thread;
  pthread_create(&thread, nullptr, [](void*) -> void* { return Produce(), nullptr; }, nullptr);
  if (racy) Consume();
  while (join(thread) != 0) usleep(100);
  if (!racy) Consume();
}

}  // namespace

// RACY-REPORT: Produce
SCENARIO(mutex, "race") {
  HandOver([] { Lock(), Unlock(); }, [] { Unlock(pthread_mutex_lock(&mutex)); });
}

// RACY-REPORT: Produce
SCENARIO(mutex_try, "race") {
  HandOver([] { Lock(), Unlock(); }, [] { Unlock(pthread_mutex_trylock(&mutex)); });
}

// RACY-REPORT: Produce
SCENARIO(mutex_timed, "race") {
  HandOver([] { Lock(), Unlock(); }, [] { Unlock(pthread_mutex_timedlock(&mutex, &kLater)); });
}

// RACY-REPORT: Produce
SCENARIO(mutex_clock, "race") {
  HandOver([] { Lock(), Unlock(); },
           [] { Unlock(pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, &kSteadyLater)); });
}

// RACY-REPORT: Produce
SCENARIO(failed_try_lock, "race") {
  Turn turn;
  RunThreads([&] { Produce(), Lock(), Unlock(), Lock(), turn.Pass(), turn.Await(2), Unlock(); },
             [&] {
               turn.Await(1);
               REQUIRE(pthread_mutex_trylock(&mutex) == EBUSY);
               turn.Pass();
               if (!racy) Lock(), Unlock();
               Consume();
             });
}

// RACY-REPORT: Produce
SCENARIO(recursive_mutex, "race") {
  mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  HandOver([] { Lock(), Lock(), Unlock(), Unlock(); }, [] { Lock(), Unlock(); });
}

// RACY-REPORT: Produce
SCENARIO(robust_mutex_whose_holder_died, "race") {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&mutex, &attributes);
  InTurn([] { Lock(), Produce(); },
         [] {
           if (racy) Consume();
           REQUIRE(pthread_mutex_lock(&mutex) == EOWNERDEAD);
           pthread_mutex_consistent(&mutex);
           Consume(), Unlock();
         });
}

// RACY-REPORT: Produce
SCENARIO(rwlock, "race") {
  HandOver([] { UnlockRw(pthread_rwlock_wrlock(&rwlock)); },
           [] { UnlockRw(pthread_rwlock_rdlock(&rwlock)); });
}

// RACY-REPORT: Produce
SCENARIO(rwlock_try, "race") {
  HandOver([] { UnlockRw(pthread_rwlock_tryrdlock(&rwlock)); },
           [] { UnlockRw(pthread_rwlock_trywrlock(&rwlock)); });
}

// RACY-REPORT: Produce
SCENARIO(rwlock_timed, "race") {
  HandOver([] { UnlockRw(pthread_rwlock_timedwrlock(&rwlock, &kLater)); },
           [] { UnlockRw(pthread_rwlock_timedrdlock(&rwlock, &kLater)); });
}

// RACY-REPORT: Produce
SCENARIO(rwlock_clock, "race") {
  HandOver([] { UnlockRw(pthread_rwlock_clockrdlock(&rwlock, CLOCK_REALTIME, &kLater)); },
           [] { UnlockRw(pthread_rwlock_clockwrlock(&rwlock, CLOCK_REALTIME, &kLater)); });
}

// RACY-REPORT: Produce
SCENARIO(write_under_a_read_lock, "race") {
  InTurn(
      [] {
        racy ? pthread_rwlock_rdlock(&rwlock) : pthread_rwlock_wrlock(&rwlock);
        Produce(), UnlockRw(0);
      },
      [] { pthread_rwlock_rdlock(&rwlock), Consume(), UnlockRw(0); });
}

// RACY-REPORT: Produce
SCENARIO(spin_lock, "race") {
  pthread_spinlock_t lock;
  pthread_spin_init(&lock, 0);
  HandOver([&] { pthread_spin_lock(&lock), pthread_spin_unlock(&lock); },
           [&] { pthread_spin_trylock(&lock), pthread_spin_unlock(&lock); });
}

// RACY-REPORT: Produce
SCENARIO(condition, "race") {
  HandOverByCondition([](pthread_cond_t* on) { pthread_cond_wait(on, &mutex); });
}

// RACY-REPORT: Produce
SCENARIO(condition_timed, "race") {
  HandOverByCondition([](pthread_cond_t* on) { pthread_cond_timedwait(on, &mutex, &kLater); });
}

// RACY-REPORT: Produce
SCENARIO(condition_clock, "race") {
  HandOverByCondition([](pthread_cond_t* on) {
    pthread_cond_clockwait(on, &mutex, CLOCK_MONOTONIC, &kSteadyLater);
  });
}

SCENARIO(signalled_while_it_is_destroyed, "race") {
  static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  const auto notify = [] { pthread_cond_signal(&condition); };  // RACE
  InTurn([&] { racy ? (Lock(), Unlock(), notify()) : (Lock(), notify(), Unlock()); },
         [] { Lock(), Unlock(), pthread_cond_destroy(&condition); });  // RACE
}

// RACY-REPORT: Produce
SCENARIO(semaphore, "race") { HandOverBySemaphore(sem_wait); }

// RACY-REPORT: Produce
SCENARIO(semaphore_try, "race") { HandOverBySemaphore(sem_trywait); }

// RACY-REPORT: Produce
SCENARIO(semaphore_timed, "race") {
  HandOverBySemaphore([](sem_t* on) { return sem_timedwait(on, &kLater); });
}

// RACY-REPORT: Produce
SCENARIO(semaphore_clock, "race") {
  HandOverBySemaphore([](sem_t* on) { return sem_clockwait(on, CLOCK_REALTIME, &kLater); });
}

// RACY-REPORT: Produce
SCENARIO(join, "race") {
  HandOverByJoin([](pthread_t thread) { return pthread_join(thread, nullptr); });
}

// RACY-REPORT: Produce
SCENARIO(join_try, "race") {
  HandOverByJoin([](pthread_t thread) { return pthread_tryjoin_np(thread, nullptr); });
}

// RACY-REPORT: Produce
SCENARIO(join_timed, "race") {
  HandOverByJoin([](pthread_t thread) { return pthread_timedjoin_np(thread, nullptr, &kLater); });
}

SCENARIO(create_writes_the_handle, "race") {
  static pthread_t handle;
  const auto read_handle = [](void*) -> void* {
    Use(handle);  // RACE
    return nullptr;
  };
  InTurn(
      [&] {
        Lock();
        REQUIRE(pthread_create(&handle, nullptr, read_handle, nullptr) == 0);  // RACE
        Unlock();
      },
      [&] {
        if (!racy) Lock(), Unlock();
        read_handle(nullptr);
      });
  pthread_join(handle, nullptr);
}

SCENARIO(join_writes_the_result, "race") {
  static void* result;
  pthread_t handle;
  REQUIRE(pthread_create(&handle, nullptr, [](void* same) { return same; }, nullptr) == 0);
  InTurn(
      [&] {
        Lock();
        pthread_join(handle, &result);  // RACE
        Unlock();
      },
      [] {
        if (!racy) Lock(), Unlock();
        Use(result);  // RACE
      });
}

// RACY-REPORT: Produce
SCENARIO(barrier, "race") {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 2);
  const auto meet = [&] { pthread_barrier_wait(&barrier); };
  RunThreads([&] { meet(), Produce(), meet(); },
             [&] {
               meet();
               if (racy) Consume();
               meet(), Consume();
             });
}

// RACY-REPORT: Produce
SCENARIO(once, "race") {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  InTurn([] { racy ? Produce() : Use(pthread_once(&once, Produce)); },
         [] { pthread_once(&once, [] {}), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(key_destructor, "race") {
  static pthread_key_t key;
  pthread_key_create(&key, [](void*) { Produce(); });
  pthread_t thread;
  const auto run = [](void*) -> void* { return pthread_setspecific(key, &key), nullptr; };
  pthread_create(&thread, nullptr, run, nullptr);
  if (racy) Consume();
  pthread_join(thread, nullptr);
  Consume();
}

// RACY-REPORT: Produce
SCENARIO(last_round_of_key_destructors, "race") {
  static pthread_key_t keys[40];
  static int rounds;
  pthread_key_create(&keys[0], [](void*) {
    pthread_setspecific(keys[++rounds < PTHREAD_DESTRUCTOR_ITERATIONS ? 0 : 39], keys);
  });
  for (int i = 1; i < 40; ++i) pthread_key_create(&keys[i], [](void*) { Produce(); });
  pthread_t thread;
  const auto run = [](void*) -> void* { return pthread_setspecific(keys[0], keys), nullptr; };
  pthread_create(&thread, nullptr, run, nullptr);
  if (racy) Consume();
  pthread_join(thread, nullptr);
  REQUIRE(payload == 1);
}

// RACY-REPORT: Produce
SCENARIO(cancelled_wait, "race") {
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  static Turn turn;
  const auto run = [](void*) -> void* {
    Lock();
    turn.Pass();
    pthread_cleanup_push(([](void*) { Consume(), Unlock(); }), nullptr);
    for (;;) pthread_cond_wait(&never, &mutex);
    pthread_cleanup_pop(0);
  };
  pthread_t thread;
  pthread_create(&thread, nullptr, run, nullptr);
  turn.Await(1);
  Lock();
  if (!racy) Produce();
  Unlock();
  if (racy) Produce();
  pthread_cancel(thread);
  pthread_join(thread, nullptr);
}

// RACY-REPORT: Produce
SCENARIO(after_fork, "race") {
  InTurn(Produce);
  if (fork() != 0) return Use(wait(nullptr));
  HandOver([] { Lock(), Unlock(); }, [] { Lock(), Unlock(); });
}

// RACY-REPORT: named by prctl
// RACY-REPORT: Produce
SCENARIO(thread_name, "race") {
  HandOver([] { prctl(PR_SET_NAME, "named by prctl"), Lock(), Unlock(); },
           [] { Lock(), Unlock(); });
}

// RACY-REPORT: Produce
SCENARIO(timer_thread, "race") {
  static sem_t done;
  sem_init(&done, 0, 0);
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD;
  event.sigev_value.sival_ptr = &done;
  event.sigev_notify_function = [](sigval value) {
    Consume();
    int local = 0;
    sem_post(static_cast<sem_t*>(value.sival_ptr));
    *Opaque(&local) = 1;  // The next call's thread may be given this stack.
  };
  timer_t timer;
  REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  for (int round = 0; round < 5; ++round) {
    const itimerspec soon{{0, 0}, {0, 1000}};
    if (!racy) Produce();
    timer_settime(timer, 0, &soon, nullptr);
    if (racy) Produce();
    sem_wait(&done);
    usleep(2000);
  }
  timer_delete(timer);
}

// RACY-REPORT: Produce
SCENARIO(signal_handler, "race") {
  static Turn handled;
  signal(SIGUSR1, [](int) { Consume(), handled.Pass(); });
  const pthread_t main_thread = pthread_self();
  RunThreads([&] {
    if (!racy) Produce();
    pthread_kill(main_thread, SIGUSR1);
    if (racy) Produce();
    handled.Await(1);
  });
}

// RACY-REPORT: Produce
SCENARIO(signal_awaited, "race") {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
  HandOver([] { kill(getpid(), SIGUSR1); }, [&] { sigwaitinfo(&wanted, nullptr); });
}

// RACY-REPORT: Produce
SCENARIO(exit_handler, "race") {
  static Turn turn;
  const auto run = [](void*) -> void* {
    if (!racy) Produce();
    atexit(Consume);
    if (racy) Produce();
    turn.Pass();
    for (;;) pause();
  };
  pthread_t thread;
  pthread_create(&thread, nullptr, run, nullptr);
  turn.Await(1);
}

// RACY-REPORT: Produce
SCENARIO(c11_thread, "race") {
  thrd_t thread;
  REQUIRE(thrd_create(&thread, [](void*) { return Produce(), -7; }, nullptr) == thrd_success);
  if (racy) Consume();
  int result = 0;
  REQUIRE(thrd_join(thread, &result) == thrd_success && result == -7);
  Consume();
}

// RACY-REPORT: Produce
SCENARIO(c11_mutex, "race") {
  mtx_t lock;
  mtx_init(&lock, mtx_timed);
  HandOver([&] { mtx_lock(&lock), REQUIRE(mtx_trylock(&lock) == thrd_busy), mtx_unlock(&lock); },
           [&] { mtx_timedlock(&lock, &kLater), mtx_unlock(&lock); });
  mtx_destroy(&lock);
}

// RACY-REPORT: Produce
SCENARIO(c11_condition, "race") {
  mtx_t lock;
  cnd_t condition;
  mtx_init(&lock, mtx_plain);
  cnd_init(&condition);
  bool ready = false;
  Turn turn;
  RunThreads(
      [&] {
        turn.Await(1);
        if (!racy) Produce();
        mtx_lock(&lock), ready = true, cnd_signal(&condition), mtx_unlock(&lock);
        if (racy) Produce();
      },
      [&] {
        const timespec past{};
        mtx_lock(&lock);
        REQUIRE(cnd_timedwait(&condition, &lock, &past) == thrd_timedout);
        turn.Pass();
        while (!ready) cnd_wait(&condition, &lock);
        mtx_unlock(&lock), Consume();
      });
}

// RACY-REPORT: Produce
SCENARIO(c11_once, "race") {
  static once_flag once = ONCE_FLAG_INIT;
  InTurn([] { racy ? Produce() : call_once(&once, Produce); },
         [] { call_once(&once, [] {}), Consume(); });
}
