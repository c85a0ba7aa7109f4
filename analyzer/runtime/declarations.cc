#include "analyzer/runtime/declarations.h"

#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <limits>
#include <span>

#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/windows.h"
#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/heap.h"

namespace racegate::runtime {

namespace {

using engine::ByteSet;
using engine::Region;

struct BenignMark {
  Region range;
  bool exception;
  bool operator==(const BenignMark&) const = default;
};

struct DescribedBuffer {
  uint64_t extent;
  Buffer buffer;
};

struct Declarations {
  base::OrderedMap<uintptr_t, uint64_t> scratch;  // Sizes, by address.
  base::OrderedMap<uintptr_t, DescribedBuffer> buffers;
  base::Vector<BenignMark> benign;
};

constinit base::SpinLock declarations_lock;
constinit base::Lazy<Declarations> declarations;
constinit std::atomic<bool> any_declared{false};

template <typename Change>
void Declare(const Change& change) {
  const Scope thread;
  if (!thread) return;
  const std::lock_guard hold(declarations_lock);
  any_declared = true;
  change(*declarations);
}

void FlushThisThread() {
  if (const Scope thread; thread) Flush(*thread);
}

// The runs of `bytes` that no range in `excused` holds.
ByteSet Without(ByteSet& bytes, base::Vector<Region> excused) {
  std::ranges::sort(excused, {}, &Region::begin);
  ByteSet rest;
  bytes.ForEachRun([&](uintptr_t begin, uintptr_t end) {
    for (const Region& range : excused) {
      if (range.begin >= end || range.End() <= begin) continue;
      if (range.begin > begin) rest.Add(begin, range.begin - begin);
      begin = range.End();
    }
    if (begin < end) rest.Add(begin, end - begin);
  });
  return rest;
}

// Whether the owner holds a pointer into the block. A container keeps those in its first bytes.
bool PointsInto(const Region& owner, const BlockInfo& block) {
  constexpr uint64_t kMostScanned = 16 << 10;
  const uintptr_t end = owner.begin + std::min(owner.size, kMostScanned);
  for (uintptr_t at = (owner.begin + 7) & ~uintptr_t{7}; at + 8 <= end; at += 8) {
    // Relaxed: the program may be writing it, and any value will do.
    const uintptr_t word = __atomic_load_n(std::bit_cast<const uintptr_t*>(at), __ATOMIC_RELAXED);
    if (word - block.address < block.size) return true;
  }
  return false;
}

}  // namespace

void FindThreadLocals() {
  if (const Scope thread; !thread || !thread->thread_locals.empty()) return;
  // The loader's lock must not be taken inside a Scope.
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void*) {
        const Scope thread;
        for (const Elf64_Phdr& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          if (thread && segment.p_type == PT_TLS && module->dlpi_tls_data != nullptr &&
              segment.p_memsz > 0 &&
              Address(&this_carrier) - Address(module->dlpi_tls_data) >= segment.p_memsz) {
            thread->thread_locals.push_back({Address(module->dlpi_tls_data), segment.p_memsz});
          }
        }
        return 0;
      },
      nullptr);
}

bool IsThreadLocal(const Thread& thread, uintptr_t address) {
  return std::ranges::any_of(thread.thread_locals, [address](const Region& range) {
    return address - range.begin < range.size;
  });
}

ByteSet WithoutWorkerMemory(const Thread& thread, ByteSet& bytes) {
  base::Vector<Region> excused = thread.thread_locals;
  {
    const std::lock_guard hold(declarations_lock);
    for (const auto& [address, size] : declarations->scratch) excused.push_back({address, size});
  }
  const size_t declared = excused.size();
  uintptr_t looked_up_to = 0;
  Without(bytes, excused).ForEachRun([&](uintptr_t begin, uintptr_t) {
    const std::optional<BlockInfo> block = begin >= looked_up_to ? FindBlock(begin) : std::nullopt;
    if (!block) return;
    looked_up_to = block->address + block->size;
    // Under the lock, declared bytes cannot be handed out again.
    const std::lock_guard hold(declarations_lock);
    if (std::ranges::any_of(std::span(excused).first(declared), [&](const Region& owner) {
          return (IsThreadLocal(thread, owner.begin) ||
                  declarations->scratch.contains(owner.begin)) &&
                 owner.begin - block->address >= block->size && PointsInto(owner, *block);
        })) {
      excused.push_back({block->address, block->size});
    }
  });
  return Without(bytes, std::move(excused));
}

ByteSet WithoutBenign(ByteSet& bytes) {
  base::Vector<Region> marked;
  base::Vector<Region> exceptions;
  {
    const std::lock_guard hold(declarations_lock);
    for (const BenignMark& mark : declarations->benign)
      (mark.exception ? exceptions : marked).push_back(mark.range);
  }
  ByteSet benign;
  for (const Region& range : marked) benign.Add(range.begin, range.size);
  base::Vector<Region> excused;
  Without(benign, std::move(exceptions)).ForEachRun([&](uintptr_t begin, uintptr_t end) {
    excused.push_back({begin, end - begin});
  });
  return Without(bytes, std::move(excused));
}

std::optional<Buffer> FindBuffer(uintptr_t address) {
  const std::lock_guard hold(declarations_lock);
  auto& buffers = declarations->buffers;
  for (auto entry = buffers.upper_bound(address); entry != buffers.begin();) {
    --entry;
    if (address - entry->first < entry->second.extent) return entry->second.buffer;
  }
  return std::nullopt;
}

void ForgetDeclarations(uintptr_t begin, uintptr_t end) {
  // Relaxed: a declaration is ordered before the reuse of its bytes by the program's own edges.
  if (!any_declared.load(std::memory_order_relaxed)) return;
  const std::lock_guard hold(declarations_lock);
  const auto erase = [&](auto& map) { map.erase(map.lower_bound(begin), map.lower_bound(end)); };
  erase(declarations->scratch);
  erase(declarations->buffers);
  std::erase_if(declarations->benign, [&](const BenignMark& mark) {
    return mark.range.begin >= begin && mark.range.End() <= end;
  });
}

void DeclareScratch(uintptr_t address, uint64_t size) {
  if (address == 0 || size == 0 || !IsCheckable(address, size)) return;
  Declare([&](Declarations& all) { all.scratch[address] = std::max(all.scratch[address], size); });
}

void EndScratch(uintptr_t address, uint64_t size) {
  FlushThisThread();
  Declare([&](Declarations& all) {
    all.scratch.erase(all.scratch.lower_bound(address), all.scratch.lower_bound(address + size));
  });
}

void DescribeBuffer(Caller caller, TextId name, uintptr_t address, uint64_t element_size,
                    std::span<const size_t> shape, std::span<const size_t> strides) {
  constexpr size_t kMostAxes = 16;
  bool valid = element_size > 0 && !shape.empty() && shape.size() <= kMostAxes;
  uint64_t extent = element_size;
  for (size_t axis = 0; valid && axis < shape.size(); ++axis) {
    uint64_t along = 0;
    valid = shape[axis] > 0 && !__builtin_mul_overflow(shape[axis], strides[axis], &along);
    extent = std::max(extent, along);
  }
  if (!valid || !IsCheckable(address, extent)) {
    return ReportNote(caller,
                      "a buffer's description is ignored: it needs 1 to 16 axes, none of "
                      "them empty, an element size, and a size that fits in memory");
  }
  Declare([&](Declarations& all) {
    all.buffers[address] = {extent,
                            {name,
                             address,
                             element_size,
                             {shape.begin(), shape.end()},
                             {strides.begin(), strides.end()}}};
  });
}

void MarkBenign(uintptr_t address, uint64_t size, bool exception) {
  if (size == 0) return;
  size = std::min(size, std::numeric_limits<uintptr_t>::max() - address);
  FlushThisThread();
  Declare([&](Declarations& all) { all.benign.push_back({{address, size}, exception}); });
}

void UnmarkBenign(uintptr_t address, uint64_t size, bool exception) {
  size = std::min(size, std::numeric_limits<uintptr_t>::max() - address);
  if (const Scope thread; thread) {
    // What any thread did while the mark stood is judged by it.
    CheckAllPending(StopWorld());
    ResumeWorld();
  }
  Declare([&](Declarations& all) {
    const auto found = std::ranges::find(all.benign, BenignMark{{address, size}, exception});
    if (found != all.benign.end()) all.benign.erase(found);
  });
}

}  // namespace racegate::runtime
