// What is remembered of each pair of a call site and its target: in the site's memo, or in the
// table that indirect calls share. See analyzer/abi/calls.h.
//
// A word holds the target once there is no more to learn, and its complement before that. Accesses
// are relaxed: a word stands for nothing else in memory, and a stale one costs only another look.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_KNOWN_CALLS_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_KNOWN_CALLS_H_

#include <cstddef>
#include <cstdint>

#include "analyzer/abi/calls.h"

namespace racegate::runtime {

struct CallCheck {
  uintptr_t target;
  uintptr_t* memo;  // Null for an indirect call.
  uintptr_t site;
};

enum class CallState : uint8_t {
  kUnknown,
  kHarmlessSoFar,  // The target is unchecked, and nothing could race with the calls so far.
  kSettled,        // The target is no gap, or the call has been recorded.
};

namespace internal {

// A call whose own slot is taken uses one of the others, which only the runtime looks at.
inline constexpr size_t kCallSlotChoices = 4;

inline uintptr_t& CallWord(const CallCheck& call, size_t choice) {
  constexpr size_t kSpread = 0x9e37;
  const size_t slot = abi::KnownCallSlot(call.site, call.target) + choice * kSpread;
  return call.memo != nullptr ? *call.memo : __racegate_known_calls[slot % abi::kKnownCalls];
}

}  // namespace internal

inline CallState Recall(const CallCheck& call) {
  for (size_t choice = 0; choice < internal::kCallSlotChoices; ++choice) {
    const uintptr_t word = __atomic_load_n(&internal::CallWord(call, choice), __ATOMIC_RELAXED);
    if (word == call.target) return CallState::kSettled;
    if (word == ~call.target) return CallState::kHarmlessSoFar;
  }
  return CallState::kUnknown;
}

inline void Remember(const CallCheck& call, CallState state) {
  uintptr_t* chosen = &internal::CallWord(call, 0);
  for (size_t choice = 0; choice < internal::kCallSlotChoices; ++choice) {
    uintptr_t& candidate = internal::CallWord(call, choice);
    const uintptr_t word = __atomic_load_n(&candidate, __ATOMIC_RELAXED);
    if (word == 0 || word == call.target || word == ~call.target) {
      chosen = &candidate;
      break;
    }
  }
  __atomic_store_n(chosen, state == CallState::kSettled ? call.target : ~call.target,
                   __ATOMIC_RELAXED);
}

// For when an address may come to mean other code. Memos need no care: the loader keeps a library
// for as long as a direct call is bound to it.
inline void ForgetIndirectCalls() {
  for (uintptr_t& word : __racegate_known_calls) {
    if (__atomic_load_n(&word, __ATOMIC_RELAXED) != 0) __atomic_store_n(&word, 0, __ATOMIC_RELAXED);
  }
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_KNOWN_CALLS_H_
