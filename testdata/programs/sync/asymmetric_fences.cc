// Compiler barriers, which another thread's membarrier call makes into fences.

#include <linux/membarrier.h>
#include <sys/syscall.h>

#include "testdata/programs/sync/handover.h"

namespace {

int flag;

void Membarrier(int command) { REQUIRE(syscall(SYS_membarrier, command, 0, 0) == 0); }
void Register() { Membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED); }
void Heavy() { Membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED); }
void Light() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
[[gnu::noinline]] void LightInAssembly() { asm volatile("" ::: "memory"); }

void Set() { __atomic_store_n(&flag, 1, __ATOMIC_RELAXED); }
void Await() {
  while (__atomic_load_n(&flag, __ATOMIC_RELAXED) == 0) usleep(50);
}

// RACY-REPORT: Produce
SCENARIO(light_then_heavy, "race") {
  Register();
  RunThreads([] { racy ? (Light(), Produce()) : (Produce(), Light()), Set(); },
             [] { Await(), Heavy(), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(heavy_then_light, "race") {
  Register();
  RunThreads([] { Produce(), Heavy(), Set(); },
             [] { Await(), racy ? Consume() : (LightInAssembly(), Consume()); });
}

// RACY-REPORT: Produce
SCENARIO(two_light_fences, "race") {
  Register();
  RunThreads([] { Produce(), LightInAssembly(), Set(); },
             [] { Await(), racy ? Light() : Heavy(), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(light_fence_and_ordinary_fence, "race") {
  Register();
  RunThreads([] { Produce(), Light(), Set(); },
             [] { Await(), racy ? __atomic_thread_fence(__ATOMIC_SEQ_CST) : Heavy(), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(heavy_fence_that_waits_for_nothing, "race") {
  Register();
  RunThreads([] { Produce(), Light(), Set(); },
             [] { racy ? void(usleep(20'000)) : Await(), Heavy(), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(heavy_fence_before_the_load, "race") {
  Register();
  RunThreads([] { Produce(), Light(), Set(); },
             [] { racy ? (Heavy(), Await()) : (Await(), Heavy()), Consume(); });
}

// RACY-REPORT: Produce
SCENARIO(light_fence_before_registering, "race") {
  RunThreads([] { Produce(), racy ? void() : Light(), Set(); },
             [] { Await(), Register(), Heavy(), Consume(); });
}

}  // namespace
