#include "analyzer/runtime/windows/doubts.h"

#include <algorithm>
#include <optional>

#include "analyzer/engine/windows/launch_tree.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/context/blocks.h"
#include "analyzer/runtime/windows/windows.h"
#include "analyzer/runtime/windows/worker_memory.h"

namespace racegate::runtime {

namespace {

using engine::LaunchTree;
using records::Doubt;

// Whether a window made the bytes for others to find: under a lock, or in a block of its own.
bool IsPublished(Hit& hit) {
  if (!engine::Writes(hit.earlier.site)) return false;
  if (!engine::Writes(hit.later.site) &&
      !DescribeAccessContext(hit.earlier.access_context).locks.empty()) {
    return true;
  }
  bool made_in_window = false;
  if (const std::optional<BlockInfo> found = FindBlock(hit.bytes.Regions().front().begin))
    VisitBlockAt(found->address,
                 [&](const Block& block) { made_in_window = block.made_in_window; });
  return made_in_window;
}

bool HoldsOwnLock(const Thread& thread, const Window& window) {
  return std::ranges::any_of(thread.held, [&](const HeldLock& held) {
    return std::ranges::count(window.scheduler_locks, held.use.address) == 0;
  });
}

// The tree is locked.
Doubt DoubtInLibrary(const Thread& thread, const Window& window, engine::Epoch earlier) {
  const SharedTree& shared = *window.launch->tree;
  if (shared.tree.MayShareWorker(earlier, window.id)) return Doubt::kWorkerScratch;
  // The thread may have kept what an earlier window of its own drew or learnt.
  if (engine::SlotOf(earlier) == engine::SlotOf(thread.Id())) {
    if (window.follows_draw && !window.drew) return Doubt::kWorkerScratch;
  } else if (thread.worker->informed_tree == shared.serial &&
             thread.worker->informed_since < window.running_since &&
             (window.knows_worker || window.Kind() == LaunchKind::kShares)) {
    return Doubt::kHandOver;
  }
  return shared.known_outside.Knows(earlier) ? Doubt::kHandOver : Doubt::kNone;
}

}  // namespace

Doubt DoubtOf(const Thread& thread, Hit& hit) {
  const Window* window = WindowOf(thread);
  if (hit.relation != records::Relation::kOrderedBySchedule || window == nullptr || AllSchedules())
    return Doubt::kNone;
  const engine::Epoch earlier = hit.earlier.epoch;
  {
    const LaunchTree& tree = window->launch->tree->tree;
    const std::lock_guard hold(window->launch->tree->lock);
    const LaunchTree::Comparison parting = tree.Compare(earlier, window->id, false);
    if (parting.order != LaunchTree::Order::kParallel) return Doubt::kNone;
    const bool is_marked = window->LaunchAround(parting.launch).kind == LaunchKind::kMarked;
    if (const Doubt doubt = is_marked ? Doubt::kNone : DoubtInLibrary(thread, *window, earlier);
        doubt != Doubt::kNone) {
      if (doubt == Doubt::kWorkerScratch) thread.worker->scratch_sites.insert(hit.later.site);
      return doubt;
    }
    if (!tree.MayBeHandedOver(earlier, window->id, HoldsOwnLock(thread, *window)))
      return Doubt::kNone;
    if (!is_marked) return Doubt::kHandOver;
  }
  // A program that marks its windows also declares its scratch.
  return IsPublished(hit) ? Doubt::kHandOver : Doubt::kNone;
}

}  // namespace racegate::runtime
