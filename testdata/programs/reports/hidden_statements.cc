// A known race, and a new statement on the same bytes. The data is large enough for both to be hot.
//
//   hidden_statements SHAPE before|after|locked|absent early|late
//
// The new statement runs before or after the known one, or under the other thread's lock, or not at
// all. The two are the earlier or the later side of their races.

#include <atomic>
#include <cstring>
#include <mutex>
#include <string_view>
#include <thread>

constexpr int kRows = 4096;
constexpr int kColumns = 8;
alignas(64) long cells[kRows][kColumns];
long source[kColumns];
long sink;
std::mutex lock;
volatile int columns = kColumns;

[[gnu::noinline]] void KnownScatter(long* row) { row[1] += 1; }
[[gnu::noinline]] void NewScatter(long* row) { row[1] *= 3; }

[[gnu::noinline]] void KnownLoop(long* row) {
  for (int i = 0, count = columns; i < count; ++i) row[i] = i;
}
[[gnu::noinline]] void NewLoop(long* row) {
  for (int i = 0, count = columns; i < count; ++i) row[i] = -i;
}

[[gnu::noinline]] void KnownCopy(long* row) { std::memcpy(row, source, columns * sizeof(long)); }
[[gnu::noinline]] void NewCopy(long* row) { std::memset(row, 1, columns * sizeof(long)); }

[[gnu::noinline]] void KnownRead(long* row) { sink += row[1]; }
[[gnu::noinline]] void NewRead(long* row) { sink ^= row[1]; }

[[gnu::noinline]] inline void Store(long* cell) { *cell = 7; }
[[gnu::noinline, clang::disable_tail_calls]] void KnownCaller(long* row) { Store(row + 1); }
[[gnu::noinline, clang::disable_tail_calls]] void NewCaller(long* row) { Store(&row[1]); }

// clang-format off
[[gnu::noinline]] void KnownLines(long* row) {
  row[1] =  // The write, and then the read.
      row[1] * 5;
}
// clang-format on

[[gnu::noinline]] void Other() {
  const std::lock_guard hold(lock);
  cells[kRows / 2][1] = 2;
}

using Statement = void (*)(long*);

[[gnu::noinline]] void OnEachRow(Statement statement, int step) {
  for (int i = 0; i < kRows; ++i) statement(cells[i * step % kRows]);
}

// Relaxed: they fix the schedule, and order nothing.
std::atomic<int> turn;
void Await(int mine) {
  while (turn.load(std::memory_order_relaxed) != mine) std::this_thread::yield();
}
void Pass() { turn.fetch_add(1, std::memory_order_relaxed); }

int main(int, char** argv) {
  const struct {
    std::string_view name;
    Statement known;
    Statement fresh;
    int step;
  } shapes[] = {
      {"scatter", KnownScatter, NewScatter, 1237}, {"loop", KnownLoop, NewLoop, 1},
      {"copy", KnownCopy, NewCopy, 1237},          {"read", KnownRead, NewRead, 1237},
      {"mixed", KnownScatter, NewRead, 1237},      {"caller", KnownCaller, NewCaller, 1237},
      {"lines", KnownLines, NewScatter, 1237},
  };
  const std::string_view when = argv[2];
  const int my_turn = std::string_view(argv[3]) == "early" ? 0 : 1;
  std::thread other([=] {
    Await(1 - my_turn);
    Other();
    Pass();
    Await(2);
  });
  Await(my_turn);
  for (const auto& shape : shapes) {
    if (shape.name != argv[1]) continue;
    if (when == "before") OnEachRow(shape.fresh, shape.step);
    OnEachRow(shape.known, shape.step);
    if (when == "after") OnEachRow(shape.fresh, shape.step);
    if (when == "locked") {
      const std::lock_guard hold(lock);
      OnEachRow(shape.fresh, shape.step);
    }
  }
  // A release, so that what is pending gets checked now.
  static std::atomic<bool> done;
  done.store(true, std::memory_order_release);
  Pass();
  other.join();
}
