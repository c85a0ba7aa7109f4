// Things that happen once: pthread_once, and the guards of function-local statics.

#include <linux/futex.h>
#include <pthread.h>
#include <unwind.h>

#include <atomic>
#include <bit>
#include <climits>
#include <cstdint>

#include "analyzer/records/schedule.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/api/windows.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/interceptors/blocking.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/threads/step.h"

namespace racegate::runtime {

namespace {

// Any window could have been the one to initialize, so doing it orders nothing between them.
void BeginInitializing(SyncRef object) {
  BeginSharedWork();
  Acquire(object);
}

void EndInitializing(SyncRef object) {
  Release(object);
  EndSharedWork();
  // Those that it wakes run only at a later step, when libc too has finished.
  if (object.space == Space::kLibrary) events::Wake(std::bit_cast<void*>(object.address));
}

struct OnceCall {
  SyncRef object;
  void (*routine)();
  OnceCall* outer;
};

constinit thread_local OnceCall* once_call = nullptr;

// An attempt that throws is ordered before the next. The runtime has no exception support, so this
// stands in for a destructor: the unwinder calls it as the personality of RunOnceRoutine.
extern "C" __attribute__((used)) _Unwind_Reason_Code RacegateOncePersonality(int,
                                                                             _Unwind_Action actions,
                                                                             uint64_t, void*,
                                                                             void*) {
  if ((actions & _UA_CLEANUP_PHASE) != 0) {
    EndInitializing(once_call->object);
    once_call = once_call->outer;
  }
  return _URC_CONTINUE_UNWIND;
}

__attribute__((noinline)) void RunOnceRoutine() {
  asm(".cfi_personality 0x1b, RacegateOncePersonality");
  const OnceCall& call = *once_call;
  BeginInitializing(call.object);
  call.routine();
  EndInitializing(call.object);
}

// The Itanium ABI fixes the first byte, which compilers test inline with an acquire load. The
// others are those of libstdc++, which a statically linked copy of it may be using too.
constexpr uint32_t kDone = 1;
constexpr uint32_t kRunning = 1 << 8;
constexpr uint32_t kAwaited = 1 << 16;

void EndGuard(std::atomic<uint32_t>* guard, uint32_t value) {
  EndInitializing({Space::kAtomic, Address(guard)});
  if ((guard->exchange(value) & kAwaited) != 0)
    FutexWake(Caller{}, guard, FUTEX_WAKE, INT_MAX, FUTEX_BITSET_MATCH_ANY);
}

}  // namespace

RACEGATE_INTERCEPTOR(int, pthread_once, pthread_once_t* control, void (*routine)()) {
  // As libc marks them.
  constexpr int kOnceRunning = 1;
  constexpr int kOnceDone = 2;
  if (events::IsScheduled() && (*control & kOnceDone) == 0) {
    const Step step{records::Operation::kOnce, RACEGATE_CALLER(), Address(control)};
    events::AboutTo(step);
    // After a fork, libc runs the routine again if its runner is gone.
    while (*control == kOnceRunning) AwaitWake({step});
  }
  OnceCall call{{Space::kLibrary, Address(control)}, routine, once_call};
  once_call = &call;
  const int result = RACEGATE_REAL(pthread_once)(control, RunOnceRoutine);
  once_call = call.outer;
  Acquire(call.object);
  return result;
}

RACEGATE_INTERCEPTOR(int, __cxa_guard_acquire, std::atomic<uint32_t>* guard) {
  const SyncRef object{Space::kAtomic, Address(guard)};
  events::AboutTo({records::Operation::kOnce, RACEGATE_CALLER(), object.address});
  for (uint32_t seen = 0; !guard->compare_exchange_strong(seen, kRunning); seen = 0) {
    if ((seen & kDone) != 0) {
      Acquire(object);
      return 0;
    }
    if (guard->compare_exchange_strong(seen, seen | kAwaited)) {
      FutexWait(RACEGATE_CALLER(), guard, FUTEX_WAIT, seen | kAwaited, nullptr,
                FUTEX_BITSET_MATCH_ANY);
    }
  }
  BeginInitializing(object);
  return 1;
}

RACEGATE_INTERCEPTOR(void, __cxa_guard_release, std::atomic<uint32_t>* guard) {
  EndGuard(guard, kDone);
}

RACEGATE_INTERCEPTOR(void, __cxa_guard_abort, std::atomic<uint32_t>* guard) { EndGuard(guard, 0); }

}  // namespace racegate::runtime
