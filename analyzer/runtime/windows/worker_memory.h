// Memory that belongs to a worker, which the windows that it runs use in turn: thread-local
// storage, declared scratch, and the heap blocks that those own. For use inside a Scope, but for
// FindThreadLocals.
//
// A pointer does not tell whether it owns. A block counts as owned if a window allocated it and it
// can be reached from the worker's memory, or if that memory holds it as a std::vector does.

#ifndef RACEGATE_ANALYZER_RUNTIME_WINDOWS_WORKER_MEMORY_H_
#define RACEGATE_ANALYZER_RUNTIME_WINDOWS_WORKER_MEMORY_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/runtime/api/library_windows.h"
#include "analyzer/runtime/threads/thread.h"
#include "analyzer/runtime/windows/allowance.h"
#include "analyzer/runtime/windows/owned_places.h"

namespace racegate::runtime {

// What a thread remembers from window to window.
struct Worker {
  uint32_t last_tree = 0;  // The serial of its latest window's tree.
  Owner allocating_for = Owner::kNone;
  const Launch* marked_launch = nullptr;  // The latest that it began.
  std::pair<uint64_t, Allowance*> last_allowance{};
  // The second shadow has no records on its stack below this.
  uintptr_t lowest_stack_use = ~uintptr_t{0};
  // The latest tree in which one of its windows acquired or took a lock, and when first.
  uint32_t informed_tree = 0;
  engine::Epoch informed_since{};
  base::Vector<engine::Region> thread_locals;  // Empty until its first window.
  uint64_t thread_locals_seen = ~uint64_t{0};  // ModuleRegistrations(), when they were found.
  // The sites at which it has already noted an overlap that its scratch could explain.
  base::HashSet<engine::Site> scratch_sites;
  OwnedPlaces owned_places;
};

inline void NoteStackUse(const Thread& thread, uintptr_t address) {
  uintptr_t& lowest = thread.worker->lowest_stack_use;
  if (address < lowest && thread.os_thread->OnStack(address)) lowest = address;
}

// Brings this thread's `thread_locals` up to date.
void FindThreadLocals();
bool IsThreadLocal(const Thread& thread, uintptr_t address);

// The block around the address, if it is already known to be a worker's and is quick to find.
std::optional<engine::Region> KnownWorkersBlock(const Thread& thread, uintptr_t address);

// The part of `bytes` that is not a worker's.
engine::ByteSet WithoutWorkerMemory(const Thread& thread, engine::ByteSet& bytes);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WINDOWS_WORKER_MEMORY_H_
