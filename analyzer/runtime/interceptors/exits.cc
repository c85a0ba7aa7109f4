// Ways to end a process that run none of exit's handlers.

#include <unistd.h>

#include <cstdlib>

#include "analyzer/runtime/ending.h"
#include "analyzer/runtime/real.h"

namespace racegate::runtime {

namespace {

constinit int quick_exit_status = 0;

// Registered first, so that it runs after the program's own.
__attribute__((constructor)) void FinishAtQuickExit() {
  std::at_quick_exit([] { Finish(records::Ending::kExit, quick_exit_status); });
}

}  // namespace

RACEGATE_INTERCEPTOR(void, quick_exit, int status) {
  quick_exit_status = status;
  RACEGATE_REAL(quick_exit)(status);
}

RACEGATE_INTERCEPTOR(void, _exit, int status) {
  Finish(records::Ending::kExit, status);
  RACEGATE_REAL(_exit)(status);
}

RACEGATE_INTERCEPTOR(void, _Exit, int status) { Intercept__exit(status); }

}  // namespace racegate::runtime
