// Notifications that contradict each other.

#include <ittnotify.h>
#include <legacy/ittnotify.h>

#include "testdata/programs/itt/threads.h"

namespace {

int mutex;
int signal_only;

void DeclareMutex() { __itt_sync_create(&mutex, "SpinLock", "guard", __itt_attr_mutex); }

SCENARIO(released_by_a_non_holder, "annotation") {
  DeclareMutex();
  __itt_sync_acquired(&mutex);
  __itt_sync_releasing(&mutex);
  if (racy) __itt_sync_releasing(&mutex);  // RACE
  __itt_sync_releasing(&signal_only);
  __itt_sync_releasing(&signal_only);
}

SCENARIO(two_holders, "annotation") {
  DeclareMutex();
  __itt_sync_acquired(&mutex);  // RACE
  if (!racy) __itt_sync_releasing(&mutex);
  RunThreads([] {
    __itt_sync_acquired(&mutex);  // RACE
    __itt_sync_releasing(&mutex);
  });
}

SCENARIO(destroyed_while_held, "annotation") {
  DeclareMutex();
  __itt_sync_acquired(&mutex);
  if (!racy) __itt_sync_releasing(&mutex);
  __itt_sync_destroy(&mutex);  // RACE
  Use(0);
}

SCENARIO(held_when_the_thread_ends, "annotation") {
  DeclareMutex();
  RunThreads([] {
    __itt_sync_acquired(&signal_only);
    __itt_sync_acquired(&mutex);  // RACE
    if (!racy) __itt_sync_releasing(&mutex);
  });
}

SCENARIO(prepare_open_when_the_thread_ends, "annotation") {
  DeclareMutex();
  RunThreads([] {
    __itt_sync_prepare(&mutex);  // RACE
    if (!racy) __itt_sync_cancel(&mutex);
  });
}

SCENARIO(suppression_open_when_the_thread_ends, "annotation") {
  RunThreads([] {
    __itt_suppress_push(__itt_suppress_memory_errors);
    __itt_suppress_push(__itt_suppress_threading_errors);  // RACE
    __itt_memory_read(&mutex, sizeof mutex);
    if (!racy) __itt_suppress_pop();
  });
}

SCENARIO(internal_access_open_at_exit, "annotation") {
  __itt_heap_internal_access_begin();  // RACE
  __itt_memory_read(&mutex, sizeof mutex);
  if (!racy) __itt_heap_internal_access_end();
}

SCENARIO(parked_at_exit, "none") {
  DeclareMutex();
  static Turn turn;
  const auto park = [](void*) -> void* {
    __itt_sync_prepare(&signal_only);
    turn.Pass();
    turn.Await(2);
    return nullptr;
  };
  pthread_t thread;
  REQUIRE(pthread_create(&thread, nullptr, park, nullptr) == 0);
  turn.Await(1);
  __itt_sync_acquired(&mutex);
}

SCENARIO(used_after_destroy, "annotation") {
  DeclareMutex();
  __itt_sync_destroy(&mutex);
  if (!racy) DeclareMutex();
  __itt_sync_acquired(&mutex);  // RACE
  __itt_sync_releasing(&mutex);
}

SCENARIO(null_range, "annotation") {
  __itt_memory_read(racy ? nullptr : &mutex, sizeof mutex);  // RACE
  Use(0);
}

SCENARIO(wrapping_range, "annotation") {
  __itt_memory_write(&mutex, racy ? -sizeof mutex : sizeof mutex);  // RACE
  Use(0);
}

}  // namespace
