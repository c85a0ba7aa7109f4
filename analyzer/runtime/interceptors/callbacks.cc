// SIGEV_THREAD: functions that libc runs on threads which it starts by itself.

#include <mqueue.h>

#include <bit>
#include <csignal>
#include <ctime>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/process/outside.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

// A function and its argument. It lasts for good, since a call may begin after its timer is gone.
using Callback = std::pair<uintptr_t, uintptr_t>;

constinit base::SpinLock callbacks_lock;
constinit base::Lazy<base::OrderedMap<Callback, bool>> callbacks;
constinit base::Lazy<base::HashMap<timer_t, const Callback*>> timer_callbacks;

SyncRef SignalOf(const Callback* callback) { return {Space::kModel, Address(callback)}; }

void RunCallback(sigval value) {
  const auto* callback = static_cast<const Callback*>(value.sival_ptr);
  Acquire(SignalOf(callback));
  // The thread is new, and its stack may not be.
  ForgetMemory(this_os_thread.stack_begin, this_os_thread.stack_end - this_os_thread.stack_begin);
  std::bit_cast<void (*)(sigval)>(callback->first)(std::bit_cast<sigval>(callback->second));
}

// Null if the event runs no function. Otherwise `routed` is the event to give to libc.
const Callback* Route(const sigevent* event, sigevent& routed) {
  const Scope thread;
  if (!thread || event == nullptr || event->sigev_notify != SIGEV_THREAD) return nullptr;
  const Callback wanted(std::bit_cast<uintptr_t>(event->sigev_notify_function),
                        Address(event->sigev_value.sival_ptr));
  const std::lock_guard hold(callbacks_lock);
  const Callback* callback = &callbacks->try_emplace(wanted).first->first;
  routed = *event;
  routed.sigev_notify_function = RunCallback;
  routed.sigev_value.sival_ptr = const_cast<Callback*>(callback);
  return callback;
}

}  // namespace

RACEGATE_INTERCEPTOR(int, timer_create, clockid_t clock, sigevent* event, timer_t* timer) {
  NoteTimer();
  sigevent routed{};
  const Callback* callback = Route(event, routed);
  const int result =
      RACEGATE_REAL(timer_create)(clock, callback != nullptr ? &routed : event, timer);
  if (const Scope thread; thread && result == 0) {
    const std::lock_guard hold(callbacks_lock);
    (*timer_callbacks)[*timer] = callback;
  }
  return result;
}

RACEGATE_INTERCEPTOR(int, timer_settime, timer_t timer, int flags, const itimerspec* when,
                     itimerspec* previous) {
  const Callback* callback = nullptr;
  if (const Scope thread; thread) {
    const std::lock_guard hold(callbacks_lock);
    if (const auto found = timer_callbacks->find(timer); found != timer_callbacks->end()) {
      callback = found->second;
    }
  }
  if (callback != nullptr) Release(SignalOf(callback));
  return RACEGATE_REAL(timer_settime)(timer, flags, when, previous);
}

RACEGATE_INTERCEPTOR(int, timer_delete, timer_t timer) {
  if (const Scope thread; thread) {
    const std::lock_guard hold(callbacks_lock);
    timer_callbacks->erase(timer);
  }
  return RACEGATE_REAL(timer_delete)(timer);
}

RACEGATE_INTERCEPTOR(int, mq_notify, mqd_t queue, const sigevent* event) {
  sigevent routed{};
  const Callback* callback = Route(event, routed);
  if (callback != nullptr) Release(SignalOf(callback));
  return RACEGATE_REAL(mq_notify)(queue, callback != nullptr ? &routed : event);
}

}  // namespace racegate::runtime
