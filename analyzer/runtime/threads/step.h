// An operation before which another thread may run, and a wait that it may lead to.

#ifndef RACEGATE_ANALYZER_RUNTIME_THREADS_STEP_H_
#define RACEGATE_ANALYZER_RUNTIME_THREADS_STEP_H_

#include <cstdint>

#include "analyzer/records/schedule.h"
#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

struct Step {
  records::Operation operation{};
  Caller caller{};
  uintptr_t object = 0;
};

// Nanoseconds of the scheduler's own time.
using Moment = int64_t;
inline constexpr Moment kNever = INT64_MAX;

struct Blocking {
  Step step;
  Moment deadline = kNever;
  uint32_t bits = ~uint32_t{0};  // As a futex's: only a wake that has one of them counts.
};

enum class Woken : uint8_t { kByWake, kByDeadline, kBySignal };

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_THREADS_STEP_H_
