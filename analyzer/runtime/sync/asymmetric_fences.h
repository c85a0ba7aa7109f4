// Asymmetric fences. A heavy fence, the membarrier system call, makes every other thread's compiler
// barriers work as real fences towards its caller. These are the light fences.
//
// A light and a heavy fence synchronize as two C++ fences do: through an atomic variable that is
// written after one of them and read before the other. Two light fences order nothing, and nor does
// a heavy fence by itself.

#ifndef RACEGATE_ANALYZER_RUNTIME_SYNC_ASYMMETRIC_FENCES_H_
#define RACEGATE_ANALYZER_RUNTIME_SYNC_ASYMMETRIC_FENCES_H_

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// These enter the runtime themselves.

// Light fences get clocks only from this call on, since most programs have no heavy one.
void ExpectHeavyFences();
void LightFence();
void HeavyFence(Caller caller);

// Inside a Scope, for a thread that has flushed and now ends.
void RetireLightFences(Thread& thread);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SYNC_ASYMMETRIC_FENCES_H_
