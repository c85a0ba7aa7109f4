// Which bytes of a thread's stack have been reused by new frames. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_MEMORY_STACK_MEMORY_H_
#define RACEGATE_ANALYZER_RUNTIME_MEMORY_STACK_MEMORY_H_

#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// Where the frame's caller begins.
uintptr_t EndOfFrame(const OsThread& os_thread, const abi::Frame& frame);

// Returns where the frames that were pushed since the last call end; zero if there are none.
uintptr_t EndOfNewFrames(const OsThread& os_thread);

// Ends what was declared about frames that have returned.
void SettleStack(Thread& thread);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MEMORY_STACK_MEMORY_H_
