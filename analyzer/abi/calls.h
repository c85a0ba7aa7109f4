// How instrumented code tells the runtime where its calls go, so that none enters unchecked code
// unnoticed.
//
// Each call that may leave its object file is preceded by a check. The check is inline assembly,
// so the compiler need not save the call's arguments around it. The target goes in r11 or x16, and
// the memo's address in r10 or x17:
//
//   direct:    if (memo <= 0) __racegate_check_direct_call(target, &memo);
//   indirect:  if (__racegate_known_calls[KnownCallSlot(site, target)] != target)
//                __racegate_check_indirect_call(target);
//
// The memo is a word of the call's own, at first zero. The site is the return address of the check.
// Both functions are called through the GOT, and preserve all else, the flags included. Assembly
// calls the second for either kind of call, with no test.
//
// A direct target is the address that the call itself would reach, such as a PLT entry, so that
// binding stays as lazy as it was.

#ifndef RACEGATE_ANALYZER_ABI_CALLS_H_
#define RACEGATE_ANALYZER_ABI_CALLS_H_

#include <cstddef>
#include <cstdint>

namespace racegate::abi {

// The eight bytes before each function that the pass has seen. On x86-64 they are a long nop.
inline constexpr uint64_t kFunctionMark = 0xca7e'9ace'0084'1f0f;

// Added to an AArch64 target: it is the address of a `b` or `bl` that leads to the real one.
inline constexpr uintptr_t kTargetIsBranch = 1;

// The direct target with which a no_sanitize function says that it runs.
inline constexpr uintptr_t kUnsanitizedEntry = 2;

inline constexpr size_t kKnownCalls = size_t{1} << 17;
inline constexpr uintptr_t kKnownCallOffsetMask = (kKnownCalls - 1) * sizeof(uintptr_t);

constexpr size_t KnownCallSlot(uintptr_t site, uintptr_t target) {
  return ((target + 2 * site) & kKnownCallOffsetMask) / sizeof(uintptr_t);
}

}  // namespace racegate::abi

#pragma GCC visibility push(default)
extern "C" {

extern uintptr_t __racegate_known_calls[racegate::abi::kKnownCalls];

// A std::thread is about to start in this function, which only libstdc++ will call.
void __racegate_thread_routine(uintptr_t routine);

}  // extern "C"
#pragma GCC visibility pop

#endif  // RACEGATE_ANALYZER_ABI_CALLS_H_
