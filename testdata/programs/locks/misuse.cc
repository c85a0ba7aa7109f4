// Misuse of pthread mutexes.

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
