// ucontext fibers.

#include <ucontext.h>

#include "testdata/programs/sync/handover.h"

namespace {

ucontext_t home;
ucontext_t fiber;
alignas(16) char fiber_stack[128 << 10];
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void PassMutex() { pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex); }

template <typename... Arguments>
void MakeFiber(void (*routine)(Arguments...), Arguments... arguments) {
  getcontext(&fiber);
  fiber.uc_stack = {.ss_sp = fiber_stack, .ss_flags = 0, .ss_size = sizeof fiber_stack};
  fiber.uc_link = &home;
  makecontext(&fiber, reinterpret_cast<void (*)()>(routine), sizeof...(arguments), arguments...);
}

__attribute__((noinline)) void EnterFiber() { swapcontext(&home, &fiber); }
__attribute__((noinline)) void YieldFromFiber() { swapcontext(&fiber, &home); }

long MappedPages() {
  char line[128] = {};
  FILE* file = fopen("/proc/self/statm", "r");
  REQUIRE(file != nullptr && fgets(line, sizeof line, file) != nullptr);
  fclose(file);
  return strtol(line, nullptr, 10);
}

}  // namespace

// RACY-REPORT: Produce
SCENARIO(fiber_moves_to_another_thread, "race") {
  MakeFiber(+[] { Produce(), YieldFromFiber(), Consume(); });
  InTurn([] { EnterFiber(), PassMutex(); },
         [] {
           if (!racy) PassMutex();
           EnterFiber();
         });
}

// RACY-NOT: YieldFromFiber
// RACY-NOT: EnterFiber
// RACY-REPORT: Produce
SCENARIO(stack_after_a_fiber_yields, "race") {
  MakeFiber(+[] { YieldFromFiber(); });
  HandOver([] { EnterFiber(), PassMutex(); }, PassMutex);
}

// RACY-NOT: EnterFiber
// RACY-REPORT: Produce
SCENARIO(stack_after_a_fiber_ends, "race") {
  MakeFiber(
      +[](int a, int b, int c, int d, int e, int f, int g, int h, int i) {
        REQUIRE(a == 1 && b + c + d + e + f + g + h == 35 && i == 9);
      },
      1, 2, 3, 4, 5, 6, 7, 8, 9);
  HandOver([] { EnterFiber(), PassMutex(); }, PassMutex);
}

// RACY-REPORT: Produce
SCENARIO(switching_with_setcontext, "race") {
  MakeFiber(+[] { setcontext(&home); });
  HandOver(
      [] {
        volatile int entries = 0;
        getcontext(&home);
        entries = entries + 1;
        if (entries == 1) setcontext(&fiber);
        PassMutex();
      },
      PassMutex);
}

SCENARIO(remade_fibers_take_no_more_memory, "none") {
  long before = 0;
  for (int round = 0; round < 2000; ++round) {
    MakeFiber(+[] { Produce(), YieldFromFiber(); });
    EnterFiber();
    if (round % 2 == 0) EnterFiber();
    if (round == 10) before = MappedPages();
  }
  REQUIRE(MappedPages() - before < 4096);
}
