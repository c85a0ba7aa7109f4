#include "analyzer/runtime/carrier.h"

#include <linux/membarrier.h>

#include <csignal>
#include <ctime>
#include <new>

#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/thread_life.h"

namespace racegate::runtime {

constinit thread_local Carrier this_carrier{};
constinit std::atomic<bool> world_is_stopped{false};

namespace {

using State = Carrier::State;

constinit base::SpinLock list_lock;
constinit Carrier* first_carrier = nullptr;

void FenceAllThreads() {
  if (base::SystemCall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0) return;
  // Sandboxes may forbid the call. A store does not stay unseen for this long.
  const timespec pause{.tv_sec = 0, .tv_nsec = 1'000'000};
  while (base::SystemCall(SYS_nanosleep, &pause, nullptr) == -EINTR) {
  }
}

bool OthersAreOut(base::Vector<Carrier*>& carriers) {
  const std::lock_guard hold(list_lock);
  carriers.clear();
  for (Carrier* carrier = first_carrier; carrier != nullptr; carrier = carrier->next) {
    if (carrier != &this_carrier &&
        carrier->state.load(std::memory_order_acquire) == State::kInside) {
      return false;
    }
    if (carrier->thread != nullptr) carriers.push_back(carrier);
  }
  return true;
}

}  // namespace

bool internal::EnterUnusually() {
  if (this_carrier.GetState() != State::kUnknown || !IsActive()) return false;
  AdoptThisThread();
  return Enter();
}

// A stack that is about to overflow must do so out here, where what is pending can still be
// checked.
void internal::TouchStack(uintptr_t stack_pointer) {
  constexpr uintptr_t kStep = 4096;
  constexpr uintptr_t kRuntimeNeeds = 4 * kStep;
  Carrier& carrier = this_carrier;
  if (!carrier.OnStack(stack_pointer)) return;
  for (uintptr_t depth = kStep; depth <= kRuntimeNeeds; depth += kStep) {
    static_cast<void>(*std::bit_cast<const volatile char*>(stack_pointer - depth));
  }
  carrier.deepest_entry = stack_pointer;
}

void internal::Park() {
  do {
    this_carrier.state.store(State::kParked, std::memory_order_release);
    for (base::Backoff backoff; world_is_stopped.load();) backoff.Pause();
    this_carrier.state.store(State::kInside);
  } while (world_is_stopped.load());
}

void internal::UnblockDeferredSignals() {
  const uint64_t signals = this_carrier.deferred_signals.exchange(0);
  base::SystemCall(SYS_rt_sigprocmask, SIG_UNBLOCK, &signals, nullptr, sizeof signals);
}

void InitCarriers() {
  base::SystemCall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
}

void ListCarrier() {
  Carrier& carrier = this_carrier;
  carrier.state.store(State::kParked);
  {
    const std::lock_guard hold(list_lock);
    carrier.previous = nullptr;
    carrier.next = std::exchange(first_carrier, &carrier);
    if (carrier.next != nullptr) carrier.next->previous = &carrier;
  }
  internal::Park();
}

void UnlistCarrier() {
  Carrier& carrier = this_carrier;
  base::ReleaseThreadCache();
  {
    const std::lock_guard hold(list_lock);
    (carrier.previous != nullptr ? carrier.previous->next : first_carrier) = carrier.next;
    if (carrier.next != nullptr) carrier.next->previous = carrier.previous;
  }
  carrier.state.store(State::kEnded);
  if (carrier.deferred_signals.load() != 0) internal::UnblockDeferredSignals();
}

bool IsOnlyCarrier() {
  // Relaxed: one that is being listed has nothing pending, and one that has left has been checked.
  return __atomic_load_n(&this_carrier.next, __ATOMIC_RELAXED) == nullptr &&
         __atomic_load_n(&this_carrier.previous, __ATOMIC_RELAXED) == nullptr;
}

base::Vector<Carrier*> StopWorld() {
  while (world_is_stopped.exchange(true)) internal::Park();
  FenceAllThreads();
  base::Vector<Carrier*> carriers;
  for (base::Backoff backoff; !OthersAreOut(carriers);) backoff.Pause();
  return carriers;
}

void ResumeWorld() { world_is_stopped.store(false); }

void ForgetOtherCarriers() {
  new (&list_lock) base::SpinLock;
  first_carrier = &this_carrier;
  this_carrier.next = this_carrier.previous = nullptr;
}

}  // namespace racegate::runtime
