#include "analyzer/runtime/threads/os_thread.h"

#include <linux/membarrier.h>

#include <bit>
#include <csignal>
#include <new>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/runtime/api/process.h"

namespace racegate::runtime {

constinit thread_local OsThread this_os_thread{};
constinit std::atomic<uint8_t> entry_flags{0};

namespace {

using State = OsThread::State;

constinit std::atomic<void (*)()> adopt_this_thread{nullptr};
constinit std::atomic<bool> lost_membarrier{false};
constinit base::SpinLock list_lock;
constinit OsThread* first_os_thread = nullptr;
constinit std::atomic<void (*)(Thread&)> leaving_watcher{nullptr};

uint64_t WatcherBit() { return leaving_watcher != nullptr ? uint64_t{1} << (SIGKILL - 1) : 0; }

bool IsWorldStopped() { return (entry_flags.load() & kWorldIsStopped) != 0; }

bool RunMembarrier(int command) { return base::SystemCall(SYS_membarrier, command, 0, 0) == 0; }

void FenceAllThreads() {
  if ((entry_flags.load() & kNoMembarrier) != 0 || RunMembarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
    return;
  entry_flags |= kNoMembarrier;
  // Another thread may have entered with no fence just now, and not be seen to be inside.
  if (!IsOnlyOsThread()) lost_membarrier = true;
}

bool OthersAreOut(base::Vector<OsThread*>& os_threads) {
  const std::lock_guard hold(list_lock);
  os_threads.clear();
  for (OsThread* os_thread = first_os_thread; os_thread != nullptr; os_thread = os_thread->next) {
    if (os_thread != &this_os_thread && os_thread->state.load() == State::kInside) {
      return false;
    }
    if (os_thread->thread != nullptr) os_threads.push_back(os_thread);
  }
  return true;
}

}  // namespace

bool internal::EnterUnusually() {
  if (this_os_thread.GetState() != State::kUnknown || !IsActive()) return false;
  adopt_this_thread.load()();
  return Enter();
}

// A stack that is about to overflow must do so out here, where what is pending can still be
// checked.
void internal::TouchStack(uintptr_t stack_pointer) {
  constexpr uintptr_t kStep = 4096;
  constexpr uintptr_t kRuntimeNeeds = 4 * kStep;
  OsThread& os_thread = this_os_thread;
  if (!os_thread.OnStack(stack_pointer)) return;
  for (uintptr_t depth = kStep; depth <= kRuntimeNeeds; depth += kStep) {
    static_cast<void>(*std::bit_cast<const volatile char*>(stack_pointer - depth));
  }
  os_thread.deepest_entry = stack_pointer;
}

void internal::Park() {
  do {
    this_os_thread.state.store(State::kParked, std::memory_order_release);
    for (base::Backoff backoff; IsWorldStopped();) backoff.Pause();
    this_os_thread.state.store(State::kInside);
  } while (IsWorldStopped());
}

__attribute__((preserve_most)) void internal::LeaveUnusually() {
  OsThread& os_thread = this_os_thread;
  if (const auto watcher = leaving_watcher.load(); watcher != nullptr && Enter()) {
    if (os_thread.thread != nullptr) watcher(*os_thread.thread);
    os_thread.state.store(State::kOutside);
  }
  const uint64_t signals = os_thread.deferred_signals.exchange(WatcherBit()) & ~WatcherBit();
  if (signals != 0)
    base::SystemCall(SYS_rt_sigprocmask, SIG_UNBLOCK, &signals, nullptr, sizeof signals);
}

void WatchLeaving(void (*watcher)(Thread&)) { leaving_watcher = watcher; }

void StartAdopting(void (*adopt)()) { adopt_this_thread = adopt; }

bool IsActive() { return adopt_this_thread.load(std::memory_order_acquire) != nullptr; }

bool HasLostMembarrier() { return lost_membarrier; }

void InitOsThreads() {
  if (!RunMembarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) entry_flags |= kNoMembarrier;
}

void ListOsThread() {
  OsThread& os_thread = this_os_thread;
  os_thread.state.store(State::kParked);
  os_thread.deferred_signals |= WatcherBit();
  {
    const std::lock_guard hold(list_lock);
    os_thread.previous = nullptr;
    os_thread.next = std::exchange(first_os_thread, &os_thread);
    if (os_thread.next != nullptr) os_thread.next->previous = &os_thread;
  }
  internal::Park();
}

void UnlistOsThread() {
  OsThread& os_thread = this_os_thread;
  base::ReleaseThreadCache();
  {
    const std::lock_guard hold(list_lock);
    (os_thread.previous != nullptr ? os_thread.previous->next : first_os_thread) = os_thread.next;
    if (os_thread.next != nullptr) os_thread.next->previous = os_thread.previous;
  }
  os_thread.state.store(State::kEnded);
  if (os_thread.deferred_signals.load() != 0) internal::LeaveUnusually();
}

bool IsOnlyOsThread() {
  // Relaxed: one that is being listed has nothing pending, and one that has left has been checked.
  return __atomic_load_n(&this_os_thread.next, __ATOMIC_RELAXED) == nullptr &&
         __atomic_load_n(&this_os_thread.previous, __ATOMIC_RELAXED) == nullptr;
}

base::Vector<OsThread*> StopWorld() {
  while ((entry_flags.fetch_or(kWorldIsStopped) & kWorldIsStopped) != 0) internal::Park();
  FenceAllThreads();
  base::Vector<OsThread*> os_threads;
  for (base::Backoff backoff; !OthersAreOut(os_threads);) backoff.Pause();
  return os_threads;
}

void ResumeWorld() { entry_flags &= ~kWorldIsStopped; }

void ForgetOtherOsThreads() {
  new (&list_lock) base::SpinLock;
  first_os_thread = &this_os_thread;
  this_os_thread.next = this_os_thread.previous = nullptr;
}

}  // namespace racegate::runtime
