// System calls that pass by interceptors, leave errno alone and are no cancellation points.

#ifndef RACEGATE_ANALYZER_BASE_SYSTEM_CALL_H_
#define RACEGATE_ANALYZER_BASE_SYSTEM_CALL_H_

#include <sys/syscall.h>  // IWYU pragma: export
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <type_traits>

namespace racegate::base {

template <typename T>
long AsWord(T argument) {
  if constexpr (std::is_null_pointer_v<T>) {
    return 0;
  } else if constexpr (std::is_pointer_v<T>) {
    return std::bit_cast<long>(argument);
  } else {
    return static_cast<long>(argument);
  }
}

// Returns the call's result, or its error number negated. libc's `syscall` is intercepted.
template <typename... Arguments>
long SystemCall(long number, Arguments... arguments) {
  const long words[6] = {AsWord(arguments)...};
#if defined(__x86_64__)
  register long r10 asm("r10") = words[3];
  register long r8 asm("r8") = words[4];
  register long r9 asm("r9") = words[5];
  asm volatile("syscall"
               : "+a"(number)
               : "D"(words[0]), "S"(words[1]), "d"(words[2]), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
#else
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = words[0];
  register long x1 asm("x1") = words[1];
  register long x2 asm("x2") = words[2];
  register long x3 asm("x3") = words[3];
  register long x4 asm("x4") = words[4];
  register long x5 asm("x5") = words[5];
  asm volatile("svc 0"
               : "+r"(x0)
               : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
               : "memory");
  return x0;
#endif
}

}  // namespace racegate::base

#endif  // RACEGATE_ANALYZER_BASE_SYSTEM_CALL_H_
