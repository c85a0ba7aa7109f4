// Ways to end a process that run no exit handler.

#include <unistd.h>

#include <cstdlib>

#include "analyzer/runtime/ending.h"
#include "analyzer/runtime/real.h"

namespace racegate::runtime {

RACEGATE_INTERCEPTOR(void, _exit, int status) {
  Finish(records::Ending::kExit, status);
  RACEGATE_REAL(_exit)(status);
}

RACEGATE_INTERCEPTOR(void, _Exit, int status) { Intercept__exit(status); }

}  // namespace racegate::runtime
