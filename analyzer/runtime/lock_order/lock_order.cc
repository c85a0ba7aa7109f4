// The process's lock graph, and the records of its cycles.

#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/engine/lock_order/lock_graph.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/lock_order/nesting_queue.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/records/describe.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/sync/locks.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

struct LockOrderNews {
  uint32_t disproved_seen = 0;
};

namespace {

using engine::LockCycle;
using engine::LockId;
using engine::LockUse;
using records::Tag;

// Of the locks that a thread holds, the innermost this many go into the suite's graph.
constexpr size_t kMostSuiteEdgesPerNesting = 8;
constexpr size_t kMostSuiteEdges = 100'000;
// So many nestings of a family become full dependencies, whose cycles are reported sooner.
constexpr uint32_t kNestingsBeforeFamily = 64;

struct LockOrder {
  engine::LockGraph graph;
  base::Vector<LockCycle> awaiting_proof;  // They go through presumed locks.
  base::HashSet<LockId> disproved;
  base::HashSet<uint64_t> suite_edges;
  base::Vector<NestingQueue*> queues;  // Those that have opened a family.
};

constinit base::SpinLock lock_order_lock;
constinit base::Lazy<LockOrder> lock_order;
constinit std::atomic<uint32_t> disproved_count{0};
constinit uint64_t generation = 0;  // Changes only in a process with one thread.

Fields DescribeEdge(const LockCycle::Edge& edge) {
  Fields fields;
  fields.Nested(Tag::kThread, DescribeThread(edge.epoch));
  fields.Nested(Tag::kLock, DescribeLock(edge.held));
  fields.Nested(Tag::kLock, DescribeLock(edge.wanted));
  fields.Text(Tag::kTest, TextOf(TextId{edge.test}));
  for (const LockUse& other :
       std::span(edge.all_held).first(std::min(edge.all_held.size(), kMostSuiteEdgesPerNesting))) {
    if (other.id == edge.held.id) continue;
    Fields gate;
    gate.Address(other.address);
    gate.Text(Tag::kName, TextOf(TextId{other.name}));
    gate.Number(Tag::kShared, other.shared);
    fields.Nested(Tag::kGate, gate);
  }
  return fields;
}

void WriteCycle(const LockCycle& cycle) {
  static_assert(static_cast<int>(engine::Excuse::kOrdered) ==
                static_cast<int>(records::Excuse::kOrdered));
  Record record(records::Type::kLockCycle);
  for (const LockCycle::Edge& edge : cycle.edges) record.Nested(Tag::kEdge, DescribeEdge(edge));
  record.Number(Tag::kExcuse, cycle.excuse);
  record.Write();
}

// Under the graph's lock.
void DrainQueues() {
  for (NestingQueue* queue : lock_order->queues) queue->DrainInto(lock_order->graph);
}

// Under the graph's lock. Returns the cycles that can be written now.
base::Vector<LockCycle> Search() {
  DrainQueues();
  base::Vector<LockCycle> ready;
  for (LockCycle& cycle : lock_order->graph.Search()) {
    const bool presumed =
        std::ranges::any_of(cycle.edges, [](const auto& edge) { return edge.wanted.presumed; });
    (presumed ? lock_order->awaiting_proof : ready).push_back(std::move(cycle));
  }
  return ready;
}

base::Vector<LockUse> HeldBy(const Thread& thread) {
  base::Vector<LockUse> held;
  held.reserve(thread.held.size());
  for (const HeldLock& lock : thread.held) held.push_back(lock.use);
  return held;
}

void WriteSuiteEdges(const Thread& thread, const LockUse& wanted) {
  const auto outlives_process = [](const LockUse& lock) {
    return lock.name != 0 || (!lock.presumed && FindModule(lock.address) != nullptr);
  };
  if (!outlives_process(wanted)) return;
  const base::Vector<LockUse> held = HeldBy(thread);
  const auto test = static_cast<uint32_t>(CurrentTest());
  for (const LockUse& outer :
       std::span(held).last(std::min(held.size(), kMostSuiteEdgesPerNesting))) {
    if (!outlives_process(outer)) continue;
    // A named lock is the same in every test, wherever it lies.
    uint64_t key = test;
    for (const LockUse& lock : {held.front(), outer, wanted}) {
      key =
          base::Mix(key, (lock.name != 0 ? lock.name : lock.address) << 1 | uint64_t{lock.shared});
    }
    size_t count = 0;
    {
      const std::lock_guard hold(lock_order_lock);
      if (lock_order->suite_edges.size() > kMostSuiteEdges ||
          !lock_order->suite_edges.insert(key).second)
        continue;
      count = lock_order->suite_edges.size();
    }
    if (count > kMostSuiteEdges) {
      return Remark(records::Type::kNote, 0,
                    "a process nests global or named locks in more than 100,000 ways; the rest are "
                    "checked within the process, but not against other processes");
    }
    Record record(records::Type::kLockEdge);
    record.Nested(Tag::kEdge, DescribeEdge({held, outer, wanted, thread.Id(), test}));
    record.Write();
  }
}

void DropDisprovedLocks(Thread& thread) {
  thread.lock_order_news->disproved_seen = disproved_count;
  const std::lock_guard hold(lock_order_lock);
  std::erase_if(thread.held,
                [](const HeldLock& held) { return lock_order->disproved.contains(held.use.id); });
}

template <typename Change>
void ChangeGraph(const Change& change) {
  base::Vector<LockCycle> cycles;
  {
    const std::lock_guard hold(lock_order_lock);
    change(lock_order->graph);
    if (lock_order->graph.BatchIsDue()) cycles = Search();
  }
  for (const LockCycle& cycle : cycles) WriteCycle(cycle);
}

void AddToGraph(Thread& thread, const LockUse& wanted, bool can_block, uint64_t family_key) {
  NestingQueue& queue = *thread.GetWorkspace().nestings;
  NestingQueue::Family& family = queue.Find(family_key);
  if (family.key == family_key && family.is_open) {
    if (queue.Push(family.id, thread.held.back().use, wanted)) return;
    return ChangeGraph([&](engine::LockGraph& graph) { queue.DrainInto(graph); });
  }
  const base::Vector<LockUse> held = HeldBy(thread);
  const engine::Occurrence occurrence{
      thread.timeline.Now(), thread.timeline.ForkJoin(), static_cast<uint32_t>(CurrentTest()),
      thread.IsInWindow() ? thread.window->place : engine::WindowPlace{}};
  ChangeGraph([&](engine::LockGraph& graph) {
    graph.Add(held, wanted, can_block, occurrence);
    if (std::exchange(family.key, family_key) != family_key) {
      family.nestings = 0;
      queue.DrainInto(graph);
      if (std::exchange(family.is_open, false)) graph.CloseFamily(family.id);
    }
    if (wanted.presumed || ++family.nestings < kNestingsBeforeFamily) return;
    family.id = graph.OpenFamily(held, wanted, can_block, occurrence);
    family.is_open = true;
    if (std::ranges::count(lock_order->queues, &queue) == 0) lock_order->queues.push_back(&queue);
  });
}

__attribute__((noinline)) void AddDependency(Thread& thread, const LockUse& wanted, bool can_block,
                                             uint64_t family_key) {
  for (HeldLock& lock : thread.held) {
    if (std::exchange(lock.in_lock_graph, true)) continue;
    const LockedObject locked({lock.space, lock.use.address});
    if (SyncObject* object = locked.Find()) object->in_lock_graph = true;
  }
  thread.tenure.last_nested_lock = engine::TimeOf(thread.timeline.Now());
  AddToGraph(thread, wanted, can_block, family_key);
  if (can_block) WriteSuiteEdges(thread, wanted);
}

// Folds in what the members of a family have in common about one of their two locks.
uint64_t MixManner(uint64_t hash, const LockUse& use) {
  return base::Mix(hash * base::kHashMultiplier,
                   uint64_t{use.stack} << 3 | uint64_t{use.unpublished} << 2 |
                       uint64_t{use.shared} << 1 | uint64_t{use.presumed});
}

}  // namespace

void LockOrderCheck::LockTaken(Thread& thread, const LockUse& wanted, bool can_block) {
  if (thread.lock_order_news->disproved_seen != disproved_count) [[unlikely]]
    DropDisprovedLocks(thread);
  if (thread.held.empty()) return;
  // Each nesting keeps all the locks then held, so the cost grows with the square of their number.
  if (thread.held.size() >= kMostHeldLocks) [[unlikely]] {
    return Remark(
        records::Type::kLoss, 0,
        "a thread holds more than 4,096 locks at once; the order of the rest is not checked");
  }
  uint64_t family = base::Mix(base::Mix(0, static_cast<uint64_t>(thread.Id())),
                              generation << 32 | static_cast<uint32_t>(CurrentTest()));
  family = base::Mix(family, thread.timeline.ForkJoinEdges() << 1 | uint64_t{can_block});
  for (const HeldLock& outer : std::span(thread.held).first(thread.held.size() - 1))
    family = engine::MixLockUse(family, outer.use);
  const LockUse& inner = thread.held.back().use;
  family = MixManner(MixManner(family, inner), wanted);
  const uint64_t key = engine::MixLockUse(engine::MixLockUse(family, inner), wanted);
  if (std::exchange(thread.GetWorkspace().recent.At(key).key, key) != key) {
    AddDependency(thread, wanted, can_block, family);
  }
}

void LockOrderCheck::LockEnded(LockId lock) {
  const std::lock_guard hold(lock_order_lock);
  DrainQueues();  // Whether a cycle closed before this end decides whether it counts.
  lock_order->graph.End(lock);
}

void LockOrderCheck::LockDisproved(LockId lock) {
  const std::lock_guard hold(lock_order_lock);
  lock_order->disproved.insert(lock);
  ++disproved_count;
}

void LockOrderCheck::ProcessEnding(const base::Vector<OsThread*>& os_threads) {
  for (const OsThread* os_thread : os_threads) {
    for (const HeldLock& held : base::Vector<HeldLock>(os_thread->thread->held)) {
      const LockedObject locked({held.space, held.use.address});
      SyncObject* object = locked.Find();
      if (held.use.presumed && object != nullptr && !object->ever_released)
        DisproveLock(*os_thread->thread, *object);
    }
  }
  // No other thread is inside the runtime, so the graph needs no lock.
  for (const LockCycle& cycle : Search()) WriteCycle(cycle);
  for (const LockCycle& cycle : std::exchange(lock_order->awaiting_proof, {})) {
    if (std::ranges::none_of(cycle.edges, [](const auto& edge) {
          return lock_order->disproved.contains(edge.wanted.id);
        })) {
      WriteCycle(cycle);
    }
  }
  for (const LockUse& wanted : lock_order->graph.Doubts()) {
    if (lock_order->disproved.contains(wanted.id)) continue;
    Remark(records::Type::kLoss, wanted.stack,
           "this lock closes a cycle whose other nestings recurred too often for racegate to tell "
           "whether they ever stood at once");
  }
  if (lock_order->graph.OverBudget()) {
    Remark(records::Type::kLoss, 0,
           "the search for lock cycles used up its budget of 1,000,000,000 steps, so a cycle may "
           "have been missed");
  }
}

void LockOrderCheck::Forked() {
  for (NestingQueue* queue : lock_order->queues) queue->Forget();
  *lock_order = LockOrder{.graph = engine::LockGraph(),
                          .awaiting_proof = {},
                          .disproved = std::move(lock_order->disproved),
                          .suite_edges = {},
                          .queues = {}};
  ++generation;
}

}  // namespace racegate::runtime
