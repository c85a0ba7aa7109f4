// What a thread is in the middle of when it is signalled or cancelled, or when the process exits.

#include <setjmp.h>
#include <signal.h>

#include "testdata/programs/sync/handover.h"

extern "C" {
void AnnotateIgnoreWritesBegin(const char* file, int line);
void AnnotateIgnoreWritesEnd(const char* file, int line);
void AnnotateIgnoreSyncBegin(const char* file, int line);
void AnnotateIgnoreSyncEnd(const char* file, int line);
void AnnotateRWLockCreate(const char* file, int line, const volatile void* lock);
void AnnotateRWLockCreateStatic(const char* file, int line, const volatile void* lock);
void AnnotateRWLockDestroy(const char* file, int line, const volatile void* lock);
void AnnotateRWLockAcquired(const char* file, int line, const volatile void* lock, long is_writer);
void AnnotateRWLockReleased(const char* file, int line, const volatile void* lock, long is_writer);
}

namespace {

int ready;
sigjmp_buf landing;

void Publish() { __atomic_store_n(&ready, 1, __ATOMIC_RELEASE); }
void Subscribe() {
  while (__atomic_load_n(&ready, __ATOMIC_ACQUIRE) == 0) usleep(50);
}

// The region goes on after the handler.
// RACY-REPORT: Produce
SCENARIO(handler_synchronizes_inside_region, "race") {
  signal(SIGUSR1, [](int) { Produce(), racy ? void() : Publish(); });
  RunThreads(
      [] {
        AnnotateIgnoreSyncBegin("", 0);
        raise(SIGUSR1);
        if (racy) Publish();
        AnnotateIgnoreSyncEnd("", 0);
      },
      [] { Subscribe(), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(handler_is_checked_inside_region, "race") {
  signal(SIGUSR1, [](int) { racy ? Produce() : void(); });
  InTurn(
      [] {
        AnnotateIgnoreWritesBegin("", 0);
        raise(SIGUSR1);
        if (!racy) Produce();
        AnnotateIgnoreWritesEnd("", 0);
      },
      Consume);
}

// RACY-REPORT: Produce
SCENARIO(handler_ends_region_and_jumps, "race") {
  signal(SIGUSR1, [](int) {
    if (racy) AnnotateIgnoreWritesEnd("", 0);
    siglongjmp(landing, 1);
  });
  InTurn(
      [] {
        AnnotateIgnoreWritesBegin("", 0);
        if (sigsetjmp(landing, 1) == 0) raise(SIGUSR1);
        Produce();
        if (!racy) AnnotateIgnoreWritesEnd("", 0);
      },
      Consume);
}

SCENARIO(lock_destroyed_while_held, "annotation") {
  static int lock;
  (racy ? AnnotateRWLockCreate : AnnotateRWLockCreateStatic)("", 0, &lock);
  Turn turn;
  RunThreads(
      [&] {
        AnnotateRWLockAcquired("", 0, &lock, 1);
        turn.Pass();
        turn.Await(2);
        AnnotateRWLockReleased("", 0, &lock, 1);
      },
      [&] {
        turn.Await(1);
        AnnotateRWLockDestroy("", 0, &lock);  // RACE
        turn.Pass();
      });
}

// The clean-up takes longer than racegate waits before it calls a cycle a deadlock.
SCENARIO(join_cancelled, "deadlock") {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static Turn turn;
  auto work = [] {
    turn.Await(2);
    pthread_mutex_lock(&mutex);  // RACE
    pthread_mutex_unlock(&mutex);
  };
  const pthread_t worker = StartScenarioThread(work);
  auto join = [worker] {
    struct CleanUp {
      ~CleanUp() {
        turn.Pass();
        sleep(2);
        pthread_mutex_unlock(&mutex);
      }
    };
    pthread_mutex_lock(&mutex);
    const CleanUp clean_up;
    turn.Pass();
    pthread_join(worker, nullptr);  // RACE
  };
  const pthread_t joiner = StartScenarioThread(join);
  turn.Await(1);
  racy ? turn.Pass() : void(pthread_cancel(joiner));
  pthread_join(joiner, nullptr);
  pthread_join(worker, nullptr);
}

}  // namespace
