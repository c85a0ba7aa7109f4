// Nothing is forgotten, however much a program does. SCALE is a percentage of the full sizes; the
// default is quick.

#include <sys/mman.h>

#include <iterator>

#include "testdata/programs/locks/mutex.h"

namespace {

Mutex mutex;

long Scaled(long full) {
  const char* percent = getenv("SCALE");
  return full * (percent != nullptr ? strtol(percent, nullptr, 10) : 2) / 100;
}

// Produce and Consume race across whatever the two threads do in between.
template <typename Work>
void RaceAcross(Work work) {
  static Mutex order;
  const auto pass = [] { order.Lock(), order.Unlock(); };
  HandOver(pass, [&] { pass(), work(); });
}

template <typename Work>
pthread_t Start(Work& work) {
  pthread_t thread;
  const auto run = [](void* given) -> void* { return (*static_cast<Work*>(given))(), nullptr; };
  REQUIRE(pthread_create(&thread, nullptr, run, &work) == 0);
  return thread;
}

long ResidentKiB() {
  char line[128] = {};
  FILE* file = fopen("/proc/self/statm", "r");
  REQUIRE(file != nullptr && fgets(line, sizeof line, file) != nullptr);
  fclose(file);
  return strtol(strchr(line, ' '), nullptr, 10) * getpagesize() / 1024;
}

char* Map(size_t size) {
  void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(bytes != MAP_FAILED);
  return static_cast<char*>(bytes);
}

template <typename Bottom>
__attribute__((noinline)) int Descend(int depth, Bottom bottom) {
  int (*volatile next)(int, Bottom) = Descend;
  return depth == 0 ? (bottom(), 0) : next(depth - 1, bottom) + 1;
}

// One site for each of the 2^kBits stacks.
template <int kBits>
__attribute__((noinline)) void Branch(long index, volatile char* bytes) {
  if constexpr (kBits == 0) {
    bytes[index] = 1;  // RACE: many_different_races
  } else if ((index >> (kBits - 1) & 1) != 0) {
    Branch<kBits - 1>(index, bytes), Use(0);
  } else {
    Branch<kBits - 1>(index, bytes), Use(0L);
  }
}

}  // namespace

// RACY-REPORT: Produce
SCENARIO(live_threads, "race") {
  RaceAcross([] {
    static pthread_t threads[1000];
    static pthread_barrier_t all_alive;
    static int count;
    const long alive = Scaled(900) + 100;
    pthread_barrier_init(&all_alive, nullptr, alive);
    auto work = [] { pthread_barrier_wait(&all_alive), mutex.Lock(), ++count, mutex.Unlock(); };
    for (long i = 0; i < alive; ++i) threads[i] = Start(work);
    for (long i = 0; i < alive; ++i) pthread_join(threads[i], nullptr);
  });
}

// RACY-REPORT: Produce
SCENARIO(short_threads, "race") {
  RaceAcross([] {
    long count = 0;
    while (count < Scaled(50'000)) RunThreads([&] { ++count; });
  });
}

// RACY-REPORT: or a later thread, long ended
SCENARIO(thread_of_long_ago, "race") {
  Turn turn;
  const auto create_many = [&] {
    for (int i = 0; i < 8300; ++i) RunThreads([&] { i == 5 ? Produce() : void(); });
    turn.Pass();
  };
  RunThreads(create_many, [&] { turn.Await(1), racy ? Consume() : void(); });
  Consume();
}

// RACY-REPORT: Produce
SCENARIO(many_mutexes, "race") {
  RaceAcross([] {
    const long count = Scaled(1'000'000);
    auto* mutexes = new Mutex[count];
    for (long i = 0; i < count; ++i) Nest(mutex, mutexes[i]);
    delete[] mutexes;
  });
}

// RACY-REPORT: Produce
SCENARIO(many_locks_held, "race") {
  RaceAcross([] {
    static Mutex mutexes[500];
    for (Mutex& each : mutexes) each.Lock();
    Consume();
    for (Mutex& each : mutexes) each.Unlock();
  });
}

SCENARIO(long_cycle, "lock-order") {
  constexpr int kLength = 50;
  static Mutex ring[kLength];
  static int next;
  static Turn turn;
  auto work = [] {
    const int place = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED);
    turn.Await(place);
    if (racy || place + 1 < kLength) Nest(ring[place], ring[(place + 1) % kLength]);  // RACE
    turn.Pass();
  };
  pthread_t threads[kLength];
  for (pthread_t& thread : threads) thread = Start(work);
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
}

SCENARIO(huge_buffer, "race") {
  const size_t size = Scaled(2L << 30);
  char* bytes = Map(size + 1);
  InTurn([&] { memset(bytes, 1, size); },               // RACE
         [&] { Use(bytes[racy ? size - 1 : size]); });  // RACE
}

// The mutex keeps the first page in lines, which must not spread to the others.
// RACY-REPORT: Produce
SCENARIO(strided_buffer_beside_its_mutex, "race") {
  RaceAcross([] {
    static struct alignas(4096) {
      Mutex mutex;
      float values[4 << 20];
    } image;
    static int others[4096];
    for (float& value : image.values) value = 1;
    const long before = ResidentKiB();
    for (unsigned round = 0; round < 400; ++round) {
      image.mutex.Lock();
      for (unsigned i = 0; i < 40; ++i) ++*Opaque(&others[(round + i * i * i) * 97 % 4096]);
      float* const values = Opaque(image.values);
      for (size_t i = 0; i < std::size(image.values); i += 64) values[i] = 2;
      image.mutex.Unlock();
    }
    REQUIRE(ResidentKiB() - before < 16 << 10);
  });
}

SCENARIO(sparse_mapping, "race") {
  constexpr size_t kSize = size_t{32} << 30;
  constexpr size_t kStep = kSize / 512;
  char* bytes = Map(kSize);
  const auto touch = [&](size_t first) {
    for (size_t at = first; at < kSize; at += kStep) bytes[at] = 1;  // RACE
  };
  InTurn([&] { touch(0); }, [&] { touch(racy ? kSize - kStep : 1); });
  munmap(bytes, kSize);
}

// RACY-REPORT: Produce
SCENARIO(deep_stack, "race") {
  InTurn([] { Descend(10'000, Produce); }, [] { Descend(10'000, racy ? Consume : [] {}); });
}

// RACY-REPORT: Produce
SCENARIO(many_synchronizations, "race") {
  RaceAcross([] {
    static int flag;
    for (long i = Scaled(50'000'000); i > 0; --i)
      __atomic_store_n(Opaque(&flag), 1, __ATOMIC_RELEASE);
  });
}

// Both threads leave a spin at once, on a byte that nothing has touched.
SCENARIO(at_the_same_instant, "race") {
  static char bytes[2];
  static int arrived;
  const auto write = [](char& byte) {
    __atomic_add_fetch(&arrived, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&arrived, __ATOMIC_RELAXED) < 2) {
    }
    *Opaque(&byte) = 1;  // RACE
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
  };
  RunThreads([&] { write(bytes[0]); }, [&] { write(bytes[racy ? 0 : 1]); });
}

// RACY-COUNT: 1
SCENARIO(race_hit_often, "race") {
  static volatile int counters[2];
  const auto count = [](volatile int& counter) {
    Mutex own;
    for (long round = Scaled(1'000'000); round > 0; --round) {
      for (int i = 0; i < 1000; ++i) counter = i;  // RACE
      own.Lock(), own.Unlock();
    }
  };
  RunThreads([&] { count(counters[0]); }, [&] { count(counters[racy ? 0 : 1]); });
}

SCENARIO(many_different_races, "race") {
  static char bytes[2][1 << 17];
  const auto write = [](char* row) {
    for (long i = Scaled(100'000); i > 0; --i) Branch<17>(i, row);
  };
  InTurn([&] { write(bytes[0]); }, [&] { write(bytes[racy ? 0 : 1]); });
}

SCENARIO(steady_work_has_steady_memory, "none") {
  const auto work = [] {
    auto* own = new Mutex;
    auto* numbers = new int[300];
    for (int i = 0; i < 300; ++i) Opaque(numbers)[i] = i;
    int ends[2];
    REQUIRE(pipe(ends) == 0 && write(ends[1], numbers, 4) == 4);
    for (const int end : ends) close(end);
    Nest(mutex, *own);
    delete[] numbers;
    delete own;
  };
  const auto batch = [&] {
    for (int i = 0; i < 20; ++i) work();
  };
  const long rounds = Scaled(20'000);
  for (int i = 0; i < 200; ++i) RunThreads(batch, batch);
  const long before = ResidentKiB();
  for (long i = 0; i < rounds; ++i) RunThreads(batch, batch);
  const long after = ResidentKiB();
  printf("%ld KiB, then %ld KiB\n", before, after);
  REQUIRE(after - before < 4096);
}
