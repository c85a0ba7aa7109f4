#include "analyzer/runtime/declarations.h"

#include <algorithm>
#include <atomic>
#include <compare>
#include <iterator>
#include <limits>
#include <span>

#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/windows.h"
#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/window_stack.h"
#include "analyzer/runtime/worker_memory.h"

namespace racegate::runtime {

namespace {

using engine::ByteSet;
using engine::Region;

struct BenignMark {
  uintptr_t begin;
  uintptr_t end = 0;
  bool exception = false;
  auto operator<=>(const BenignMark&) const = default;
};

struct DescribedBuffer {
  uint64_t extent;
  Buffer buffer;
};

struct Declarations {
  base::OrderedMap<uintptr_t, DescribedBuffer> buffers;
  base::OrderedMap<BenignMark, uint64_t> benign;  // How often each is marked.
  uint64_t largest_benign = 0;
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

void SettleStackAt(uintptr_t address) {
  if (const Scope thread; thread && thread->os_thread->OnStack(address)) SettleStack(*thread);
}

void FlushThisThread() {
  if (const Scope thread; thread) Flush(*thread);
}

}  // namespace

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

Region Bounds(ByteSet& bytes) {
  Region bounds{0, 0};
  bytes.ForEachRun([&](uintptr_t begin, uintptr_t end) {
    if (bounds.size == 0) bounds.begin = begin;
    bounds.size = end - bounds.begin;
  });
  return bounds;
}

ByteSet WithoutBenign(ByteSet& bytes) {
  const Region hull = Bounds(bytes);
  base::Vector<Region> marked;
  base::Vector<Region> exceptions;
  {
    const std::lock_guard hold(declarations_lock);
    const auto& benign = declarations->benign;
    for (auto entry = benign.lower_bound(
             BenignMark{hull.begin - std::min(hull.begin, declarations->largest_benign)});
         entry != benign.end() && entry->first.begin < hull.End(); ++entry) {
      const auto [begin, end, exception] = entry->first;
      (exception ? exceptions : marked).push_back({begin, end - begin});
    }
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
  ForgetScratch(begin, end);
  // Relaxed: a declaration is ordered before the reuse of its bytes by the program's own edges.
  if (!any_declared.load(std::memory_order_relaxed)) return;
  const std::lock_guard hold(declarations_lock);
  auto& buffers = declarations->buffers;
  buffers.erase(buffers.lower_bound(begin), buffers.lower_bound(end));
  auto& benign = declarations->benign;
  for (auto entry = benign.lower_bound(BenignMark{begin});
       entry != benign.end() && entry->first.begin < end;) {
    entry = entry->first.end <= end ? benign.erase(entry) : std::next(entry);
  }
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
  SettleStackAt(address);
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
  SettleStackAt(address);
  Declare([&](Declarations& all) {
    ++all.benign[{address, address + size, exception}];
    all.largest_benign = std::max(all.largest_benign, size);
  });
}

void UnmarkBenign(uintptr_t address, uint64_t size, bool exception) {
  size = std::min(size, std::numeric_limits<uintptr_t>::max() - address);
  if (const Scope thread; thread) {
    // What any thread did while the mark stood is checked under it.
    CheckEveryonesPending();
  }
  Declare([&](Declarations& all) {
    const auto found = all.benign.find(BenignMark{address, address + size, exception});
    if (found != all.benign.end() && --found->second == 0) all.benign.erase(found);
  });
}

}  // namespace racegate::runtime
