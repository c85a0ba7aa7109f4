#include "analyzer/runtime/windows/worker_memory.h"

#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <span>
#include <utility>

#include "analyzer/base/debug.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/windows.h"
#include "analyzer/runtime/context/blocks.h"
#include "analyzer/runtime/context/declarations.h"
#include "analyzer/runtime/context/scratch.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/windows/window_check.h"
#include "analyzer/runtime/windows/windows.h"

namespace racegate::runtime {

namespace {

using engine::ByteSet;
using engine::Region;

// glibc keeps the values of the first 32 pthread keys within this much of a thread's descriptor,
// and the pointers to the others too.
constexpr uint64_t kDescriptorBytes = 1600;

// Looks for a worker's claim to one block. What it passes on the way is marked too, so that a
// container's nodes take one search.
class OwnerSearch {
 public:
  OwnerSearch(const Thread& thread, const BlockInfo& target, bool made_in_window)
      : thread_(thread), target_(target), made_in_window_(made_in_window) {}

  // A container links a new block in near its root, or near bytes that it has just used. So only
  // if that fails are the blocks that are already marked searched again.
  bool FindOwner() {
    ScanRoots(kRootBytes);
    FollowPointers();
    if (!made_in_window_) return found_.has_value();
    const OwnedPlaces& places = thread_.worker->owned_places;
    for (size_t age = 0; age < places.Size() && !found_; ++age) {
      ScanAround(places.Recent(age));
      FollowPointers();
    }
    if (!found_) {
      RACEGATE_COUNT("windows: all of a worker's memory is searched");
      everywhere_ = true;
      ScanRoots(engine::kAddressLimit);
      FollowPointers();
    }
    if (found_ && found_->block != 0) thread_.worker->owned_places.Note(*found_);
    return found_.has_value();
  }

 private:
  // Containers keep their pointers in their first bytes.
  static constexpr uint64_t kRootBytes = 16 << 10;
  static constexpr uint64_t kMostAlignment = 64;

  static uintptr_t WordAt(uintptr_t address) {
    // Relaxed: the program may be writing it, and any value will do.
    return __atomic_load_n(std::bit_cast<const uintptr_t*>(address), __ATOMIC_RELAXED);
  }

  static bool MayBeOwned(const Block& block) {
    return block.made_in_window && block.origin != Origin::kMapping;
  }

  void ScanRoots(uint64_t most_bytes) {
    for (const Region& range : thread_.worker->thread_locals)
      Scan(0, range.begin, range.begin + std::min(range.size, most_bytes));
    if (const Window* window = WindowOf(thread_)) {
      Scan(0, window->scratch.begin, window->scratch.begin + window->scratch.size);
      // A launch of chunks ends before the window around it does.
      for (const LaunchState* launch = window->launch.get();
           launch != nullptr && launch->kind == LaunchKind::kChunks; launch = launch->outer.get()) {
        const Region& scratch = launch->outer_scratch;
        Scan(0, scratch.begin, scratch.begin + scratch.size);
      }
    }
    ForEachScratch(0, engine::kAddressLimit, [&](uintptr_t address, const ScratchRange& range) {
      if (address - target_.address >= target_.size)
        Scan(0, address, address + std::min(range.size, most_bytes), range.owns_pointees);
    });
  }

  void ScanAround(const OwnedPlace& place) {
    VisitBlockAt(place.block, [&](const Block& block) {
      if (!MayBeOwned(block) || block.worker_tree != thread_.worker->last_tree) return;
      Scan(place.block, std::max(place.block, place.address - OwnedPlaces::kReach),
           std::min(place.block + block.size, place.address + OwnedPlaces::kReach));
    });
  }

  void FollowPointers() {
    while (!pointers_.empty()) {
      const uintptr_t pointer = pointers_.back();
      pointers_.pop_back();
      VisitBlockAt(pointer, [&](Block& block) {
        if (!MayBeOwned(block)) return;
        const bool is_new = std::exchange(block.worker_tree, thread_.worker->last_tree) !=
                            thread_.worker->last_tree;
        if (everywhere_ ? visited_.insert(pointer).second : is_new)
          Scan(pointer, pointer, pointer + block.size);
      });
    }
  }

  // `block` is zero for bytes that are in none.
  void Scan(uintptr_t block, uintptr_t begin, uintptr_t end, bool owns_pointees = false) {
    for (uintptr_t at = (begin + 7) & ~uintptr_t{7}; at + 8 <= end; at += 8) {
      const uintptr_t word = WordAt(at);
      const uint64_t offset = word - target_.address;
      if (offset < target_.size && !found_) {
        const bool is_vector = offset == 0 && at + 24 <= end &&
                               WordAt(at + 8) - word <= target_.size &&
                               WordAt(at + 16) - word == target_.size;
        if (made_in_window_ || is_vector || (owns_pointees && offset <= kMostAlignment))
          found_ = {block, at};
      }
      if (made_in_window_ && word % 8 == 0 && word >= engine::kPageBytes &&
          word < engine::kAddressLimit) {
        pointers_.push_back(word);
      }
    }
  }

  const Thread& thread_;
  const BlockInfo target_;
  const bool made_in_window_;
  bool everywhere_ = false;
  base::Vector<uintptr_t> pointers_;
  base::HashSet<uintptr_t> visited_;
  std::optional<OwnedPlace> found_;  // The first pointer to the target.
};

bool IsScratchOf(const Thread& thread, Owner owner) {
  if (owner == Owner::kNone || thread.window == nullptr) return false;
  const LaunchState* launch = WindowOf(thread)->launch.get();
  while (launch != nullptr && launch->owner != owner) launch = launch->outer.get();
  return launch != nullptr;
}

bool IsWorkersBlock(const Thread& thread, const BlockInfo& info) {
  bool known = false;
  bool made_in_window = false;
  Owner owner = Owner::kNone;
  VisitBlockAt(info.address, [&](const Block& block) {
    known = block.worker_tree == thread.worker->last_tree;
    made_in_window = block.made_in_window;
    owner = Owner{block.private_to};
  });
  if (known) return true;
  if (!IsScratchOf(thread, owner) && !OwnerSearch(thread, info, made_in_window).FindOwner())
    return false;
  VisitBlockAt(info.address, [&](Block& block) { block.worker_tree = thread.worker->last_tree; });
  return true;
}

}  // namespace

void FindThreadLocals() {
  struct Search {
    base::Vector<Region> ranges;
    bool complete = true;
  } search;
  if (const Scope thread; !thread || thread->worker->thread_locals_seen == ModuleRegistrations())
    return;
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
          } else if (Address(&this_os_thread) - begin >= segment.p_memsz) {
            found.ranges.push_back({begin, segment.p_memsz});
          }
        }
        return 0;
      },
      &search);
  const Scope thread;
  if (!thread) return;
  search.ranges.push_back({pthread_self(), kDescriptorBytes});
  thread->worker->thread_locals = std::move(search.ranges);
  if (search.complete) thread->worker->thread_locals_seen = ModuleRegistrations();
}

bool IsThreadLocal(const Thread& thread, uintptr_t address) {
  return std::ranges::any_of(thread.worker->thread_locals, [address](const Region& range) {
    return address - range.begin < range.size;
  });
}

// FindBlock takes time in proportion to the offset, so this tries only a few likely starts.
std::optional<Region> KnownWorkersBlock(const Thread& thread, uintptr_t address) {
  constexpr uintptr_t kAlignment = 16;
  constexpr uintptr_t kMostOffset = 128;
  OwnedPlaces& places = thread.worker->owned_places;
  if (places.Size() == 0) return std::nullopt;
  std::optional<Region> found;
  const auto holds = [&](uintptr_t start) {
    VisitBlockAt(start, [&](const Block& block) {
      if (block.worker_tree == thread.worker->last_tree && address - start < block.size)
        found = Region{start, block.size};
    });
    return found.has_value();
  };
  const uintptr_t aligned = address & ~(kAlignment - 1);
  if (!holds(places.LargeBlockBefore(address))) {
    for (uintptr_t offset = 0; offset < kMostOffset && !holds(aligned - offset);)
      offset += kAlignment;
  }
  if (found) places.Note({found->begin, address});
  return found;
}

ByteSet WithoutWorkerMemory(const Thread& thread, ByteSet& bytes) {
  const Region hull = Bounds(bytes);
  base::Vector<Region> excused;
  ForEachScratch(hull.begin, hull.End(), [&](uintptr_t address, const ScratchRange& range) {
    excused.push_back({address, range.size});
  });
  ByteSet rest = Without(bytes, std::move(excused));
  ByteSet shared;
  std::optional<BlockInfo> block;
  bool is_workers = false;
  rest.ForEachRun([&](uintptr_t begin, uintptr_t end) {
    if (!block || begin - block->address >= block->size) {
      block = FindModule(begin) == nullptr ? FindBlock(begin) : std::nullopt;
      is_workers = block && IsWorkersBlock(thread, *block);
      if (is_workers && block->size >= engine::kPageBytes) {
        thread.worker->owned_places.NoteLargeBlock(block->address);
      } else if (is_workers) {
        // No overlap in it counts, and a container's nodes are many.
        window_shadow.Erase(block->address, block->address + block->size);
      }
    }
    if (is_workers) {
      thread.worker->owned_places.Note({block->address, begin});
      begin = block->address + block->size;
    }
    if (begin < end) shared.Add(begin, end - begin);
  });
  return shared;
}

void WindowCheck::Allocated(Thread& thread, uintptr_t address, uint64_t size) {
  const Owner owner = thread.worker->allocating_for;
  if (owner == Owner::kNone) return;
  bool is_marked = false;
  const auto mark = [&](Block& block) {
    block.private_to = static_cast<uint16_t>(owner);
    is_marked = true;
  };
  VisitBlockAt(address, mark);
  const std::optional<BlockInfo> tagged = is_marked ? std::nullopt : FindBlock(address);
  if (!tagged || tagged->address != address) return;
  RemoveBlocks(address, address + 1);
  AddBlock(address, size, tagged->allocation, tagged->origin, /*in_window=*/true);
  VisitBlockAt(address, mark);
}

void WindowCheck::Freeing(Thread& thread, uintptr_t address) {
  VisitBlockAt(address, [&](Block& block) {
    // Windows pass it on through its pointer, and are checked by their use of that.
    if (block.made_in_window) block.worker_tree = thread.worker->last_tree;
  });
}

// Where no overlap is a mere note, a thread's scratch must last from one loop to the next.
Owner NewOwner() {
  static constinit std::atomic<uint32_t> last{0};
  return static_cast<Owner>(AllSchedules() ? 1 : last++ % UINT16_MAX + 1);
}

Owner SetAllocatingFor(Owner owner) {
  const Scope thread;
  return thread ? std::exchange(thread->worker->allocating_for, owner) : Owner::kNone;
}

}  // namespace racegate::runtime
