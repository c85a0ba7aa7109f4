// Uses oneTBB's tasks and allocator, and throws through its wait.

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/scalable_allocator.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>

extern "C" int RunPlugin(int racy) {
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism, 2);
  auto* value = static_cast<volatile int*>(scalable_calloc(1, sizeof(int)));
  *value = 1;
  std::atomic<bool> written = false;
  tbb::task_group group;
  tbb::task_arena(2).execute([&] {
    group.run([&] {
      *value = *value + 1;  // RACE
      written.store(true, std::memory_order_relaxed);
      throw 1;
    });
    while (!written.load(std::memory_order_relaxed)) std::this_thread::yield();
    if (racy) *value = 2;  // RACE
    try {
      group.wait();
    } catch (int) {
      *value = *value - 2;
    }
  });
  const int status = *value;
  scalable_free(const_cast<int*>(value));
  return status;
}
