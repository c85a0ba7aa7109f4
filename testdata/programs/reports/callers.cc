// One known race, reached in several ways; see baseline_test.py.
//
//   callers KERNEL BUFFER WHO [EXTRA]
//
// KERNEL names the launch, and BUFFER is a or b. WHO is `workers`, or `helping` if the main thread
// takes one window. EXTRA adds the race of another kernel with the same stacks.

#include <racegate/annotations.h>

#include <string_view>
#include <thread>
#include <vector>

struct Task {
  virtual ~Task() = default;
  virtual void Run(int index) = 0;
};

template <typename Body>
void ForEach(int count, const Body& body) {
  for (int i = 0; i < count; ++i) body(i);
}

[[gnu::noinline]] void FillRow(int* row, int count) {
  ForEach(count, [&](int x) { row[x] = x; });
}

struct Pad : Task {
  void Run(int index) override { FillRow(data + 16 * index, 17); }
  int* data = nullptr;
};

struct Pool : Pad {
  void Run(int index) override { FillRow(data + 16 * index, 17); }
};

void Work(const racegate::Launch* launch, Task* task, int index) {
  const racegate::Window window(*launch, index);
  task->Run(index);
}

void Schedule(const char* name, Task& task, bool helping) {
  const racegate::Launch launch(name);
  std::thread first(Work, &launch, &task, 0);
  if (helping) {
    const racegate::Window window(launch, 1);
    task.Run(1);
  } else {
    std::thread(Work, &launch, &task, 1).join();
  }
  first.join();
}

int main(int argc, char** argv) {
  std::vector<int> a(64);
  std::vector<int> b(64);
  Pad pad;
  Pool pool;
  Pad& task = std::string_view(argv[1]) == "other-caller" ? pool : pad;
  task.data = *argv[2] == 'a' ? a.data() : b.data();
  const char* const names[] = {&task == &pool ? "pad" : argv[1], "extra"};
  for (volatile int i = 0; i < argc - 3; i = i + 1) Schedule(names[i], task, *argv[3] == 'h');
}
