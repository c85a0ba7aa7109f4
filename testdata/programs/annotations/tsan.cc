// ThreadSanitizer's annotations.

#include <sanitizer/tsan_interface.h>
#include <sys/resource.h>

#include "testdata/programs/itt/threads.h"

extern "C" {
void AnnotateHappensBefore(const char* file, int line, const volatile void* object);
void AnnotateHappensAfter(const char* file, int line, const volatile void* object);
void AnnotateRWLockAcquired(const char* file, int line, const volatile void* lock, long is_writer);
void AnnotateRWLockReleased(const char* file, int line, const volatile void* lock, long is_writer);
void AnnotateIgnoreReadsBegin(const char* file, int line);
void AnnotateIgnoreReadsEnd(const char* file, int line);
void AnnotateIgnoreSyncBegin(const char* file, int line);
void AnnotateIgnoreSyncEnd(const char* file, int line);
void AnnotateBenignRaceSized(const char* file, int line, const volatile void* address, size_t size,
                             const char* why);
void AnnotateNewMemory(const char* file, int line, const volatile void* address, size_t size);
void AnnotateThreadName(const char* file, int line, const char* name);
}

namespace {

int value;
int object;

rlimit FileLimit() {
  rlimit limit;
  REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  return limit;
}

// As OneAfterTheOther, but the turn passes through the kernel, where racegate sees nothing.
template <typename First, typename Second>
void HandOverUnseen(First first, Second second) {
  const rlimit before = FileLimit();
  const rlimit after = {before.rlim_cur - 1, before.rlim_max};
  RunThreads(
      [&] {
        first();
        setrlimit(RLIMIT_NOFILE, &after);
      },
      [&] {
        while (FileLimit().rlim_cur != after.rlim_cur) usleep(50);
        second();
      });
}

SCENARIO(release_and_acquire, "race") {
  HandOverUnseen(
      [] {
        value = 1;  // RACE
        __tsan_release(&object);
      },
      [] {
        __tsan_acquire(racy ? &value : &object);
        Use(value);  // RACE
      });
}

// RACY-REPORT: consumer
SCENARIO(happens_before, "race") {
  HandOverUnseen(
      [] {
        value = 1;  // RACE
        AnnotateHappensBefore(__FILE__, __LINE__, &object);
      },
      [] {
        AnnotateThreadName(__FILE__, __LINE__, "consumer");
        if (!racy) AnnotateHappensAfter(__FILE__, __LINE__, &object);
        Use(value);  // RACE
      });
}

SCENARIO(write_under_a_reader_lock, "race") {
  const auto update = [] {
    AnnotateRWLockAcquired(__FILE__, __LINE__, &object, !racy);
    ++value;  // RACE
    AnnotateRWLockReleased(__FILE__, __LINE__, &object, !racy);
  };
  HandOverUnseen(update, update);
}

// Its statistics are updated outside the lock, but inside the brackets.
class Mutex {
 public:
  Mutex() { __tsan_mutex_create(this, 0); }
  ~Mutex() { __tsan_mutex_destroy(this, 0); }  // RACE: destroyed_while_held

  void Lock(unsigned flags = 0) {
    __tsan_mutex_pre_lock(this, flags);
    ++attempts_;
    while (relaxed ? __atomic_exchange_n(&held_, 1, __ATOMIC_RELAXED)
                   : __atomic_exchange_n(&held_, 1, __ATOMIC_ACQUIRE))
      usleep(50);
    __tsan_mutex_post_lock(this, flags, 0);  // RACE: lock_order
  }

  void Unlock() {
    __tsan_mutex_pre_unlock(this, 0);
    __atomic_store_n(&held_, 0, __ATOMIC_RELEASE);
    __tsan_mutex_post_unlock(this, 0);
  }

  bool relaxed = false;

 private:
  int held_ = 0;
  int attempts_ = 0;
};

// A lock that works on x86 and fails on Arm.
SCENARIO(mutex_of_relaxed_atomics, "annotation") {
  Mutex mutex;
  mutex.relaxed = racy;
  const auto update = [&] {
    mutex.Lock();
    ++value;  // RACE
    mutex.Unlock();
  };
  OneAfterTheOther(update, update);
}

SCENARIO(lock_order, "lock-order") {
  Mutex a;
  Mutex b;
  const auto nest = [](Mutex& outer, Mutex& inner, unsigned flags) {
    outer.Lock();
    inner.Lock(flags);
    inner.Unlock();
    outer.Unlock();
  };
  OneAfterTheOther([&] { nest(a, b, 0); }, [&] { nest(b, a, racy ? 0 : __tsan_mutex_try_lock); });
}

SCENARIO(destroyed_while_held, "annotation") {
  Mutex mutex;
  mutex.Lock();
  if (!racy) mutex.Unlock();
}

// RACY-REPORT: freed by
SCENARIO(freed_while_held, "annotation") {
  int* lock = Opaque(new int);
  AnnotateRWLockAcquired(__FILE__, __LINE__, lock, 1);  // RACE
  *lock = 1;
  if (!racy) AnnotateRWLockReleased(__FILE__, __LINE__, lock, 1);
  delete lock;  // RACE
}

SCENARIO(created_while_held, "annotation") {
  AnnotateRWLockAcquired(__FILE__, __LINE__, &object, 1);             // RACE
  __tsan_mutex_create(&object, racy ? 0 : __tsan_mutex_linker_init);  // RACE
}

// RACY-REPORT: released as a reader
SCENARIO(writer_released_as_a_reader, "annotation") {
  const unsigned mode = racy ? __tsan_mutex_read_lock : 0;
  __tsan_mutex_pre_lock(&object, 0);
  __tsan_mutex_post_lock(&object, 0, 0);   // RACE
  __tsan_mutex_pre_unlock(&object, mode);  // RACE
  __tsan_mutex_post_unlock(&object, mode);
}

// RACY-REPORT: released as a writer
SCENARIO(reader_released_as_a_writer, "annotation") {
  AnnotateRWLockAcquired(__FILE__, __LINE__, &object, 0);     // RACE
  AnnotateRWLockReleased(__FILE__, __LINE__, &object, racy);  // RACE
}

SCENARIO(downgrade_by_holding_both_modes, "none") {
  AnnotateRWLockAcquired(__FILE__, __LINE__, &object, 1);
  AnnotateRWLockAcquired(__FILE__, __LINE__, &object, 0);
  AnnotateRWLockReleased(__FILE__, __LINE__, &object, 1);
  AnnotateRWLockReleased(__FILE__, __LINE__, &object, 0);
}

SCENARIO(recursion_and_failed_try, "none") {
  for (int level = 0; level < 3; ++level) {
    __tsan_mutex_pre_lock(&object, __tsan_mutex_write_reentrant);
    __tsan_mutex_post_lock(&object, __tsan_mutex_write_reentrant, 0);
  }
  REQUIRE(__tsan_mutex_pre_unlock(&object, __tsan_mutex_recursive_unlock) == 3);
  __tsan_mutex_post_unlock(&object, 0);
  __tsan_mutex_pre_lock(&object, 0);
  __tsan_mutex_post_lock(&object, __tsan_mutex_recursive_lock, 2);
  REQUIRE(__tsan_mutex_pre_unlock(&object, __tsan_mutex_recursive_unlock) == 2);
  __tsan_mutex_post_unlock(&object, 0);
  __tsan_mutex_pre_lock(&object, __tsan_mutex_try_lock);
  __tsan_mutex_post_lock(&object, __tsan_mutex_try_lock | __tsan_mutex_try_lock_failed, 0);
  __tsan_mutex_destroy(&object, 0);
}

SCENARIO(diverted_accesses_are_checked, "race") {
  const auto update = [] {
    __tsan_mutex_pre_signal(&object, 0);
    if (racy) __tsan_mutex_pre_divert(&object, 0);
    ++value;  // RACE
    if (racy) __tsan_mutex_post_divert(&object, 0);
    __tsan_mutex_post_signal(&object, 0);
  };
  OneAfterTheOther(update, update);
}

// RACY-REPORT: coroutine
SCENARIO(fiber_switch_without_an_edge, "race") {
  void* self = __tsan_get_current_fiber();
  void* fiber = __tsan_create_fiber(0);
  __tsan_set_fiber_name(fiber, "coroutine");
  // The function's own frame belongs to the thread, so each fiber works in a call of its own.
  const auto update = []() __attribute__((noinline)) { ++value; };  // RACE
  update();
  __tsan_switch_to_fiber(fiber, racy ? __tsan_switch_to_fiber_no_sync : 0);
  update();
  __tsan_switch_to_fiber(self, 0);
  __tsan_destroy_fiber(fiber);
}

SCENARIO(ignored_reads, "race") {
  OneAfterTheOther([] { value = 1; },  // RACE
                   [] {
                     AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
                     if (racy) AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
                     Use(value);  // RACE
                     if (!racy) AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
                   });
}

// RACY-REPORT: an ignore region is never ended
SCENARIO(region_open_when_its_thread_ends, "annotation") {
  RunThreads([] {
    AnnotateIgnoreSyncBegin(__FILE__, __LINE__);  // RACE
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
    if (!racy) AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
  });
}

SCENARIO(region_open_when_main_returns, "annotation") {
  AnnotateIgnoreReadsBegin(__FILE__, __LINE__);  // RACE
  if (fork() == 0) _exit(0);
  if (!racy) AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
}

SCENARIO(unlock_that_never_ends, "annotation") {
  __tsan_mutex_pre_lock(&object, 0);
  __tsan_mutex_post_lock(&object, 0, 0);
  __tsan_mutex_pre_unlock(&object, 0);  // RACE
  if (!racy) __tsan_mutex_post_unlock(&object, 0);
}

// RACY-NOTE: still inside this ignore region
SCENARIO(another_thread_inside_a_region_at_exit, "note") {
  static Turn turn;
  const auto park = [](void*) -> void* {
    racy ? AnnotateIgnoreReadsBegin(__FILE__, __LINE__) : __tsan_mutex_pre_lock(&object, 0);
    turn.Pass(), turn.Await(2);
    return nullptr;
  };
  pthread_t thread;
  REQUIRE(pthread_create(&thread, nullptr, park, nullptr) == 0);
  turn.Await(1);
}

SCENARIO(ignored_sync, "race") {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  const auto update = [] {
    if (racy) AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
    pthread_mutex_lock(&mutex);
    ++value;  // RACE
    pthread_mutex_unlock(&mutex);
    if (racy) AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
  };
  OneAfterTheOther(update, update);
}

SCENARIO(benign_bytes, "race") {
  AnnotateBenignRaceSized(__FILE__, __LINE__, &value, sizeof value - racy, "a statistic");
  OneAfterTheOther([] { value = 1; }, [] { Use(value); });  // RACE
}

SCENARIO(new_memory, "race") {
  const auto reuse = [] {
    if (!racy) AnnotateNewMemory(__FILE__, __LINE__, &value, sizeof value);
    value = 1;  // RACE
    __tsan_release(&object);
  };
  OneAfterTheOther(reuse, reuse);
}

SCENARIO(external_object, "race") {
  static void* tag = __tsan_external_register_tag("Dictionary");
  OneAfterTheOther(
      [] { __tsan_external_read(&object, nullptr, tag); },  // RACE
      [] { (racy ? __tsan_external_write : __tsan_external_read)(&object, nullptr, tag); });
}

SCENARIO(unaligned_words, "race") {
  static char packet[16] = {0, 0, 0, 0, 0, 7};
  RunThreads([] { __sanitizer_unaligned_store32(packet + 1, 1); },  // RACE
             [] {
               const uint64_t word = __sanitizer_unaligned_load64(packet + (racy ? 4 : 5));  // RACE
               REQUIRE(racy || word == 7);
             });
  REQUIRE(packet[1] == 1);
}

}  // namespace
