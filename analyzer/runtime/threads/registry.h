// The threads of the process, and who was who. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_THREADS_REGISTRY_H_
#define RACEGATE_ANALYZER_RUNTIME_THREADS_REGISTRY_H_

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/clocks/timeline.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// The part of a thread that its joiner needs.
struct Life {
  engine::Epoch id;
  bool has_handle = false;
  std::atomic<bool> has_ended{false};
  engine::ForkJoinClock at_end;  // The real join orders its writing before its reading.
};

struct Identity {
  engine::Time first_time;
  uint32_t number;  // 0 for the main thread.
  TextId name;
  uint32_t creation_stack;
};

// The threads and fibers that are neither joined nor destroyed. One that has only ended still
// counts, since nothing orders its last accesses.
extern constinit std::atomic<uint32_t> unjoined_threads;

// Relaxed: only the one thread could raise the count, and a join orders its fall.
inline bool IsOnlyThread() { return unjoined_threads.load(std::memory_order_relaxed) <= 1; }

// One that is the runtime's own has neither number nor count.
enum class ThreadSort : uint8_t { kMain, kOther, kOwn };
Thread& NewThread(const engine::Timeline* creator, uint32_t stack, ThreadSort sort);
void DeleteThread(Thread& thread);

// Gives an OS thread a workspace and lists its stack, and undoes that.
void RegisterOsThread(OsThread& os_thread);
void UnregisterOsThread(OsThread& os_thread);
// Those that are registered, and are not the runtime's own. Needs no Scope.
extern constinit std::atomic<uint32_t> program_os_threads;
// The others.
uint32_t OwnOsThreads();

// Both the creator and the thread say it, as either may be first to need it. Only the first reads
// `handle`: once the thread runs, the program may free the place where its creator put it.
void SetHandle(const std::shared_ptr<Life>& life, const pthread_t* handle);
std::shared_ptr<Life> FindLife(pthread_t handle);

void NoteJoined(const std::shared_ptr<Life>& life, pthread_t handle);

Identity IdentityOf(engine::Epoch epoch);
void SetName(engine::Epoch thread, TextId name);

// A thread's stack, with its static thread-local variables.
struct StackInfo {
  uintptr_t begin;
  uintptr_t end;
  engine::Epoch owner;
};
std::optional<StackInfo> FindStack(uintptr_t address);

uint32_t ThreadsSoFar();
Totals TotalsOfEndedThreads();

// In the child of a fork: all that the other threads did is in the survivor's past.
void OutliveOtherThreads(Thread& survivor, const base::Vector<OsThread*>& os_threads);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_THREADS_REGISTRY_H_
