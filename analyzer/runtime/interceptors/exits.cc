// Exit handlers, and the ways to end a process that run none of them.

#include <unistd.h>

#include <cstdlib>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/modules/glibc.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/process/ending.h"

namespace racegate::runtime {

namespace {

constinit int quick_exit_status = 0;

SyncRef ExitHandlers() { return {Space::kModel, Address(&quick_exit_status)}; }

// Registered first, so that it runs after the program's own.
__attribute__((constructor)) void FinishAtQuickExit() {
  std::at_quick_exit([] { Finish(records::Ending::kExit, quick_exit_status); });
}

}  // namespace

// A handler, such as the destructor of a static variable, follows its registration. Handlers run in
// reverse, so the one that acquires is registered after it.
RACEGATE_INTERCEPTOR(int, __cxa_atexit, void (*handler)(void*), void* argument, void* module) {
  const auto real = RACEGATE_REAL_AS(int (*)(void (*)(void*), void*, void*), __cxa_atexit);
  if (!IsActive() || IsSingleThreaded()) return real(handler, argument, module);
  Release(ExitHandlers());
  const int result = real(handler, argument, module);
  if (result == 0) real([](void*) { Acquire(ExitHandlers()); }, nullptr, module);
  return result;
}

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
