// The circumstances of an access, by number: the test, the kernel, the labels and the locks held.
// Everything here is for use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_CONTEXT_ACCESS_CONTEXT_H_
#define RACEGATE_ANALYZER_RUNTIME_CONTEXT_ACCESS_CONTEXT_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <span>

#include "analyzer/base/containers.h"
#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// These ids name no access context. The placeholders of access_groups.h use them.
inline constexpr uint32_t kFirstSpareId = 1 << 29;
inline constexpr uint32_t kSpareIds = 1 << 29;

struct AccessContext {
  TextId test;
  TextId kernel;
  uint64_t window;  // Its index plus 1, or 0.
  base::Vector<TextId> labels;
  base::Vector<engine::LockUse> locks;  // With no ids, which would make each new lock a new entry.
};

AccessContext DescribeAccessContext(uint32_t id);

// A small number for the address and the name of a lock, from 1 up.
uint32_t NumberLock(const engine::LockUse& lock);

// Whether each lock of `needed` is held in `holder` too, and at least as exclusively.
bool HoldsAllLocksOf(uint32_t holder, uint32_t needed);
// Whether a lock keeps the two from happening at once, other than those at `ignored` addresses.
bool LocksExclude(uint32_t first, uint32_t second, std::span<const uintptr_t> ignored);

struct Label {
  LabelKind kind;
  TextId text;
};

// A thread's access context but for its locks.
struct Surroundings {
  base::Vector<Label> labels;
  uint64_t hash = 0;
  uint32_t id = 0;
  uint32_t version = 0;  // The process's, when those two were found.
};

// Call after a change to the thread's labels or its window.
inline void SurroundingsChanged(Thread& thread) {
  thread.access_context_version = thread.surroundings->version = 0;
}

void ChangeProcessLabels(const std::function<void(base::Vector<TextId>&)>& change);

TextId CurrentTest();
void SetCurrentTest(TextId test);

namespace internal {
// Changes with the part that all threads share. Never zero.
extern constinit std::atomic<uint32_t> access_context_version;
void UpdateAccessContext(Thread& thread);
}  // namespace internal

inline uint32_t AccessContextOf(Thread& thread) {
  // Relaxed: a label needs no order beyond the program's own.
  if (thread.access_context_version !=
      internal::access_context_version.load(std::memory_order_relaxed)) {
    internal::UpdateAccessContext(thread);
  }
  return thread.access_context;
}

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_CONTEXT_ACCESS_CONTEXT_H_
