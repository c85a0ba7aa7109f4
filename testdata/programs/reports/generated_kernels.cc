// Runs seeded random kernels whose workers overlap, each as a test of its own, and prints which
// bytes every thread or window touches. numbers_test.py holds the report against that.
//
//   object TEST ADDRESS SIZE
//   buffer TEST ADDRESS SIZE
//   touch  TEST LAUNCH WHO FUNCTION ADDRESS SIZE STRIDE COUNT
//   traits TEST WORD...

#include <pthread.h>
#include <racegate/annotations.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "analyzer/abi/abi.h"

namespace {

constexpr size_t kObjectBytes = 12'288;

// `count` runs of `size` bytes.
struct Rows {
  char* first;
  size_t size;
  size_t stride;
  size_t count;
};

using Vector = char __attribute__((vector_size(16)));

#define STATEMENT __attribute__((noinline)) void

STATEMENT SetRows(Rows rows) {
  for (size_t y = 0; y < rows.count; ++y) std::memset(rows.first + y * rows.stride, 1, rows.size);
}

STATEMENT StoreVectors(Rows rows) {
  for (size_t y = 0; y < rows.count; ++y) {
    for (size_t x = 0; x < rows.size; x += sizeof(Vector)) {
      const Vector lanes{1, 2};
      std::memcpy(rows.first + y * rows.stride + x, &lanes, sizeof lanes);
    }
  }
}

// The compiler cannot tell the addresses beforehand.
STATEMENT StoreBytes(Rows rows) {
  for (volatile size_t i = rows.size * rows.count; i > 0;) {
    const size_t next = i - 1;
    i = next;
    rows.first[next % rows.count * rows.stride + next / rows.count] = 1;
  }
}

STATEMENT ReadBytes(Rows rows) {
  int sum = 0;
  for (size_t y = 0; y < rows.count; ++y) {
    for (size_t x = 0; x < rows.size; ++x) sum += rows.first[y * rows.stride + x];
  }
  asm volatile("" : : "r"(sum));
}

struct Statement {
  const char* name;
  void (*run)(Rows);
  size_t unit;
};

constexpr Statement kStatements[] = {{"SetRows", SetRows, 1},
                                     {"StoreVectors", StoreVectors, sizeof(Vector)},
                                     {"StoreBytes", StoreBytes, 1},
                                     {"ReadBytes", ReadBytes, 1}};

struct Step {
  const Statement* statement;
  Rows rows;
};
using Piece = std::vector<Step>;
using Pieces = std::vector<Piece>;

char globals_a[kObjectBytes];
char globals_b[kObjectBytes];

class Kernel {
 public:
  Kernel(int seed, char* on_stack) : random_(seed), name_(std::to_string(seed)) {
    windows_ = Below(3) != 0;
    in_turn_ = Below(2) == 0;
    scattered_ = Below(12) == 0;
    locks_rows_ = !scattered_ && Below(4) == 0;
    const size_t pieces = 2 + Below(5);
    workers_ = windows_ ? 1 + Below(3) : pieces;
    std::printf("traits %s%s%s%s%s\n", name_.c_str(), windows_ ? " windows" : "",
                in_turn_ ? " in_turn" : "", locks_rows_ ? " locks_rows" : "",
                scattered_ ? " scattered" : "");
    for (char* fixed : {globals_a, globals_b, on_stack}) {
      if (Below(3) == 0) AddObject(fixed);
    }
    while (objects_.empty() || Below(3) == 0) AddObject(blocks_.emplace_back(kObjectBytes).data());
    const Statement* statements[] = {&kStatements[Below(3)], &kStatements[Below(4)]};
    for (size_t left = 1 + Below(3); left > 0; --left) {
      launches_.push_back(Split(pieces, statements));
    }
  }

  void Run() {
    __racegate_test("Kernel", name_.c_str());
    pthread_barrier_init(&barrier_, nullptr, workers_ + 1);
    std::vector<std::thread> threads;
    threads.reserve(workers_);
    for (size_t worker = 0; worker < workers_; ++worker) {
      threads.emplace_back(&Kernel::Work, this, worker);
    }
    for (size_t left = launches_.size(); left > 0; --left) {
      if (windows_) launch_.emplace("generated");
      turn_.store(0, std::memory_order_relaxed);
      pthread_barrier_wait(&barrier_);
      pthread_barrier_wait(&barrier_);
      launch_.reset();
    }
    for (std::thread& thread : threads) thread.join();
    pthread_barrier_destroy(&barrier_);
    __racegate_test(nullptr, nullptr);
  }

 private:
  size_t Below(size_t limit) { return random_() % limit; }

  // Each half of it is a buffer, or none is. Only blocks are described, since a description ends
  // when its memory is freed.
  void AddObject(char* object) {
    objects_.push_back(object);
    std::printf("object %s %p %zu\n", name_.c_str(), object, kObjectBytes);
    if (blocks_.empty() || Below(2) == 0) return;
    for (char* half : {object, object + kObjectBytes / 2}) {
      racegate::DescribeBuffer("half", half, 4, {kObjectBytes / 2 / 128, 28}, {128, 4});
      std::printf("buffer %s %p %zu\n", name_.c_str(), half, kObjectBytes / 2);
    }
  }

  // Columns that overrun into their neighbours, or else stray runs anywhere.
  Pieces Split(size_t count, const Statement* const (&statements)[2]) {
    Pieces pieces(count);
    const size_t width = 8 + Below(40);
    const size_t stride = count * width + 48 + Below(20);
    const size_t rows = 1 + Below(24);
    const size_t start = Below(kObjectBytes - rows * stride);
    const size_t strays = scattered_ ? 1200 : 0;
    for (size_t index = 0; index < count; ++index) {
      const Statement* statement = statements[Below(2)];
      const auto add = [&](char* first, size_t size, size_t runs) {
        size = (size + statement->unit - 1) / statement->unit * statement->unit;
        pieces[index].push_back({statement, {first, size, stride, runs}});
        std::printf("touch %s %zu %s%zu %s %p %zu %zu %zu\n", name_.c_str(), launches_.size(),
                    windows_ ? "window" : "worker", index, statement->name, first, size, stride,
                    runs);
      };
      for (char* object : objects_) {
        if (strays == 0) add(object + start + index * width, width + Below(3) * Below(12), rows);
        for (size_t i = 0; i < strays; ++i) add(object + Below(kObjectBytes - 32), 3 + Below(2), 1);
      }
    }
    return pieces;
  }

  void Work(size_t worker) {
    pthread_setname_np(pthread_self(), ("worker" + std::to_string(worker)).c_str());
    for (const Pieces& pieces : launches_) {
      pthread_barrier_wait(&barrier_);
      for (size_t index = worker; index < pieces.size(); index += workers_) {
        // Relaxed: it fixes the schedule, and orders nothing.
        while (in_turn_ && turn_.load(std::memory_order_relaxed) != index) sched_yield();
        RunPiece(pieces[index], index);
        turn_.store(index + 1, std::memory_order_relaxed);
      }
      pthread_barrier_wait(&barrier_);
    }
  }

  void RunPiece(const Piece& piece, size_t index) {
    if (launch_) racegate_window_begin(launch_->handle(), static_cast<int64_t>(index));
    // It is the piece's own, so it orders nothing. But the accesses before it are then checked.
    std::mutex& own = own_locks_[index];
    for (const auto& [statement, rows] : piece) {
      const size_t at_once = locks_rows_ ? 1 : rows.count;
      for (size_t y = 0; y < rows.count; y += at_once) {
        statement->run({rows.first + y * rows.stride, rows.size, rows.stride, at_once});
        if (locks_rows_) const std::lock_guard hold(own);
      }
    }
    const std::lock_guard hold(own);
    if (launch_) racegate_window_end(launch_->handle());
  }

  std::mt19937 random_;
  std::string name_;
  bool windows_;
  bool in_turn_;
  bool scattered_;
  bool locks_rows_;
  size_t workers_;
  std::vector<std::vector<char>> blocks_;
  std::vector<char*> objects_;
  std::vector<Pieces> launches_;
  std::optional<racegate::Launch> launch_;
  pthread_barrier_t barrier_{};
  std::atomic<size_t> turn_{0};
  std::mutex own_locks_[8];
};

}  // namespace

// Usage: generated_kernels FIRST_SEED COUNT
int main(int argc, char** argv) {
  if (argc != 3) return 2;
  char on_stack[kObjectBytes] = {};
  const int first = std::stoi(argv[1]);
  for (int seed = first; seed < first + std::stoi(argv[2]); ++seed) Kernel(seed, on_stack).Run();
}
