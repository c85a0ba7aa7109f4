// Real deadlocks, and long waits that are none.

#include <errno.h>
#include <legacy/ittnotify.h>

#include "testdata/programs/locks/mutex.h"

namespace {

// Longer than it takes to call a cycle a deadlock.
constexpr useconds_t kLongTime = 700'000;

Mutex left;
Mutex right;
Turn holding;

void Meet() { holding.Pass(), holding.Await(2); }

class AnnotatedLock {
 public:
  void Lock() {
    __itt_notify_sync_prepare(this);
    while (__atomic_exchange_n(&held_, true, __ATOMIC_ACQUIRE)) usleep(1000);
    __itt_notify_sync_acquired(this);
  }
  void Unlock() {
    __itt_notify_sync_releasing(this);
    __atomic_store_n(&held_, false, __ATOMIC_RELEASE);
  }

 private:
  bool held_ = false;
};

}  // namespace

// The correct twin has a slow holder.
SCENARIO(two_mutexes, "deadlock") {
  RunThreads([] { left.Lock(), Meet(), right.Lock(), right.Unlock(), left.Unlock(); },  // RACE
             [] {
               right.Lock(), Meet();
               racy ? left.Lock() : Use(usleep(kLongTime));  // RACE
               right.Unlock();
             });
}

SCENARIO(timed_wait_in_a_cycle, "deadlock") {
  RunThreads([] { left.Lock(), Meet(), right.Lock(), right.Unlock(), left.Unlock(); },
             [] {
               right.Lock(), Meet();
               timespec until{};
               clock_gettime(CLOCK_REALTIME, &until);
               ++until.tv_sec;
               if (racy) left.Lock();  // RACE
               REQUIRE(pthread_mutex_timedlock(&left.native, &until) == ETIMEDOUT);
               right.Unlock();
             });
}

SCENARIO(locking_twice, "deadlock") {
  if (!racy) left.native = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  left.Lock();  // RACE
  left.Lock();  // RACE
  left.Unlock(), left.Unlock();
}

// A second read queues behind the waiting writer, unless the lock prefers readers.
SCENARIO(reading_again_behind_a_preferred_writer, "deadlock") {
  static pthread_rwlock_t table;
  if (racy) table = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  RunThreads(
      [] {
        pthread_rwlock_rdlock(&table), Meet();
        while (racy && pthread_rwlock_tryrdlock(&table) == 0) pthread_rwlock_unlock(&table);
        pthread_rwlock_rdlock(&table);  // RACE
        pthread_rwlock_unlock(&table), pthread_rwlock_unlock(&table);
      },
      [] { Meet(), pthread_rwlock_wrlock(&table), pthread_rwlock_unlock(&table); });  // RACE
}

// Neither thread wakes to look. The correct twin has a slow holder.
SCENARIO(two_preferred_writers, "deadlock") {
  static pthread_rwlock_t tables[2] = {PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                                       PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
  const auto work = [](void* own) -> void* {
    auto* other = own == &tables[0] ? &tables[1] : &tables[0];
    pthread_rwlock_rdlock(static_cast<pthread_rwlock_t*>(own)), Meet();
    if (racy || own == &tables[0]) {
      pthread_rwlock_wrlock(other), pthread_rwlock_unlock(other);  // RACE
    } else {
      usleep(kLongTime);
    }
    pthread_rwlock_unlock(static_cast<pthread_rwlock_t*>(own));
    return nullptr;
  };
  pthread_t thread;
  pthread_create(&thread, nullptr, work, &tables[1]);
  work(&tables[0]);
  pthread_join(thread, nullptr);
}

SCENARIO(reader_becomes_writer, "deadlock") {
  static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
  pthread_rwlock_rdlock(&table);  // RACE
  if (!racy) pthread_rwlock_unlock(&table);
  pthread_rwlock_wrlock(&table);  // RACE
  pthread_rwlock_unlock(&table);
}

SCENARIO(reader_and_mutex, "deadlock") {
  static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
  RunThreads(
      [] {
        pthread_rwlock_rdlock(&table), Meet();
        left.Lock(), left.Unlock();  // RACE
        pthread_rwlock_unlock(&table);
      },
      [] {
        left.Lock(), Meet();
        racy ? pthread_rwlock_wrlock(&table) : pthread_rwlock_rdlock(&table);  // RACE
        pthread_rwlock_unlock(&table), left.Unlock();
      });
}

SCENARIO(joining_a_waiter, "deadlock") {
  if (racy) left.Lock();                           // RACE
  RunThreads([] { left.Lock(), left.Unlock(); });  // RACE
}

SCENARIO(spin_lock_and_mutex, "deadlock") {
  static pthread_spinlock_t spin;
  pthread_spin_init(&spin, 0);
  RunThreads(
      [] {
        left.Lock(), Meet();
        pthread_spin_lock(&spin);  // RACE
        pthread_spin_unlock(&spin), left.Unlock();
      },
      [] {
        pthread_spin_lock(&spin), Meet();
        if (racy) left.Lock();  // RACE
        pthread_spin_unlock(&spin);
      });
}

// RUN-FLAGS: --annotated-deadlock 0.3
SCENARIO(annotated_locks, "deadlock") {
  static AnnotatedLock locks[2];
  RunThreads(
      [] {
        locks[0].Lock(), Meet();
        locks[1].Lock();  // RACE
        locks[1].Unlock(), locks[0].Unlock();
      },
      [] {
        locks[1].Lock(), Meet();
        racy ? locks[0].Lock() : Use(usleep(kLongTime));  // RACE
        locks[1].Unlock();
      });
}

SCENARIO(joining_a_woken_thread, "deadlock") {
  static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
  static bool stop;
  const auto work = [](void*) -> void* {
    left.Lock(), holding.Pass();
    while (!*Opaque(&stop)) pthread_cond_wait(&wake, &left.native);  // RACE
    return left.Unlock(), nullptr;
  };
  pthread_t worker;
  pthread_create(&worker, nullptr, work, nullptr);
  holding.Await(1), left.Lock();  // RACE
  stop = true, pthread_cond_signal(&wake);
  if (!racy) usleep(kLongTime), left.Unlock();
  pthread_join(worker, nullptr);  // RACE
}

SCENARIO(waiting_with_another_lock_held, "deadlock") {
  static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
  RunThreads(
      [] {
        right.Lock(), left.Lock(), holding.Pass();
        pthread_cond_wait(&wake, &left.native);  // RACE
        left.Unlock(), right.Unlock();
      },
      [] {
        holding.Await(1), left.Lock(), pthread_cond_signal(&wake);
        racy ? right.Lock() : Use(usleep(kLongTime));  // RACE
        left.Unlock();
      });
}

SCENARIO(waiting_with_a_mutex_taken_twice, "none") {
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  left.native = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  RunThreads([] {
    timespec until{};
    clock_gettime(CLOCK_REALTIME, &until);
    ++until.tv_sec;
    left.Lock(), left.Lock();
    REQUIRE(pthread_cond_timedwait(&never, &left.native, &until) == ETIMEDOUT);
    left.Unlock(), left.Unlock();
  });
}

SCENARIO(stream_lock_and_mutex, "deadlock") {
  RunThreads(
      [] {
        left.Lock(), Meet();
        flockfile(stdin);  // RACE
        funlockfile(stdin), left.Unlock();
      },
      [] {
        flockfile(stdin), Meet();
        if (racy) left.Lock();  // RACE
        funlockfile(stdin);
      });
}
