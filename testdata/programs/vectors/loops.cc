// Loops that are checked as a whole must still give each byte, and each line, exactly.

#include <stdint.h>

#include "testdata/harness/scenario.h"

namespace {

typedef uint8_t Bytes __attribute__((vector_size(16), aligned(1), may_alias));

int Hidden(int value) { return *Opaque(&value); }

[[gnu::noinline]] void FillTile(float* tile, int rows, int columns, int pitch) {
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < columns; ++x) tile[y * pitch + x] = x;  // RACE
  }
}

SCENARIO(tiles_side_by_side, "race") {
  static float image[40 * 64];
  RunThreads([] { FillTile(image, Hidden(40), Hidden(racy ? 31 : 30), Hidden(64)); },
             [] { FillTile(image + 30, Hidden(40), Hidden(34), Hidden(64)); });
}

[[gnu::noinline]] void FillBackwards(uint16_t* last, long count, long step) {
  for (long i = 0; i < count; ++i) last[-i * step] = i;  // RACE
}

SCENARIO(interleaved_channels, "race") {
  static uint16_t samples[600];
  RunThreads([] { FillBackwards(samples + 599, Hidden(100), Hidden(2)); },
             [] { FillBackwards(samples + 598, Hidden(100), Hidden(racy ? 3 : 4)); });
}

SCENARIO(early_exit, "race") {
  static int keys[100];
  keys[racy ? 50 : 49] = 1;
  RunThreads(
      [] {
        const int* key = Opaque(keys);
        int i = 0;
        while (i < 100 && key[i] == 0) ++i;  // RACE
        Use(i);
      },
      [] { Opaque(keys)[50] = 1; });  // RACE
}

[[gnu::noinline]] void Accumulate(int* sums, int* statistics, int count, bool wanted) {
  for (int i = 0; i < count; ++i) {
    sums[i] += i;
    if (wanted) statistics[i] = i;  // RACE
  }
}

SCENARIO(guarded_store, "race") {
  static int sums[2][50];
  static int statistics[50];
  RunThreads([] { Accumulate(sums[0], Opaque(statistics), Hidden(50), Hidden(true)); },
             [] { Accumulate(sums[1], Opaque(statistics), Hidden(50), Hidden(racy)); });
}

struct Iterator {
  uint8_t* base;
  long offset;
  long step;
  long end;
};

[[gnu::noinline]] void Clear(Iterator& at) {
  for (; at.offset < at.end; at.offset += at.step) {
    *reinterpret_cast<Bytes*>(at.base + at.offset) = Bytes{};  // RACE
  }
}

SCENARIO(iterator_overshoots, "race") {
  static uint8_t row[512];
  RunThreads(
      [] {
        Iterator left = {row, 0, 16, racy ? 257 : 256};
        Clear(*Opaque(&left));
      },
      [] {
        Iterator right = {row, 256, 16, 512};
        Clear(*Opaque(&right));
      });
}

[[gnu::noinline]] int SumOfProducts(const int* values, const int* factor, int count) {
  int sum = 0;
  for (int i = 0; i < count; ++i) {
    const int value = values[i];
    sum += value * *factor;  // RACE
  }
  return sum;
}

SCENARIO(hoisted_load_keeps_its_line, "race") {
  static int values[64];
  static int factor;
  RunThreads([] { Use(SumOfProducts(Opaque(values), Opaque(&factor), Hidden(racy ? 64 : 0))); },
             [] { *Opaque(&factor) = 2; });  // RACE
}

[[gnu::noinline]] void StoreToOne(bool first, int* one, int* other) {
  if (first) {
    *one = 1;
  } else {
    *other = 1;  // RACE
  }
}

SCENARIO(branches_keep_their_lines, "race") {
  static int own;
  static int shared;
  RunThreads([] { StoreToOne(Hidden(!racy), Opaque(&own), Opaque(&shared)); },
             [] { Use(*Opaque(&shared)); });  // RACE
}

// The first line's mark stands for all three, but only until the thread synchronizes.
[[gnu::noinline]] void Brighten(int* pixels, int count) {
  for (int i = 0; i < count; ++i) {
    int* pixel = &pixels[Hidden(i / 4) * 3];
    pixel[0] += 1;
    pixel[1] += 2;
    pixel[2] += 3;  // RACE
  }
}

SCENARIO(lines_that_share_a_probe, "race") {
  static int pixels[3 * 40];
  static pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 2);
  RunThreads(
      [] {
        for (int round = 0, rounds = Hidden(2); round < rounds; ++round) {
          Brighten(pixels, 4 * 30);
          pthread_barrier_wait(&barrier);
        }
      },
      [] {
        pthread_barrier_wait(&barrier);
        Use(Opaque(pixels)[racy ? 3 * 30 - 1 : 3 * 30]);  // RACE
        pthread_barrier_wait(&barrier);
      });
}

SCENARIO(local_that_escapes_as_a_distance, "race") {
  static char origin;
  static uintptr_t distance;
  Turn turn;
  RunThreads(
      [&] {
        int local[2];
        __atomic_store_n(&distance, uintptr_t(local) - uintptr_t(Opaque(&origin)),
                         __ATOMIC_RELEASE);
        static_cast<volatile int*>(local)[Hidden(0)] = 1;  // RACE
        turn.Pass();
        turn.Await(2);
      },
      [&] {
        turn.Await(1);
        const uintptr_t address =
            uintptr_t(Opaque(&origin)) + __atomic_load_n(&distance, __ATOMIC_ACQUIRE);
        Use(reinterpret_cast<int*>(address)[racy ? 0 : 1]);  // RACE
        turn.Pass();
      });
}

SCENARIO(lock_inside_loop, "race") {
  static int slots[32];
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  Turn turn;
  const auto update = [](bool locks) {
    for (int i = 0, count = Hidden(32); i < count; ++i) {
      if (locks) pthread_mutex_lock(&mutex);
      ++slots[i];  // RACE
      if (locks) pthread_mutex_unlock(&mutex);
    }
  };
  RunThreads(
      [&] {
        update(true);
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        update(!racy);
      });
}

}  // namespace
