// Making or ending a sync object, a mapping or a descriptor races with its use.

#include <fcntl.h>
#include <racegate/annotations.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <threads.h>

#include "testdata/programs/sync/handover.h"

namespace {

// Runs them one after the other. Only the correct twin has an edge between them.
template <typename First, typename Second>
void OrderedUnlessRacy(First first, Second second) {
  racy ? InTurn(first, second) : (RunThreads(first), RunThreads(second));
}

// The initializer's own unlock orders the other's unlock, but not its lock.
SCENARIO(mutex_made_late, "race") {
  static pthread_mutex_t mutex;
  const auto use = [] {
    pthread_mutex_lock(&mutex);  // RACE
    pthread_mutex_unlock(&mutex);
  };
  OrderedUnlessRacy([&] { pthread_mutex_init(&mutex, nullptr), use(); }, use);  // RACE
}

SCENARIO(mutex_ended_early, "race") {
  static pthread_mutex_t mutex;
  OrderedUnlessRacy([] { pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex); },  // RACE
                    [] { pthread_mutex_destroy(&mutex); });                            // RACE
}

SCENARIO(mutex_ended_after_a_failed_try, "race") {
  static pthread_mutex_t mutex;
  Turn turn;
  const auto attempt = [] { REQUIRE(pthread_mutex_trylock(&mutex) != 0); };  // RACE
  RunThreads([&] { turn.Await(1), racy ? attempt() : void(), turn.Pass(); },
             [&] {
               pthread_mutex_lock(&mutex), turn.Pass(), turn.Await(2);
               pthread_mutex_unlock(&mutex);
               pthread_mutex_destroy(&mutex);  // RACE
             });
}

SCENARIO(mutex_ended_by_its_last_user, "none") {
  static pthread_mutex_t mutex;
  int users = 2;
  const auto leave = [&] {
    pthread_mutex_lock(&mutex);
    const bool last = --users == 0;
    pthread_mutex_unlock(&mutex);
    if (last) pthread_mutex_destroy(&mutex);
  };
  InTurn(leave, leave);
}

SCENARIO(rwlock_made_late_and_ended_early, "race") {
  static pthread_rwlock_t object;
  const auto use = [] { pthread_rwlock_rdlock(&object), pthread_rwlock_unlock(&object); };  // RACE
  OrderedUnlessRacy([] { pthread_rwlock_init(&object, nullptr); }, use);                    // RACE
  OrderedUnlessRacy(use, [] { pthread_rwlock_destroy(&object); });                          // RACE
}

SCENARIO(spin_lock_made_late_and_ended_early, "race") {
  static pthread_spinlock_t object;
  const auto use = [] { pthread_spin_lock(&object), pthread_spin_unlock(&object); };  // RACE
  OrderedUnlessRacy([] { pthread_spin_init(&object, 0); }, use);                      // RACE
  OrderedUnlessRacy(use, [] { pthread_spin_destroy(&object); });                      // RACE
}

SCENARIO(barrier_made_late_and_ended_early, "race") {
  static pthread_barrier_t object;
  const auto use = [] { pthread_barrier_wait(&object); };                     // RACE
  OrderedUnlessRacy([] { pthread_barrier_init(&object, nullptr, 1); }, use);  // RACE
  OrderedUnlessRacy(use, [] { pthread_barrier_destroy(&object); });           // RACE
}

SCENARIO(posted_semaphore_made_late_and_ended_early, "race") {
  static sem_t object;
  const auto use = [] { sem_post(&object); };               // RACE
  OrderedUnlessRacy([] { sem_init(&object, 0, 0); }, use);  // RACE
  OrderedUnlessRacy(use, [] { sem_destroy(&object); });     // RACE
}

SCENARIO(awaited_semaphore_made_late_and_ended_early, "race") {
  static sem_t object;
  const auto use = [] { sem_wait(&object); };               // RACE
  OrderedUnlessRacy([] { sem_init(&object, 0, 2); }, use);  // RACE
  OrderedUnlessRacy(use, [] { sem_destroy(&object); });     // RACE
}

SCENARIO(condition_made_late_and_ended_early, "race") {
  static pthread_cond_t object;
  const auto use = [] { pthread_cond_signal(&object); };                // RACE
  OrderedUnlessRacy([] { pthread_cond_init(&object, nullptr); }, use);  // RACE
  OrderedUnlessRacy(use, [] { pthread_cond_destroy(&object); });        // RACE
}

SCENARIO(c11_condition_made_late_and_ended_early, "race") {
  static cnd_t object;
  const auto use = [] { cnd_broadcast(&object); };       // RACE
  OrderedUnlessRacy([] { cnd_init(&object); }, use);     // RACE
  OrderedUnlessRacy(use, [] { cnd_destroy(&object); });  // RACE
}

SCENARIO(condition_ended_after_a_timed_wait, "race") {
  static pthread_cond_t condition;
  static pthread_mutex_t mutex;
  OrderedUnlessRacy(
      [] {
        const timespec past{};
        pthread_mutex_lock(&mutex);
        pthread_cond_timedwait(&condition, &mutex, &past);  // RACE
        pthread_mutex_unlock(&mutex);
      },
      [] { pthread_cond_destroy(&condition); });  // RACE
}

SCENARIO(semaphore_ended_by_its_waiter, "none") {
  for (int round = 0; round < 50; ++round) {
    auto* done = new sem_t;
    sem_init(done, 0, 0);
    RunThreads([=] { sem_post(done); }, [=] { sem_wait(done), sem_destroy(done), delete done; });
  }
}

constexpr size_t kHuge = size_t{1} << 36;

char* Map(size_t size, void* at = nullptr) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at != nullptr ? MAP_FIXED : 0);
  void* bytes =
      mmap(at, size, PROT_READ | PROT_WRITE, flags, -1, 0);  // RACE: huge_mapping, mapped_over
  REQUIRE(bytes != MAP_FAILED);
  return static_cast<char*>(bytes);
}

// Hands the memory over with a relaxed atomic, and writes to it at `offset`.
template <typename Make>
void Publish(size_t offset, Make make) {
  static char* published;
  OrderedUnlessRacy([&] { __atomic_store_n(&published, make(), __ATOMIC_RELAXED); },
                    [&] {
                      char* bytes = __atomic_load_n(&published, __ATOMIC_RELAXED);
                      bytes[offset] = 1;  // RACE: huge_mapping, large_block, grown_mapping
                    });
}

SCENARIO(huge_mapping, "race") {
  Publish(kHuge / 2, [] { return Map(kHuge); });
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  REQUIRE(usage.ru_maxrss < 256 << 10);
}

SCENARIO(large_block, "race") {
  Publish(20 << 20, [] { return static_cast<char*>(malloc(40 << 20)); });  // RACE
}

SCENARIO(grown_mapping, "race") {
  char* const small = Map(4096);
  Publish(1 << 19, [=] {
    return static_cast<char*>(mremap(small, 4096, 1 << 20, MREMAP_MAYMOVE));  // RACE
  });
}

SCENARIO(mapped_over, "race") {
  char* const bytes = Map(1 << 20);
  OrderedUnlessRacy([=] { Use(bytes[5000]); }, [=] { Map(1 << 20, bytes); });  // RACE
}

extern "C" void AnnotateNewMemory(const char*, int, const volatile void* address, size_t size);

// RACY-REPORT: allocation
SCENARIO(part_of_a_mapping_that_starts_afresh, "race") {
  constexpr size_t kBegin = 100'000;
  constexpr size_t kEnd = 300'000;
  static char* published;
  InTurn([] { __atomic_store_n(&published, Map(1 << 20), __ATOMIC_RELAXED); },
         [] {
           char* bytes = __atomic_load_n(&published, __ATOMIC_RELAXED);
           AnnotateNewMemory("", 0, bytes + kBegin, kEnd - kBegin);
           memset(bytes + kBegin, 1, kEnd - kBegin);
           if (racy) bytes[50'000] = 1;   // RACE
           if (racy) bytes[kEnd] = 1;     // RACE
           if (racy) bytes[500'000] = 1;  // RACE
         });
}

// The old block's user does not follow the new block's allocation.
SCENARIO(use_of_a_block_after_its_reuse, "race") {
  char* const block = Opaque(static_cast<char*>(malloc(5000)));
  InTurn(
      [=] {
        free(block);
        for (int i = 0; i < 100; ++i) {
          __atomic_thread_fence(__ATOMIC_ACQUIRE);
          free(Opaque(static_cast<char*>(malloc(5000))));
        }
      },
      [=] {
        if (racy) Use(block[100]);  // RACE
      });
}

int OpenNull() { return open("/dev/null", O_RDWR); }

// RACY-REPORT: data race on 'descriptor
// RACY-REPORT: close by thread
// RACY-REPORT: earlier use by thread
SCENARIO(descriptor_closed_early, "race") {
  const int file = OpenNull();
  OrderedUnlessRacy([=] { Use(write(file, "x", 1)); },  // RACE
                    [=] { close(file); });              // RACE
}

SCENARIO(descriptor_replaced_early, "race") {
  const int file = OpenNull();
  char byte = 0;
  OrderedUnlessRacy([&] { Use(pread(file, &byte, 1, 0)); },  // RACE
                    [=] { dup2(OpenNull(), file); });        // RACE
}

SCENARIO(descriptor_closed_in_a_range, "race") {
  const int file = OpenNull();
  OrderedUnlessRacy([=] { lseek(file, 0, SEEK_SET); },     // RACE
                    [=] { close_range(file, file, 0); });  // RACE
}

SCENARIO(stream_closed_early, "race") {
  FILE* const stream = fopen("/dev/null", "w");
  OrderedUnlessRacy([=] { fprintf(stream, "%d", 1); },  // RACE
                    [=] { fclose(stream); });           // RACE
}

SCENARIO(descriptor_closed_twice, "race") {
  const int file = OpenNull();
  InTurn([=] { close(file); },                   // RACE
         [=] { Use(racy ? close(file) : 0); });  // RACE
}

SCENARIO(descriptor_used_after_its_number_is_reused, "race") {
  const int file = OpenNull();
  OrderedUnlessRacy(
      [=] {
        close(file);  // RACE
        REQUIRE(OpenNull() == file);
      },
      [=] { Use(write(file, "x", 1)); });  // RACE
}

SCENARIO(number_reused_by_every_kind_of_call, "none") {
  const int number = OpenNull();
  close(number);
  const auto use = [=](int file) {
    return REQUIRE(file == number), Use(write(file, "x", 1)), file;
  };
  const auto plainly = [=] { close(use(OpenNull())); };
  const auto as_stream = [=] {
    FILE* stream = fopen("/dev/null", "w");
    use(fileno(stream)), fclose(stream);
  };
  const auto closed_unseen = [=] { syscall(SYS_close, use(OpenNull())); };
  const auto opened_unseen = [=] {
    close(use(static_cast<int>(syscall(SYS_openat, AT_FDCWD, "/dev/zero", O_RDWR))));
  };
  InTurn(plainly, plainly, as_stream, as_stream, plainly, closed_unseen, plainly, closed_unseen,
         opened_unseen, plainly);
}

SCENARIO(number_reused_by_windows, "none") {
  racegate::Launch launch("files");
  for (int index = 0; index < 3; ++index) {
    const racegate::Window window(launch, index);
    const int file = OpenNull();
    Use(write(file, "x", 1));
    close(file);
  }
}

}  // namespace
