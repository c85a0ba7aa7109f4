// System calls that pass by interceptors, leave errno alone and are no cancellation points.

#ifndef RACEGATE_ANALYZER_BASE_SYSTEM_CALL_H_
#define RACEGATE_ANALYZER_BASE_SYSTEM_CALL_H_

#include <sys/syscall.h>  // IWYU pragma: export
#include <unistd.h>

#include <cerrno>

namespace racegate::base {

// Returns the call's result, or its error number negated.
template <typename... Arguments>
long SystemCall(long number, Arguments... arguments) {
  const int saved = errno;
  long result = syscall(number, arguments...);
  if (result == -1) result = -errno;
  errno = saved;
  return result;
}

}  // namespace racegate::base

#endif  // RACEGATE_ANALYZER_BASE_SYSTEM_CALL_H_
