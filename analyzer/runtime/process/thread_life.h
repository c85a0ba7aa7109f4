// The creation, end and joining of threads.

#ifndef RACEGATE_ANALYZER_RUNTIME_PROCESS_THREAD_LIFE_H_
#define RACEGATE_ANALYZER_RUNTIME_PROCESS_THREAD_LIFE_H_

#include <pthread.h>

#include <cstdint>
#include <memory>

#include "analyzer/runtime/threads/registry.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

void InitThreads();

// Outside a Scope, on the thread itself. A thread that nobody announced is ordered after nothing.
void AdoptThisThread();
// For a thread of the runtime's own, which reports neither number nor count.
void AdoptOwnThread();
// Starts such a thread, detached and with all signals blocked. Returns whether it could.
bool StartOwnThread(void* (*routine)(void*));
void StartThisThread(Thread& thread);

// The rest is for use inside a Scope.

// The new thread starts after what `creator` has done so far.
Thread& CreateThread(Thread& creator, uint32_t stack);
// For a thread that never ran, or a fiber.
void RetireThread(Thread& thread);

void Joined(Thread& joiner, const std::shared_ptr<Life>& life, pthread_t handle);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_PROCESS_THREAD_LIFE_H_
