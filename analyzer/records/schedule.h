// A schedule: what `racegate run` tells a process under test to do, and what a replay token holds.
//
//   token     = "1" "-" processors "-" seed "-" trace ("-" deviation)*
//   deviation = thread "." position "." choice
//
// Numbers are in base 36. The usual schedule lets each thread run until it blocks or yields, and
// then the next in the order of creation; sleeps end when nothing else can run, and each load reads
// the newest value. A seed other than zero departs from that at random. Otherwise the deviations
// say where to depart from it.

#ifndef RACEGATE_ANALYZER_RECORDS_SCHEDULE_H_
#define RACEGATE_ANALYZER_RECORDS_SCHEDULE_H_

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace racegate::records {

// Holds the token. Without it the kernel schedules the threads.
inline constexpr char kScheduleVariable[] = "RACEGATE_SCHEDULE";

inline constexpr uint32_t kMostProcessors = 64;
// A schedule with more is only known by its seed, since it would take too long to shrink.
inline constexpr size_t kMostDeviations = 256;

struct Deviation {
  uint32_t thread;    // Threads are numbered in the order of their creation.
  uint64_t position;  // Among that thread's own decisions.
  // The thread that runs next, or else how many newer options are passed over. A thread that would
  // go on anyway, and names itself, is held.
  uint32_t choice;

  bool operator==(const Deviation&) const = default;
};

struct ScheduleHead {
  uint32_t processors = 0;
  uint64_t seed = 0;
  uint32_t trace = 0;  // A hash of the operations that it led to, or 0 if that is not yet known.
};

// A seed with all these bits only holds a few threads up, which gives the shortest explanations.
inline constexpr uint64_t kHoldingSeedBits = 7;

// A *driver* is unchecked code that calls checked code, as Python does. Its own lock would order
// the calls, unless a thread is held before it takes that lock again. A seed with the first bit
// holds some threads there, and one with all these bits holds every one.
inline constexpr uint64_t kSomeDriverHoldsBit = 8;
inline constexpr uint64_t kAllDriverHoldsBits = 56;

inline constexpr int kTokenBase = 36;

// Calls add(deviation) for each. Returns nothing if the text is no token.
template <typename Add>
std::optional<ScheduleHead> ParseToken(std::string_view token, const Add& add) {
  const auto take = [&](char separator, auto& number) {
    if (!token.starts_with(separator)) return false;
    const auto [end, error] =
        std::from_chars(token.data() + 1, token.data() + token.size(), number, kTokenBase);
    token.remove_prefix(end - token.data());
    return error == std::errc();
  };
  if (!token.starts_with('1')) return std::nullopt;
  token.remove_prefix(1);
  ScheduleHead head;
  if (!take('-', head.processors) || !take('-', head.seed) || !take('-', head.trace) ||
      head.processors == 0 || head.processors > kMostProcessors) {
    return std::nullopt;
  }
  while (!token.empty()) {
    Deviation deviation{};
    if (!take('-', deviation.thread) || !take('.', deviation.position) ||
        !take('.', deviation.choice))
      return std::nullopt;
    add(deviation);
  }
  return head;
}

// What a thread is about to do where another may run instead.
enum class Operation : uint8_t {
  kStart,
  kAtomicLoad,
  kAtomicStore,
  kAtomicUpdate,
  kFence,
  kLock,
  kUnlock,
  kConditionWait,
  kNotify,
  kSemaphoreWait,
  kSemaphorePost,
  kBarrier,
  kFutexWait,
  kFutexWake,
  kOnce,
  kHandOver,  // An edge of a library's model, or an annotated one.
  kWindow,
  kCreated,  // It has just created a thread.
  kJoin,
  kSleep,
  kYield,
  kSpin,  // In code whose loads are not announced.
  kSystemCall,
  kEnd,
};

// How a schedule departs from the usual one.
enum class Departure : uint8_t {
  kSwitch,
  kHold,       // The thread waits until no other can run.
  kEarlyWake,  // A switch to a thread whose sleep has yet to end.
  kOtherWaiter,
  kStaleLoad,
  kOvertakenStore,
  kFailedExchange,
};

}  // namespace racegate::records

#endif  // RACEGATE_ANALYZER_RECORDS_SCHEDULE_H_
