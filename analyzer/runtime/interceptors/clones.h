// Processes that are started with no call of fork.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CLONES_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CLONES_H_

#include <cerrno>

#include "analyzer/runtime/process/process.h"

namespace racegate::runtime {

// For a call that returns twice as fork does, but runs no fork handlers.
template <typename RealFork>
auto ForkWithoutHandlers(const RealFork& real_fork) {
  BeforeFork();
  const auto child = real_fork();
  const int error = errno;
  child == 0 ? AfterForkInChild() : AfterForkInParent();
  errno = error;
  return child;
}

// Before a raw system call that ends this thread.
void EndProcessIfLastThread(int status);

// Whether the system call with these first arguments is such a call.
bool ActsAsFork(long number, long first, long second);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CLONES_H_
