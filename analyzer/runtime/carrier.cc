#include "analyzer/runtime/carrier.h"

#include <linux/membarrier.h>

#include <csignal>
#include <new>

#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/remarks.h"
#include "analyzer/runtime/thread_life.h"

namespace racegate::runtime {

constinit thread_local Carrier this_carrier{};
constinit std::atomic<uint8_t> entry_flags{0};

namespace {

using State = Carrier::State;

constinit base::SpinLock list_lock;
constinit Carrier* first_carrier = nullptr;

bool IsWorldStopped() { return (entry_flags.load() & kWorldIsStopped) != 0; }

bool RunMembarrier(int command) { return base::SystemCall(SYS_membarrier, command, 0, 0) == 0; }

void FenceAllThreads() {
  if ((entry_flags.load() & kNoMembarrier) != 0 || RunMembarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
    return;
  entry_flags |= kNoMembarrier;
  // Another thread may have entered with no fence just now, and not be seen to be inside.
  if (IsOnlyCarrier()) return;
  Remark(records::Type::kLoss, 0,
         "the membarrier system call stopped working while threads ran, so racegate cannot be sure "
         "of its own state: allow it in the sandbox, or enter that before the first thread starts");
}

bool OthersAreOut(base::Vector<Carrier*>& carriers) {
  const std::lock_guard hold(list_lock);
  carriers.clear();
  for (Carrier* carrier = first_carrier; carrier != nullptr; carrier = carrier->next) {
    if (carrier != &this_carrier && carrier->state.load() == State::kInside) {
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
    for (base::Backoff backoff; IsWorldStopped();) backoff.Pause();
    this_carrier.state.store(State::kInside);
  } while (IsWorldStopped());
}

void internal::UnblockDeferredSignals() {
  const uint64_t signals = this_carrier.deferred_signals.exchange(0);
  base::SystemCall(SYS_rt_sigprocmask, SIG_UNBLOCK, &signals, nullptr, sizeof signals);
}

void InitCarriers() {
  if (!RunMembarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) entry_flags |= kNoMembarrier;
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
  while ((entry_flags.fetch_or(kWorldIsStopped) & kWorldIsStopped) != 0) internal::Park();
  FenceAllThreads();
  base::Vector<Carrier*> carriers;
  for (base::Backoff backoff; !OthersAreOut(carriers);) backoff.Pause();
  return carriers;
}

void ResumeWorld() { entry_flags &= ~kWorldIsStopped; }

void ForgetOtherCarriers() {
  new (&list_lock) base::SpinLock;
  first_carrier = &this_carrier;
  this_carrier.next = this_carrier.previous = nullptr;
}

}  // namespace racegate::runtime
