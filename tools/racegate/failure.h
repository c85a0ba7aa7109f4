// racegate's own errors: one line for the user, and one exit status.

#ifndef RACEGATE_TOOLS_RACEGATE_FAILURE_H_
#define RACEGATE_TOOLS_RACEGATE_FAILURE_H_

#include <cerrno>
#include <cstring>

#include "llvm/ADT/Twine.h"
#include "llvm/Support/Error.h"

namespace racegate::command {

inline constexpr int kExitOwnError = 125;

inline llvm::Error Failure(const llvm::Twine& message) {
  return llvm::createStringError(llvm::inconvertibleErrorCode(), message);
}

inline llvm::Error SystemFailure(const llvm::Twine& what, int error = errno) {
  return Failure(what + ": " + std::strerror(error));
}

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_FAILURE_H_
