// Each marked line must be counted as its mark says, at any level of optimization.

#include <pthread.h>
#include <racegate/annotations.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#define OUT_OF_LINE __attribute__((noinline))
#define IN_LINE inline __attribute__((always_inline))

int cells[16][64];
std::atomic<int> counter;

OUT_OF_LINE void Alone(int i) {
  cells[0][i] = i;  // SERIAL
}

OUT_OF_LINE void OnTwoThreads(int i) {
  cells[1][i] = i;  // PARALLEL
  if (i == 0) {
    cells[2][i] = 1;  // SERIAL
  }
}

// It makes no access of its own.
OUT_OF_LINE void OnlyCalls(int i) {
  OnTwoThreads(i);  // PARALLEL
  asm volatile("");
}

// Each thread runs a copy of its own.
IN_LINE void Inlined(int i) {
  cells[3][i] = i;  // PARALLEL
}

IN_LINE void InlinedInTurn(int i) {
  cells[4][i] = i;  // SERIAL
}

OUT_OF_LINE void InTurn(int i) {
  cells[5][i] = i;  // SERIAL
}

OUT_OF_LINE void BeforeAndAfter(int i) {
  cells[6][i] = i;  // SERIAL
}

OUT_OF_LINE void BeforeAndDuring(int i) {
  cells[7][i] = i;  // PARALLEL
}

OUT_OF_LINE void InPhases(int i) {
  cells[8][i] = i;  // SERIAL
}

OUT_OF_LINE void OnlyAtomic() {
  counter.fetch_add(1, std::memory_order_relaxed);  // PARALLEL
}

OUT_OF_LINE void InChild(int i) {
  cells[9][i] = i;  // SERIAL
}

OUT_OF_LINE void Tile(int i) {
  cells[10][i] = i;  // PARALLEL
}

OUT_OF_LINE void Whole(int i) {
  cells[11][i] = i;  // SERIAL
}

IN_LINE void LaunchTiles(int count) {
  const racegate::Launch launch("tiles");
  for (int i = 0; i < count; ++i) {
    const racegate::Window window(launch, i);
    Tile(i);  // PARALLEL
  }
}

OUT_OF_LINE void RunTiles(int count) {
  LaunchTiles(count);  // SERIAL
}

OUT_OF_LINE void RunWholes(int count) {
  for (int i = 0; i < count; ++i) {
    const racegate::Launch launch("wholes");
    const racegate::Window window(launch, i);
    Whole(i);  // SERIAL
  }
}

template <typename Body>
OUT_OF_LINE void OnThreads(int count, const Body& body) {
  std::thread other;
  if (count > 1) other = std::thread(body, 1);
  body(0);
  if (count > 1) other.join();
}

namespace nn {
template <typename T>
OUT_OF_LINE T Blur(int threads) {
  OnThreads(threads, [](int i) { cells[12][i] = i; });
  return cells[12][0];
}
}  // namespace nn

int main(int /*count*/, char** words) {
  const int threads = static_cast<int>(std::strtol(words[1], nullptr, 10));
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 2);
  Alone(0);
  Alone(1);
  BeforeAndAfter(0);
  for (int i = 2; i < 20; ++i) {
    std::thread([i] {
      InTurn(i);
      InlinedInTurn(i);
    }).join();
    InlinedInTurn(0);
    BeforeAndDuring(0);
  }
  std::thread worker([&] {
    OnlyCalls(1);
    Inlined(1);
    BeforeAndAfter(1);
    BeforeAndDuring(1);
    OnlyAtomic();
    InPhases(1);
    pthread_barrier_wait(&barrier);
  });
  OnlyCalls(0);
  Inlined(0);
  BeforeAndDuring(0);
  OnlyAtomic();
  pthread_barrier_wait(&barrier);
  InPhases(0);
  worker.join();
  BeforeAndAfter(2);
  if (fork() == 0) {
    InChild(0);
    _exit(0);
  }
  wait(nullptr);
  RunTiles(threads + 2);  // SERIAL
  RunWholes(threads + 2);
  return nn::Blur<int>(threads);
}
