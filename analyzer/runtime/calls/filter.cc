// Settles most of the checks that reach a trampoline, with only the general registers saved. It
// must call nothing that is not inline.

#include <cstdint>

#include "analyzer/runtime/modules/known_calls.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/unchecked_calls/unchecked_calls.h"

namespace racegate::runtime {

// `memo` is null for an indirect call.
extern "C" __attribute__((flatten)) bool __racegate_call_needs_look(uintptr_t target,
                                                                    uintptr_t* memo,
                                                                    uintptr_t site) {
  const OsThread::State state = this_os_thread.GetState();
  if (state > OsThread::State::kOutside) return false;
  switch (Recall({target, memo, site})) {
    case CallState::kSettled:
      return false;
    case CallState::kHarmlessSoFar:
      return state == OsThread::State::kUnknown || CouldRace(*this_os_thread.thread);
    case CallState::kUnknown:
      break;
  }
  return true;
}

}  // namespace racegate::runtime
