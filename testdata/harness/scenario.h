// Small programs with a known verdict, many to a file. docs/development.md has the rules.
//
//   SCENARIO(unlocked_counter, "race") {
//     static int counter;
//     Turn turn;
//     RunThreads([&] { counter = 1; turn.Pass(); },                // RACE
//                [&] { turn.Await(1); if (racy) counter = 2; });   // RACE
//   }
//
// This header defines main(), and includes only C headers so that a file compiles quickly. It and
// its helpers keep to C++14.

#ifndef RACEGATE_TESTDATA_HARNESS_SCENARIO_H_
#define RACEGATE_TESTDATA_HARNESS_SCENARIO_H_

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Picks the fault or its corrected twin. Set before the scenario starts.
__attribute__((weak)) bool racy;  // NOLINT(misc-definitions-in-headers)

// Fixes the order of threads without ordering their accesses: relaxed atomics add no edge.
class Turn {
 public:
  void Pass() { __atomic_fetch_add(&passes_, 1, __ATOMIC_RELAXED); }

  // Returns once Pass() has been called `passes` times.
  void Await(int passes) const {
    while (__atomic_load_n(&passes_, __ATOMIC_RELAXED) < passes) usleep(50);
  }

 private:
  int passes_ = 0;
};

template <typename Function>
pthread_t StartScenarioThread(Function& function) {
  auto run = [](void* argument) -> void* {
    (*static_cast<Function*>(argument))();
    return nullptr;
  };
  pthread_t thread;
  if (pthread_create(&thread, nullptr, run, &function) != 0) abort();
  return thread;
}

// Runs each function on a new thread of its own, all at once, and joins them.
template <typename... Functions>
void RunThreads(Functions... functions) {
  const pthread_t threads[] = {StartScenarioThread(functions)...};
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
}

// Keeps the optimizer from dropping the load that gave `value`.
template <typename Scalar>
void Use(Scalar value) {
  __attribute__((unused)) volatile Scalar sink = value;
}

// Hides what `pointer` points to from the optimizer, so that stores through it stay.
template <typename T>
T* Opaque(T* pointer) {
  T* volatile hidden = pointer;
  return hidden;
}

// Fails the scenario, in either twin, unless `condition` holds.
#define REQUIRE(condition) ((condition) ? (void)0 : scenario::FailRequirement(#condition, __LINE__))

#define SCENARIO(name, kind)                                                          \
  static void Scenario_##name();                                                      \
  static const scenario::Entry scenario_entry_##name(#name, kind, __FILE__, __LINE__, \
                                                     Scenario_##name);                \
  static void Scenario_##name()

namespace scenario {

struct Entry {
  Entry(const char* name, const char* kind, const char* file, int line, void (*run)())
      : name(name), kind(kind), file(file), line(line), run(run), next(Last()) {
    Last() = this;
  }

  static const Entry*& Last() {
    static const Entry* last = nullptr;
    return last;
  }

  const char* name;
  const char* kind;
  const char* file;
  int line;
  void (*run)();
  const Entry* next;
};

// The runner looks for these words, since a finding hides the exit status.
[[noreturn]] inline void FailRequirement(const char* condition, int line) {
  fprintf(stderr, "REQUIRE failed at line %d: %s\n", line, condition);
  abort();
}

}  // namespace scenario

// Weak, so that a program may have several files of scenarios.
// NOLINTNEXTLINE(misc-definitions-in-headers)
__attribute__((weak)) int main(int argc, char** argv) {
  const bool list = argc == 2 && strcmp(argv[1], "list") == 0;
  for (const auto* entry = scenario::Entry::Last(); entry != nullptr; entry = entry->next) {
    if (list) printf("%s %s %d %s\n", entry->name, entry->kind, entry->line, entry->file);
    if (argc == 3 && strcmp(argv[1], entry->name) == 0) {
      racy = strcmp(argv[2], "racy") == 0;
      entry->run();
      return 0;
    }
  }
  if (!list) fprintf(stderr, "usage: %s list | SCENARIO racy|clean\n", argv[0]);
  return list ? 0 : 2;
}

#endif  // RACEGATE_TESTDATA_HARNESS_SCENARIO_H_
