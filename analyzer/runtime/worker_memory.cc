#include "analyzer/runtime/worker_memory.h"

#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <optional>
#include <span>

#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/declarations.h"
#include "analyzer/runtime/heap.h"
#include "analyzer/runtime/modules.h"
#include "analyzer/runtime/windows.h"

namespace racegate::runtime {

namespace {

using engine::ByteSet;
using engine::Region;

// glibc keeps the values of the first 32 pthread keys within this much of a thread's descriptor,
// and the pointers to the others too.
constexpr uint64_t kDescriptorBytes = 1600;

struct ScratchRange {
  uint64_t size;
  bool owns_pointees;
};

constinit base::SpinLock scratch_lock;
constinit base::Lazy<base::OrderedMap<uintptr_t, ScratchRange>> scratch_ranges;
constinit std::atomic<uint64_t> largest_scratch{0};

// Looks for a worker's claim to one block.
class OwnerSearch {
 public:
  OwnerSearch(const BlockInfo& target, bool made_in_window, uint32_t tree)
      : target_(target), made_in_window_(made_in_window), tree_(tree) {}

  bool FindOwner(const Thread& thread) {
    for (const Region& range : thread.thread_locals) Scan(range, /*owns_pointees=*/false);
    {
      // Under the lock, declared bytes cannot be handed out again.
      const std::lock_guard hold(scratch_lock);
      for (const auto& [address, range] : *scratch_ranges) {
        if (address - target_.address >= target_.size) {
          Scan({address, range.size}, range.owns_pointees);
        }
      }
    }
    // What is passed on the way is marked too, so that a container's nodes take one search.
    while (!pointers_.empty()) {
      const uintptr_t pointer = pointers_.back();
      pointers_.pop_back();
      VisitBlockAt(pointer, [&](Block& block) {
        if (!block.made_in_window || block.origin == Origin::kMapping ||
            !visited_.insert(pointer).second)
          return;
        block.worker_tree = tree_;
        Scan({pointer, block.size}, /*owns_pointees=*/false);
      });
    }
    return found_;
  }

 private:
  // Containers keep their pointers in their first bytes.
  static constexpr uint64_t kMostScanned = 16 << 10;
  static constexpr uint64_t kMostAlignment = 64;

  static uintptr_t WordAt(uintptr_t address) {
    // Relaxed: the program may be writing it, and any value will do.
    return __atomic_load_n(std::bit_cast<const uintptr_t*>(address), __ATOMIC_RELAXED);
  }

  void Scan(const Region& owner, bool owns_pointees) {
    const uintptr_t end = owner.begin + std::min(owner.size, kMostScanned);
    for (uintptr_t at = (owner.begin + 7) & ~uintptr_t{7}; at + 8 <= end; at += 8) {
      const uintptr_t word = WordAt(at);
      const uint64_t offset = word - target_.address;
      if (offset < target_.size) {
        const bool is_vector = offset == 0 && at + 24 <= end &&
                               WordAt(at + 8) - word <= target_.size &&
                               WordAt(at + 16) - word == target_.size;
        found_ |= made_in_window_ || is_vector || (owns_pointees && offset <= kMostAlignment);
      }
      if (made_in_window_ && word % 8 == 0 && word >= engine::kPageBytes &&
          word < engine::kAddressLimit) {
        pointers_.push_back(word);
      }
    }
  }

  const BlockInfo target_;
  const bool made_in_window_;
  const uint32_t tree_;
  base::Vector<uintptr_t> pointers_;
  base::HashSet<uintptr_t> visited_;
  bool found_ = false;
};

bool IsWorkersBlock(const Thread& thread, const BlockInfo& info) {
  bool known = false;
  bool made_in_window = false;
  VisitBlockAt(info.address, [&](const Block& block) {
    known = block.worker_tree == thread.last_tree;
    made_in_window = block.made_in_window;
  });
  if (known) return true;
  if (!OwnerSearch(info, made_in_window, thread.last_tree).FindOwner(thread)) return false;
  VisitBlockAt(info.address, [&](Block& block) { block.worker_tree = thread.last_tree; });
  return true;
}

void AddScratch(uintptr_t address, uint64_t size, bool owns_pointees) {
  const Scope thread;
  if (!thread || address == 0 || size == 0 || !IsCheckable(address, size)) return;
  if (thread->carrier->OnStack(address)) SettleStack(*thread);
  NoteScratch(address, size, owns_pointees);
}

}  // namespace

void FindThreadLocals() {
  struct Search {
    base::Vector<Region> ranges;
    bool complete = true;
  } search;
  if (const Scope thread; !thread || thread->thread_locals_seen == ModuleRegistrations()) return;
  // The loader's lock must not be taken inside a Scope.
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* argument) {
        Search& found = *static_cast<Search*>(argument);
        const Scope thread;
        for (const Elf64_Phdr& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          if (!thread || segment.p_type != PT_TLS || segment.p_memsz == 0) continue;
          const uintptr_t begin = Address(module->dlpi_tls_data);
          if (begin == 0) {
            // A library that was opened later gets its storage when the thread first uses it.
            found.complete &= !IsInstrumented(Caller{module->dlpi_addr + segment.p_vaddr + 1});
          } else if (Address(&this_carrier) - begin >= segment.p_memsz) {
            found.ranges.push_back({begin, segment.p_memsz});
          }
        }
        return 0;
      },
      &search);
  const Scope thread;
  if (!thread) return;
  search.ranges.push_back({pthread_self(), kDescriptorBytes});
  thread->thread_locals = std::move(search.ranges);
  if (search.complete) thread->thread_locals_seen = ModuleRegistrations();
}

bool IsThreadLocal(const Thread& thread, uintptr_t address) {
  return std::ranges::any_of(thread.thread_locals, [address](const Region& range) {
    return address - range.begin < range.size;
  });
}

ByteSet WithoutWorkerMemory(const Thread& thread, ByteSet& bytes) {
  const Region hull = Bounds(bytes);
  base::Vector<Region> excused;
  {
    const std::lock_guard hold(scratch_lock);
    for (auto entry =
             scratch_ranges->lower_bound(hull.begin - std::min(hull.begin, largest_scratch.load()));
         entry != scratch_ranges->end() && entry->first < hull.End(); ++entry) {
      excused.push_back({entry->first, entry->second.size});
    }
  }
  ByteSet rest = Without(bytes, std::exchange(excused, {}));
  uintptr_t looked_up_to = 0;
  rest.ForEachRun([&](uintptr_t begin, uintptr_t) {
    if (begin < looked_up_to || FindModule(begin) != nullptr) return;
    const std::optional<BlockInfo> block = FindBlock(begin);
    if (!block) return;
    looked_up_to = block->address + block->size;
    if (IsWorkersBlock(thread, *block)) excused.push_back({block->address, block->size});
  });
  return Without(rest, std::move(excused));
}

void NoteFreeInWindow(const Thread& thread, uintptr_t address) {
  VisitBlockAt(address, [&](Block& block) {
    // Windows pass it on through its pointer, and are judged by their use of that.
    if (block.made_in_window) block.worker_tree = thread.last_tree;
  });
}

void NoteScratch(uintptr_t address, uint64_t size, bool owns_pointees) {
  const std::lock_guard hold(scratch_lock);
  if (size > largest_scratch) largest_scratch = size;
  ScratchRange& range = (*scratch_ranges)[address];
  range = {std::max(range.size, size), range.owns_pointees || owns_pointees};
}

void ForgetScratch(uintptr_t begin, uintptr_t end) {
  // Relaxed: a declaration is ordered before the reuse of its bytes by the program's own edges.
  if (largest_scratch.load(std::memory_order_relaxed) == 0) return;
  const std::lock_guard hold(scratch_lock);
  scratch_ranges->erase(scratch_ranges->lower_bound(begin), scratch_ranges->lower_bound(end));
  if (scratch_ranges->empty()) largest_scratch = 0;
}

void DeclareScratch(uintptr_t address, uint64_t size) { AddScratch(address, size, true); }
void DeclareScratchBytes(uintptr_t address, uint64_t size) { AddScratch(address, size, false); }

void SetAllocatingScratch(bool on) {
  if (const Scope thread; thread) thread->allocating_scratch = on;
}

void EndScratch(uintptr_t address, uint64_t size) {
  const Scope thread;
  if (!thread) return;
  Flush(*thread);
  ForgetScratch(address, address + size);
}

}  // namespace racegate::runtime
