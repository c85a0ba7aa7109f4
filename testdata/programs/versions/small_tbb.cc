// As much of oneTBB's library as one parallel_for needs, on one thread, to be linked statically.

#include <ittnotify.h>
#include <oneapi/tbb/parallel_for.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <thread>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): the names are oneTBB's.
namespace tbb::detail::r1 {
namespace {

// Each chunk's task is queued here. It would race with itself, if it were checked as the program
// is.
std::vector<d1::task*> ready;
d1::task_group_context* running = nullptr;

// As oneTBB does with the stacks of suspended tasks. Its atomics are not seen.
void MapAndUnmapElsewhere() {
  std::atomic<void*> stack{nullptr};
  std::thread worker([&] {
    while (stack == nullptr) std::this_thread::yield();
    munmap(stack, 1);
    stack = nullptr;
  });
  stack = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  worker.join();
}

}  // namespace

void spawn(d1::task& task, d1::task_group_context&) { ready.push_back(&task); }

void execute_and_wait(d1::task& root, d1::task_group_context& context, d1::wait_context&,
                      d1::task_group_context&) {
  // From the program, these would be the release of a mutex that it does not hold.
  __itt_sync_create(&running, "mutex", "scheduler", __itt_attr_mutex);
  __itt_sync_releasing(&running);
  MapAndUnmapElsewhere();
  d1::execution_data data{running = &context, 0, d1::no_slot};
  for (ready.push_back(&root); !ready.empty();) {
    d1::task* task = ready.back();
    for (ready.pop_back(); task != nullptr;) task = task->execute(data);
  }
}

void* allocate(d1::small_object_pool*& pool, size_t size) {
  pool = reinterpret_cast<d1::small_object_pool*>(&ready);
  return std::aligned_alloc(d1::task_alignment,
                            (size / d1::task_alignment + 1) * d1::task_alignment);
}
void* allocate(d1::small_object_pool*& pool, size_t size, const d1::execution_data&) {
  return allocate(pool, size);
}
void deallocate(d1::small_object_pool&, void* object, size_t, const d1::execution_data&) {
  std::free(object);
}

void initialize(d1::task_group_context&) { running = nullptr; }
void destroy(d1::task_group_context&) { running = nullptr; }
void notify_waiters(uintptr_t) { ready.shrink_to_fit(); }
bool is_group_execution_cancelled(d1::task_group_context& context) { return &context != running; }
d1::slot_id execution_slot(const d1::execution_data* data) { return data->original_slot; }
int max_concurrency(const d1::task_arena_base*) { return 4; }

}  // namespace tbb::detail::r1
// NOLINTEND(readability-identifier-naming)
