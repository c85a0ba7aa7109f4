// The events that a scheduler may answer: by keeping the thread waiting while others run, or by
// choosing among the outcomes that an operation may have. With no scheduler each does nothing. They
// are sent outside a Scope, unless they say otherwise.

#ifndef RACEGATE_ANALYZER_RUNTIME_EVENTS_TURNS_H_
#define RACEGATE_ANALYZER_RUNTIME_EVENTS_TURNS_H_

#include <cstdint>
#include <optional>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/events/subscribers.h"  // IWYU pragma: export
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/step.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime::events {

// Whether this thread runs only in its turn. It must then use Block in place of a blocking call.
inline bool IsScheduled() {
  return has_scheduler && this_os_thread.GetState() <= OsThread::State::kOutside &&
         !this_os_thread.is_own;
}

inline void AboutTo(const Step& step) {
  if (IsScheduled()) [[unlikely]]
    Scheduler::AboutTo(step);
}

// For a thread that IsScheduled. Any wait but a sleep may end with no cause.
inline Woken Block(const Blocking& blocking) { return Scheduler::Block(blocking); }

// Returns how many of those that Block on the object it has woken.
inline uint32_t Wake(const volatile void* object, uint32_t most = UINT32_MAX,
                     uint32_t bits = ~uint32_t{0}) {
  return has_scheduler ? Scheduler::Wake(Address(object), most, bits) : 0;
}

// The thread may have an edge that racegate does not see. It may be inside a Scope.
inline void SynchronizedUnseen() {
  if (has_scheduler) [[unlikely]]
    Scheduler::SynchronizedUnseen();
}

// These three are sent inside a Scope. The first two bracket the instruction, and take the
// operation and order as BeginAtomic and EndAtomic do. The thread's clock has not yet changed.
inline void AtomicBeginning(Thread& thread, AtomicOperation& atomic, abi::AtomicOp op,
                            abi::Order order) {
  if (has_scheduler) [[unlikely]]
    Scheduler::AtomicBeginning(thread, atomic, op, order);
}

inline void AtomicEnding(Thread& thread, AtomicOperation& atomic, abi::AtomicOp op,
                         abi::Order order) {
  if (has_scheduler) [[unlikely]]
    Scheduler::AtomicEnding(thread, atomic, op, order);
}

// After a sequentially consistent fence.
inline void FencedInTotalOrder(Thread& thread) {
  if (has_scheduler) [[unlikely]]
    Scheduler::FencedInTotalOrder(thread);
}

// Inside a Scope. The result, which may be null, goes to the next two.
inline Participant* ThreadCreating(Thread& thread) {
  return has_scheduler ? Scheduler::ThreadCreating(thread) : nullptr;
}

inline void ThreadCreated(Participant* created, bool has_started) {
  if (created != nullptr) Scheduler::ThreadCreated(*created, has_started);
}

// On the new thread, before all else.
inline void ThreadStarting(Participant* self) {
  if (self != nullptr) Scheduler::ThreadStarting(*self);
}

// Inside the thread's last Scope.
inline void ThreadEnding() {
  if (has_scheduler) Scheduler::ThreadEnding();
}

inline void Cancelled(pthread_t handle) {
  if (IsScheduled()) Scheduler::Cancelled(handle);
}

// The process has sent itself a signal.
inline void SignalSent() {
  if (IsScheduled()) Scheduler::SignalSent();
}

// One of the program's signal handlers is about to run.
inline void HandlerStarting() {
  if (IsScheduled()) Scheduler::HandlerStarting();
}

// Whether a records::kStopSignal was the scheduler's own. The thread may be anywhere.
inline bool TakesSignal(const siginfo_t& info, const ucontext_t& context) {
  return has_scheduler && Scheduler::TakesSignal(info, context);
}

// Nothing if the real clock is to answer.
inline std::optional<timespec> ReadClock(clockid_t clock) {
  return IsScheduled() ? Scheduler::ReadClock(clock) : std::nullopt;
}

// For a thread that IsScheduled. A null time never comes.
inline Moment DeadlineAt(clockid_t clock, const timespec* time) {
  return time != nullptr ? Scheduler::MomentOf(clock, *time, /*is_absolute=*/true) : kNever;
}

inline Moment DeadlineIn(const timespec* time) {
  return time != nullptr ? Scheduler::MomentOf(CLOCK_MONOTONIC, *time, /*is_absolute=*/false)
                         : kNever;
}

// How many processors the program is to see, or 0 for the real ones. A library may ask before the
// runtime is active.
inline uint32_t Processors() { return Scheduler::Processors(); }
inline uint32_t CurrentProcessor() { return Scheduler::CurrentProcessor(); }

}  // namespace racegate::runtime::events

#endif  // RACEGATE_ANALYZER_RUNTIME_EVENTS_TURNS_H_
