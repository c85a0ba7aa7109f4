// Stacks of code that keeps no shadow call stack, from its unwind tables.
//
// Unwinding takes microseconds, and a notification should take nanoseconds. So each stack is
// remembered with the places of its return addresses, and reused while they all still hold them.

#ifndef RACEGATE_ANALYZER_RUNTIME_STACKS_UNWINDER_H_
#define RACEGATE_ANALYZER_RUNTIME_STACKS_UNWINDER_H_

#include <cstdint>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

// The stack from `caller` outwards. For use inside a Scope, on that OS thread.
uint32_t Unwind(OsThread& os_thread, Caller caller);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_STACKS_UNWINDER_H_
