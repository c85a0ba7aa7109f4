// Misuse of pthread mutexes.

#include <sys/wait.h>

#include <new>

#include "testdata/programs/locks/mutex.h"

SCENARIO(unlocked_by_another_thread, "annotation") {
  Mutex mutex;
  mutex.Lock();  // RACE
  if (!racy) mutex.Unlock();
  if (racy) RunThreads([&] { mutex.Unlock(); });  // RACE
}

SCENARIO(unlocked_twice, "annotation") {
  Mutex mutex;
  mutex.Lock(), mutex.Unlock();
  if (racy) mutex.Unlock();  // RACE
}

SCENARIO(destroyed_while_held, "annotation") {
  Mutex mutex;
  mutex.Lock();  // RACE
  if (!racy) mutex.Unlock();
  pthread_mutex_destroy(&mutex.native);  // RACE
}

// RACY-REPORT: freed by
// RACY-REPORT: is in a heap block
SCENARIO(freed_while_held, "annotation") {
  Mutex* mutex = Opaque(new Mutex);
  mutex->Lock();  // RACE
  if (!racy) mutex->Unlock();
  delete mutex;  // RACE
}

SCENARIO(freed_while_held_for_reading, "annotation") {
  auto* lock = static_cast<pthread_rwlock_t*>(calloc(1, 10'000));
  pthread_rwlock_rdlock(lock);  // RACE
  if (!racy) pthread_rwlock_unlock(lock);
  free(lock);  // RACE
}

// RACY-REPORT: is initialized again while it is held
SCENARIO(initialized_while_held, "annotation") {
  Mutex mutex;
  mutex.Lock();  // RACE
  if (!racy) mutex.Unlock();
  pthread_mutex_init(&mutex.native, nullptr);  // RACE
}

// RACY-REPORT: overwritten by
SCENARIO(built_again_while_held, "annotation") {
  static Mutex mutex;
  mutex.Lock();  // RACE
  if (!racy) mutex.Unlock();
  new (&mutex) Mutex();  // RACE
}

SCENARIO(initialized_in_the_child_of_a_fork, "annotation") {
  static Mutex mutex;
  mutex.Lock();
  if (fork() == 0) {
    pthread_mutex_init(&mutex.native, nullptr);
    if (racy) mutex.Lock();
    pthread_mutex_init(&mutex.native, nullptr);  // RACE
    _exit(0);
  }
  wait(nullptr);
  mutex.Unlock();
}

SCENARIO(used_after_its_destruction, "annotation") {
  Mutex mutex;
  pthread_mutex_destroy(&mutex.native);  // RACE
  if (!racy) pthread_mutex_init(&mutex.native, nullptr);
  if (pthread_mutex_lock(&mutex.native) == 0) mutex.Unlock();  // RACE
}

SCENARIO(held_when_its_thread_returns, "annotation") {
  static Mutex mutex;
  RunThreads([] {
    mutex.Lock();  // RACE
    if (!racy) mutex.Unlock();
  });
}

SCENARIO(held_at_exit_and_across_a_fork, "none") {
  static Mutex mutex;
  mutex.Lock();
  if (fork() == 0) mutex.Unlock();
}
