// Runs a helper program to its end.

#ifndef RACEGATE_TOOLS_RACEGATE_CAPTURE_H_
#define RACEGATE_TOOLS_RACEGATE_CAPTURE_H_

#include <string>

#include "llvm/Support/Error.h"
#include "tools/racegate/words.h"

namespace racegate::command {

struct Captured {
  int status = 0;      // Negative if the program crashed or could not be started.
  std::string output;  // Both streams, or the reason that it could not be started.
};

// The first word is a path.
Captured Capture(const Words& command);

// Runs a program on our own streams, and returns its status.
llvm::Expected<int> RunJob(const Words& job);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_CAPTURE_H_
