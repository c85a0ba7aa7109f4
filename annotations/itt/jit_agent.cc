// The agent that Intel's static library loads to announce generated code. It is a library of its
// own because its functions' names are too common for a preloaded library to export.

#include "analyzer/runtime/api/caller.h"
#include "annotations/itt/interface.h"

RACEGATE_EXPORT unsigned Initialize() { return iJIT_SAMPLING_ON; }

RACEGATE_EXPORT int NotifyEvent(iJIT_JVM_EVENT event, void* data) {
  return __racegate_itt_jit_event(event, data);
}
