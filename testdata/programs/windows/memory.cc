// Which memory windows share, and which they only reuse.

#include <cerrno>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "testdata/programs/windows/workers.h"

namespace {

char shared[256];

thread_local std::vector<char> grown;
thread_local std::vector<std::vector<char>> nested;
thread_local std::map<int, int> counts;
thread_local std::unique_ptr<char[]> replaced;

OUT_OF_LINE void UseOwnFrame() {
  char local[64];
  Fill(local, sizeof local);
}

// What each racy twin does besides.
OUT_OF_LINE void Overlap(char* bytes, int index) {
  Opaque(bytes)[racy ? 0 : index] = 1;  // RACE: frames_made_in_a_window, thread_local_storage
}

OUT_OF_LINE void RunOneWindow(const racegate::Launch& launch, int index, char* target) {
  char before[32];
  racegate::Window window(launch, index);
  Fill(before, sizeof before);
  Opaque(target)[0] = 1;  // RACE: frame_between_launch_and_window, launchers_loop_variable
}

OUT_OF_LINE void RunWithOwnFrame(const racegate::Launch& launch, int index) {
  char local[16];
  RunOneWindow(launch, index, local);
}

OUT_OF_LINE void RunWithOneFrame(const racegate::Launch& launch) {
  char local[16];
  for (int index = 0; index < 3; ++index) RunOneWindow(launch, index, local);
}

OUT_OF_LINE void RunWithLocal(bool declared) {
  char local[64];
  if (declared) racegate::Scratch(local, sizeof local);
  OnOneWorker(2, [&](int) { Opaque(local)[0] = 1; });  // RACE: scratch_on_the_stack_ends
}

}  // namespace

SCENARIO(frames_made_in_a_window, "race") {
  RunWindows(4, [](int index) {
    UseOwnFrame();
    Overlap(shared, index);
  });
}

SCENARIO(launchers_locals_are_shared, "race") {
  int sums[4] = {};
  RunWindows(4, [&](int index) { Opaque(sums)[racy ? 0 : index] += index; });  // RACE
}

SCENARIO(launchers_variable_length_array_is_shared, "race") {
  char* bytes = static_cast<char*>(__builtin_alloca(*Opaque(&racy) + 8));
  racegate::Launch launch("kernel");
  for (int index = 0; index < 3; ++index) {
    RunOneWindow(launch, index, bytes + (racy ? 0 : index));  // RACE
  }
}

SCENARIO(launch_windows_and_locals_in_one_function, "race") {
  char before[8];
  racegate::Launch launch("kernel");
  char after[8];
  for (int index = 0; index < 4; ++index) {
    char of_iteration[16];
    racegate::Window window(launch, index);
    char of_window[16];
    Fill(of_iteration, sizeof of_iteration);
    Fill(of_window, sizeof of_window);
    Opaque(before)[racy ? 0 : index] = 1;  // RACE
    Opaque(after)[racy ? 0 : index] = 1;   // RACE
  }
}

SCENARIO(launchers_loop_variable, "race") {
  racegate::Launch launch("kernel");
  char outside[8];
  for (int index = 0; index < 3; ++index) {
    char inside[8];
    RunOneWindow(launch, index, racy ? outside : inside);
  }
}

SCENARIO(frame_between_launch_and_window, "race") {
  racegate::Launch launch("kernel");
  if (racy) RunWithOneFrame(launch);
  for (int index = 0; index < 3; ++index) RunWithOwnFrame(launch, index);
}

SCENARIO(launch_begun_in_a_frame_that_has_returned, "none") {
  std::optional<racegate::Launch> launch;
  const auto begin = [&]() OUT_OF_LINE {
    char deep[2048];
    Fill(deep, sizeof deep);
    launch.emplace("kernel");
  };
  begin();
  for (int index = 0; index < 3; ++index) {
    racegate::Window window(*launch, index);
    UseOwnFrame();
  }
}

SCENARIO(workers_locals_are_its_own, "none") {
  racegate::Launch launch("kernel");
  const auto work = [&] { RunWithOneFrame(launch); };
  RunThreads(work, work);
}

SCENARIO(windows_locals_are_shared_by_nested_windows, "race") {
  OnOneWorker(3, [](int) {
    char local[4];
    RunWindows(4, [&](int inner) { Opaque(local)[racy ? 0 : inner] = 1; });  // RACE
  });
}

SCENARIO(thread_local_storage, "race") {
  static thread_local char buffer[64];
  RunWindows(4, [](int index) {
    Fill(buffer, sizeof buffer);
    errno = index;
    Overlap(shared, index);
  });
}

SCENARIO(thread_local_containers, "none") {
  grown.resize(8);
  RunWindows(12, [](int index) {
    grown.resize(8 << index);
    Fill(grown.data(), 8);
    nested.emplace_back(16);
    for (std::vector<char>& each : nested) Fill(each.data(), 16);
    for (int key = 0; key <= index; ++key) ++counts[key];
    if (replaced != nullptr) Fill(replaced.get(), 16);
    if (index % 3 != 1) replaced = std::make_unique<char[]>(index < 6 ? 16 : 1 << 20);
  });
}

// The tables grow far past the first pages of their arrays, and are rehashed on the way.
SCENARIO(large_thread_local_caches, "race") {
  static thread_local std::unordered_map<int, int> table;
  static thread_local std::vector<std::unique_ptr<int>> boxes;
  static int* published;
  static int ready;
  constexpr int kWindows = 2'600;
  OnOneWorker(kWindows, [](int index) {
    for (int key = 8 * index - 8; key < 8 * index + 8; ++key) ++table[key];
    if (!boxes.empty()) ++*boxes.back();
    boxes.push_back(std::make_unique<int>());
    if (index == kWindows - 3) {
      published = new int[2];
      __atomic_store_n(&ready, 1, __ATOMIC_RELEASE);
    } else if (__atomic_load_n(&ready, __ATOMIC_ACQUIRE) != 0) {
      Opaque(published)[racy ? 0 : index % 2] = 1;  // RACE
    }
  });
}

// While the vector frees its old array, nothing that is thread-local leads to its elements.
SCENARIO(thread_local_vector_moves_its_elements, "none") {
  static thread_local std::vector<std::unique_ptr<int>> boxes;
  OnOneWorker(40, [](int) {
    if (!boxes.empty()) ++*boxes.back();
    boxes.push_back(std::make_unique<int>());
  });
}

SCENARIO(overlap_is_reported_after_a_free_of_other_bytes, "race") {
  static char output[4];
  RunWindows(4, [](int index) {
    Opaque(output)[racy ? 0 : index] = 1;  // RACE
    free(Opaque(malloc(16)));
  });
}

SCENARIO(block_of_a_pthread_key, "none") {
  static pthread_key_t key;
  pthread_key_create(&key, free);
  RunWindows(6, [](int) {
    if (pthread_getspecific(key) == nullptr) pthread_setspecific(key, malloc(64));
    Fill(pthread_getspecific(key), 64);
  });
}

SCENARIO(thread_local_pointer_does_not_own_the_output, "race") {
  static thread_local char* volatile output;
  std::vector<char> tensor(64);
  RunWindows(4, [&](int index) {
    output = tensor.data();
    output[racy ? 0 : index] = 1;  // RACE
  });
}

SCENARIO(freed_memory_is_reused, "race") {
  char* kept = static_cast<char*>(malloc(64));
  RunWindows(8, [&](int index) {
    std::vector<char> temporary(index % 2 == 0 ? 48 : 1 << 20);
    Fill(temporary.data(), 48);
    char* grown = static_cast<char*>(realloc(calloc(1, 16), 200));
    Fill(grown, 200);
    free(grown);
    Opaque(kept)[racy ? 0 : index] = 1;  // RACE
  });
  free(kept);
}

SCENARIO(freeing_what_another_window_reads, "race") {
  char* input = static_cast<char*>(calloc(1, 64));
  RunWindows(2, [&](int index) {
    if (index == 0) Use(*Opaque(input));  // RACE
    if (index == 1 && racy) free(input);  // RACE
  });
}

SCENARIO(block_of_an_outer_window_is_shared_by_nested_ones, "race") {
  OnOneWorker(2, [](int) {
    std::vector<char> buffer(16);
    RunWindows(4, [&](int inner) { Opaque(buffer.data())[racy ? 0 : inner] = 1; });  // RACE
  });
}

SCENARIO(copying_a_shared_pointer_does_not_order, "race") {
  const auto weights = std::make_shared<std::vector<int>>(4);
  const std::weak_ptr<std::vector<int>> weak = weights;
  RunWindows(4, [&](int index) {
    Use(Opaque(weak.lock().get())->size());
    const auto copy = weights;  // NOLINT(performance-unnecessary-copy-initialization)
    Opaque(shared)[racy ? 0 : index] = static_cast<char>(copy->front());  // RACE
  });
}

SCENARIO(any_window_may_drop_the_last_reference, "none") {
  std::vector<std::shared_ptr<std::vector<int>>> owners(4, std::make_shared<std::vector<int>>(4));
  RunWindows(4, [&](int index) {
    Use(Opaque(owners[index].get())->front());
    owners[index].reset();
  });
}

SCENARIO(static_initialization_neither_races_nor_orders, "race") {
  RunWindows(2, [](int index) {
    if (index == 0) Opaque(shared)[0] = 1;  // RACE
    static const std::vector<int> table(16, *Opaque(&index));
    static std::once_flag once;
    static int value;
    std::call_once(once, [] { *Opaque(&value) = 1; });
    Use(table[3] + *Opaque(&value));
    if (index == 1) Opaque(shared)[racy ? 0 : 1] = 1;  // RACE
  });
}

SCENARIO(launch_during_static_initialization, "race") {
  static const bool filled = [] {
    RunWindows(2, [](int index) { Opaque(shared)[racy ? 0 : index] = 1; });  // RACE
    return true;
  }();
  Use(filled);
}

SCENARIO(scratch_is_declared, "race") {
  // RACY-REPORT: racegate::Scratch
  static char scratch[2][64];
  if (!racy) racegate::Scratch(scratch, sizeof scratch);
  RunWindows(4, [](int index) { memset(Opaque(scratch[index % 2]), index, 64); });  // RACE
}

SCENARIO(scratch_covers_only_its_bytes, "race") {
  racegate::Scratch(shared, 16);
  RunWindows(2, [](int index) { memset(Opaque(shared), index, 16 + racy); });  // RACE
}

SCENARIO(scratch_owns_its_vector_and_not_its_pointees, "race") {
  struct Workspace {
    std::vector<char> buffer;
    char* output;
  };
  std::vector<char> tensor(64);
  Workspace workspace{std::vector<char>(32), tensor.data()};
  racegate::Scratch(&workspace, sizeof workspace);
  RunWindows(4, [&](int index) {
    Fill(workspace.buffer.data(), 32);
    Opaque(workspace.output)[racy ? 0 : index] = 1;  // RACE
  });
}

SCENARIO(scratch_used_by_two_threads_at_once, "race") {
  racegate::Scratch(shared, sizeof shared);
  racegate::Launch launch("kernel");
  const auto work = [&](int index) {
    racegate::Window window(launch, index);
    Opaque(shared)[racy ? 0 : index] = 1;  // RACE
  };
  RunThreads([&] { work(0); }, [&] { work(1); });
}

SCENARIO(scratch_ends_when_it_is_freed, "race") {
  for (int round = 0; round < 2; ++round) {
    char* block = static_cast<char*>(malloc(1 << 20));
    if (round == 0 || !racy) racegate::Scratch(block, 1 << 20);
    RunWindows(2, [&](int) { Opaque(block)[0] = 1; });  // RACE
    free(block);
  }
}

SCENARIO(scratch_on_the_stack_ends, "race") {
  RunWithLocal(true);
  RunWithLocal(!racy);
}
