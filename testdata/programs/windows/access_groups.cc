// Many windows on the same bytes, and many turns on the same atomic.

#include <cstring>

#include "testdata/programs/windows/workers.h"

namespace {

constexpr int kReaders = 50;
constexpr int kLate = 40;

char input[128];
int flags[kReaders];

// Each reader raises a flag of its own. A last window awaits them, if racy all but one, and writes.
template <typename Read, typename Write>
void WriteAfterReaders(const Read& read, const Write& write) {
  RunWindows(kReaders + 1, [&](int index) {
    if (index < kReaders) {
      read(index);
      return __atomic_store_n(&flags[index], 1, __ATOMIC_RELEASE);
    }
    for (int i = 0; i < kReaders; ++i) {
      if (!racy || i != kLate) Use(__atomic_load_n(&flags[i], __ATOMIC_ACQUIRE));
    }
    write();
  });
}

// RACY-REPORT: window 40
SCENARIO(one_of_many_readers_is_not_awaited, "race") {
  WriteAfterReaders([](int) { Use(*Opaque(input)); },  // RACE
                    [] { *Opaque(input) = 1; });       // RACE
}

// RACY-REPORT: which bytes that one used was not kept
SCENARIO(one_of_many_scattered_readers_is_not_awaited, "unchecked") {
  const auto read = [](int) {
#pragma nounroll
    for (int i = 0; i < 3; ++i) Use(Opaque(input)[ptrdiff_t{5} * i * i]);
  };
  WriteAfterReaders(read, [] { Opaque(input)[5] = 1; });
}

// RACY-REPORT: window 40
SCENARIO(one_of_many_readers_locks_is_not_held, "race") {
  static Mutex locks[kReaders];
  RunWindows(kReaders + 1, [](int index) {
    const auto takes = [&](int i) { return index < kReaders ? i == index : !racy || i != kLate; };
    for (int i = 0; i < kReaders; ++i) {
      if (takes(i)) locks[i].Lock();
    }
    Use(*Opaque(input));                        // RACE
    if (index == kReaders) *Opaque(input) = 1;  // RACE
    for (int i = 0; i < kReaders; ++i) {
      if (takes(i)) locks[i].Unlock();
    }
  });
}

SCENARIO(groups_of_nested_launches_reuse_a_block, "none") {
  OnOneWorker(3, [](int) {
    char* block = static_cast<char*>(calloc(1, 64));
    int left = kReaders;
    RunWindows(kReaders, [&](int) {
      Use(*Opaque(block));
      if (__atomic_sub_fetch(&left, 1, __ATOMIC_ACQ_REL) == 0) free(block);
    });
  });
}

constexpr int kTiles = 300;
constexpr int kTileBytes = 1000;

// Tile i starts at byte i.
OUT_OF_LINE void ReadTile(const char* bytes, int index) {
  char copy[kTileBytes];
  memcpy(copy, Opaque(bytes) + index, kTileBytes);
  Use(*Opaque(copy));
}

// RACY-REPORT: window 299
SCENARIO(write_to_the_end_of_the_last_sliding_tile, "race") {
  static char bytes[2 * kTileBytes];
  RunWindows(kTiles + 1, [](int index) {
    if (index < kTiles) return ReadTile(bytes, index);
    Opaque(bytes)[kTiles + kTileBytes - (racy ? 2 : 1)] = 1;  // RACE
  });
}

// RACY-REPORT: window 299
SCENARIO(write_ahead_of_sliding_tiles, "race") {
  static char bytes[2 * kTileBytes];
  RunWindows(kTiles, [](int index) {
    if (index == 0) Opaque(bytes)[kTiles + kTileBytes - (racy ? 2 : 1)] = 1;  // RACE
    ReadTile(bytes, index);
  });
}

// RACY-REPORT: window 200
SCENARIO(one_sliding_tile_is_not_awaited, "race") {
  static char bytes[2 * kTileBytes];
  static int done[kTiles];
  RunWindows(kTiles + 1, [](int index) {
    if (index < kTiles) {
      ReadTile(bytes, index);
      return __atomic_store_n(&done[index], 1, __ATOMIC_RELEASE);
    }
    for (int i = 0; i < kTiles; ++i) {
      if (!racy || i != 200) Use(__atomic_load_n(&done[i], __ATOMIC_ACQUIRE));
    }
    Opaque(bytes)[kTileBytes / 2] = 1;  // RACE
  });
}

SCENARIO(sliding_tiles_of_nested_launches_reuse_a_block, "none") {
  OnOneWorker(3, [](int) {
    char* block = static_cast<char*>(calloc(2, kTileBytes));
    RunWindows(kTiles, [&](int index) { ReadTile(block, index); });
    Fill(block, 2 * kTileBytes);
    free(block);
  });
}

// The last window writes beside the rectangles, between their rows. In the racy twin it writes a
// byte that only the last few have read.
SCENARIO(write_between_the_rows_of_sliding_rectangles, "race") {
  constexpr int kSide = 24;
  constexpr int kSteps = 20;
  constexpr int kLast = kSteps + kSide - 2;
  static int image[kLast + 1][100];
  RunWindows(kSteps * kSteps + 1, [](int index) {
    if (index == kSteps * kSteps) {
      Opaque(image[kLast])[racy ? kLast : kLast + 1] = 1;  // RACE
      return;
    }
    const int* corner = Opaque(&image[index / kSteps][index % kSteps]);
    int sum = 0;
    for (int y = 0; y < kSide; ++y) {
      for (int x = 0; x < kSide; ++x) sum += corner[100 * y + x];  // RACE
    }
    Use(sum);
    __atomic_fetch_add(flags, 1, __ATOMIC_RELEASE);
  });
}

// A mutex that only excludes orders the two windows in this run.
SCENARIO(write_after_the_twentieth_turn, "race") {
  constexpr int kTurns = 20;
  static Mutex lock;
  racegate::Launch launch("kernel");
  Turn turn;
  const auto work = [&](int index) {
    const racegate::Window window(launch, index);
    for (int step = index; step < 2 * kTurns + 2; step += 2) {
      turn.Await(step);
      lock.Lock(), lock.Unlock();
      if (index == 1) Use(__atomic_load_n(flags, __ATOMIC_ACQUIRE));
      if (step == 2 * kTurns - 2) *Opaque(input) = 1;  // RACE
      if (index == 0) __atomic_store_n(&flags[racy && step == 2 * kTurns - 2], 1, __ATOMIC_RELEASE);
      lock.Lock(), lock.Unlock();
      if (step == 2 * kTurns - 1) __atomic_store_n(&flags[2], 1, __ATOMIC_RELEASE);
      turn.Pass();
    }
  };
  const auto reader = [&] {
    const racegate::Window window(launch, 2);
    turn.Await(2 * kTurns + 2);
    lock.Lock(), lock.Unlock();
    Use(__atomic_load_n(&flags[2], __ATOMIC_ACQUIRE));
    Use(*Opaque(input));  // RACE
  };
  RunThreads([&] { work(0); }, [&] { work(1); }, reader);
}

}  // namespace
