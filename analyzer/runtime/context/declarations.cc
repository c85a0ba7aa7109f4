#include "analyzer/runtime/context/declarations.h"

#include <algorithm>
#include <atomic>
#include <compare>
#include <iterator>
#include <utility>

#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/context/scratch.h"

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
  const std::lock_guard hold(declarations_lock);
  any_declared = true;
  change(*declarations);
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

void AddBuffer(Buffer buffer, uint64_t extent) {
  Declare([&](Declarations& all) { all.buffers[buffer.address] = {extent, buffer}; });
}

void AddBenignMark(uintptr_t begin, uintptr_t end, bool exception) {
  Declare([&](Declarations& all) {
    ++all.benign[{begin, end, exception}];
    all.largest_benign = std::max(all.largest_benign, end - begin);
  });
}

void RemoveBenignMark(uintptr_t begin, uintptr_t end, bool exception) {
  Declare([&](Declarations& all) {
    const auto found = all.benign.find(BenignMark{begin, end, exception});
    if (found != all.benign.end() && --found->second == 0) all.benign.erase(found);
  });
}

}  // namespace racegate::runtime
