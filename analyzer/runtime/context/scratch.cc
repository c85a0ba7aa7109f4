
#include "analyzer/runtime/context/scratch.h"

#include <algorithm>
#include <atomic>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"

namespace racegate::runtime {

namespace {

constinit base::SpinLock scratch_lock;
constinit base::Lazy<base::OrderedMap<uintptr_t, ScratchRange>> scratch_ranges;
constinit std::atomic<uint64_t> largest_scratch{0};

}  // namespace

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

void ForEachScratch(uintptr_t begin, uintptr_t end,
                    const std::function<void(uintptr_t, const ScratchRange&)>& visit) {
  const std::lock_guard hold(scratch_lock);
  for (auto entry = scratch_ranges->lower_bound(begin - std::min(begin, largest_scratch.load()));
       entry != scratch_ranges->end() && entry->first < end; ++entry) {
    visit(entry->first, entry->second);
  }
}

}  // namespace racegate::runtime
