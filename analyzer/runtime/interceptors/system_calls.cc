// System calls that programs make by number, and that synchronize, or start or end a process.

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sched.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "analyzer/base/system_call.h"
#include "analyzer/records/format.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/io_uring.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/interceptors/blocking.h"
#include "analyzer/runtime/interceptors/clones.h"
#include "analyzer/runtime/interceptors/processors.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/process/ending.h"
#include "analyzer/runtime/sync/asymmetric_fences.h"
#include "analyzer/runtime/threads/step.h"

namespace racegate::runtime {

long FutexWait(Caller caller, const void* word, int operation, uint32_t expected,
               const timespec* time, uint32_t bits) {
  const Step step{records::Operation::kFutexWait, caller, Address(word)};
  const clockid_t clock =
      (operation & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  const bool is_relative = (operation & FUTEX_CMD_MASK) == FUTEX_WAIT;
  if (!IsScheduledOn(word) || !IsValidTime(time) || bits == 0) {
    const RealDeadline deadline(clock, is_relative ? nullptr : time);
    return Await(step, time == nullptr, [&] {
      return base::SystemCall(SYS_futex, word, operation, expected,
                              is_relative ? time : deadline.Get(), nullptr, bits);
    });
  }
  events::AboutTo(step);
  // The kernel compares the word, and says if its address is bad.
  const long compared =
      base::SystemCall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, word, expected);
  events::SynchronizedUnseen();
  if (compared < 0) return compared;
  const Woken woken = AwaitWake(
      {step, is_relative ? events::DeadlineIn(time) : events::DeadlineAt(clock, time), bits});
  events::SynchronizedUnseen();
  if (woken == Woken::kByWake) return 0;
  return woken == Woken::kByDeadline ? -ETIMEDOUT : -EINTR;
}

long FutexWake(Caller caller, const void* word, int operation, uint32_t most, uint32_t bits) {
  events::AboutTo({records::Operation::kFutexWake, caller, Address(word)});
  // As in the kernel, a wake of none wakes one.
  const uint32_t woken = events::Wake(word, std::max(most, 1U), bits);
  if (woken != 0 && woken >= most) return woken;
  const long others =
      base::SystemCall(SYS_futex, word, operation, most - woken, nullptr, nullptr, bits);
  return others < 0 ? others : others + woken;
}

namespace {

long Futex(Caller caller, const void* word, int operation, uint32_t value, const timespec* time,
           const void* other, uint32_t last) {
  switch (operation & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
      return FutexWait(caller, word, operation, value, time, FUTEX_BITSET_MATCH_ANY);
    case FUTEX_WAIT_BITSET:
      return FutexWait(caller, word, operation, value, time, last);
    case FUTEX_WAKE:
      return FutexWake(caller, word, operation, value, FUTEX_BITSET_MATCH_ANY);
    case FUTEX_WAKE_BITSET:
      return FutexWake(caller, word, operation, value, last);
    default:
      break;
  }
  events::AboutTo({records::Operation::kFutexWake, caller, Address(word)});
  const long result = base::SystemCall(SYS_futex, word, operation, value, time, other, last);
  // Waiters are woken and not moved, since a futex's users must expect to wake with no cause.
  events::Wake(word);
  events::Wake(other);
  return result;
}

long Membarrier(Caller caller, int command, long flags, long processor) {
  // The last is MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE. Other commands only ask or register.
  constexpr int kBarriers = MEMBARRIER_CMD_GLOBAL | MEMBARRIER_CMD_GLOBAL_EXPEDITED |
                            MEMBARRIER_CMD_PRIVATE_EXPEDITED | 1 << 5;
  ExpectHeavyFences();
  const long result = base::SystemCall(SYS_membarrier, command, flags, processor);
  if (result == 0 && (command & kBarriers) != 0) HeavyFence(caller);
  events::SynchronizedUnseen();
  return result;
}

long AsLibcResult(long result) {
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace

RACEGATE_INTERCEPTOR(long, syscall, long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_futex && IsActive()) {
    return AsLibcResult(Futex(RACEGATE_CALLER(), std::bit_cast<void*>(a), static_cast<int>(b), c,
                              std::bit_cast<timespec*>(d), std::bit_cast<void*>(e), f));
  }
  if (number == SYS_sched_yield) return sched_yield();
  if (number == SYS_membarrier)
    return AsLibcResult(Membarrier(RACEGATE_CALLER(), static_cast<int>(a), b, c));
  if ((number == SYS_sched_getaffinity || number == SYS_sched_setaffinity) &&
      events::Processors() != 0) {
    return number == SYS_sched_setaffinity
               ? 0
               : AsLibcResult(FillAffinity(static_cast<uint32_t>(b), std::bit_cast<cpu_set_t*>(c)));
  }
  const auto real = RACEGATE_REAL_AS(decltype(&Intercept_syscall), syscall);
  if (ActsAsFork(number, a, b))
    return ForkWithoutHandlers([=] { return real(number, a, b, c, d, e, f); });
  if (number == SYS_exit_group) Finish(records::Ending::kExit, static_cast<int>(a));
  if (number == SYS_exit) EndProcessIfLastThread(static_cast<int>(a));
  if (number == kRingSetUpCall)
    return RingSetUp(real(number, a, b, c, d, e, f), std::bit_cast<const void*>(b));
  if (number == kRingEnterCall) EnteringRing(static_cast<int>(a), b, d);
  // A call such as vfork returns twice on one stack, and so must find no frame of ours.
  [[clang::musttail]] return real(number, a, b, c, d, e, f);
}

}  // namespace racegate::runtime
