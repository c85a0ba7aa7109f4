// Which statements may stand for others, in the filter and in the shadow.
//
// A statement that stands for another hides no race, but a report then names only the first. So
// that is allowed only where it pays: for a statement that runs often. It is never allowed for one
// that has raced, or whose races a suppression or a baseline may hide. See NoteExecution.

#ifndef RACEGATE_ANALYZER_RUNTIME_STACKS_RETENTION_H_
#define RACEGATE_ANALYZER_RUNTIME_STACKS_RETENTION_H_

#include <atomic>
#include <cstdint>

#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

// For tables that keep a byte for each instruction. Those of one function share a few cache lines.
inline uint16_t InstructionIndex(uintptr_t return_address) { return return_address / 4; }

namespace internal {
// How often each instruction has been announced. Relaxed throughout: a lost count, or one that is
// shared with another instruction, changes no verdict.
inline constinit std::atomic<uint8_t> executions[1 << 16];
inline constexpr uint8_t kHot = 254;
inline constexpr uint8_t kRaced = 255;

inline std::atomic<uint8_t>& ExecutionsOf(uintptr_t return_address) {
  return executions[InstructionIndex(return_address)];
}
}  // namespace internal

enum class Heat : uint8_t { kCold, kHot, kRaced };

// Counts one execution.
inline Heat CountExecution(Caller caller) {
  std::atomic<uint8_t>& executions = internal::ExecutionsOf(static_cast<uintptr_t>(caller));
  const uint8_t before = executions.load(std::memory_order_relaxed);
  if (before == internal::kHot) [[likely]]
    return Heat::kHot;
  if (before == internal::kRaced) return Heat::kRaced;
  executions.store(before + 1, std::memory_order_relaxed);
  return Heat::kCold;
}

inline bool IsHot(Caller caller) {
  return internal::ExecutionsOf(static_cast<uintptr_t>(caller)).load(std::memory_order_relaxed) ==
         internal::kHot;
}

inline void NoteRaceAt(uintptr_t return_address) {
  internal::ExecutionsOf(return_address).store(internal::kRaced, std::memory_order_relaxed);
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_STACKS_RETENTION_H_
