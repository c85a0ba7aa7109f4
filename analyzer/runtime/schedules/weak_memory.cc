// Lets atomic operations have the outcomes that only a weakly ordered processor gives.
//
// Memory always holds a variable's newest value. For a load of an older one, that value is put
// there just while the instruction runs. So this needs nothing of how the instruction was compiled.

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "analyzer/abi/abi.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/clocks/clock.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/windows/launch_tree.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/memory/shared_memory.h"
#include "analyzer/runtime/schedules/choices.h"
#include "analyzer/runtime/schedules/participant.h"
#include "analyzer/runtime/schedules/run_queue.h"
#include "analyzer/runtime/schedules/store_history.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/sync/atomics.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

using abi::AtomicOp;
using abi::Order;
using records::Departure;

constexpr size_t kMostStores = 8;
constexpr size_t kMostVariables = 1 << 16;

struct Variable {
  uint32_t size;
  StoreHistory history;
};

struct WeakMemory {
  base::OrderedMap<uintptr_t, Variable> variables;
  TotalOrder total_order;

  // Of the operation that is under way.
  const Participant* owner = nullptr;
  AtomicValue newest = 0;
  size_t passed_over = 0;  // The newer stores that a load does not read.
  engine::Clock stale;
};

constinit base::Lazy<WeakMemory> weak_memory;
constinit std::atomic<bool> all_stores_are_seen{false};

AtomicValue ValueIn(const AtomicOperation& atomic) {
  AtomicValue value = 0;
  std::memcpy(&value, std::bit_cast<const void*>(atomic.address),
              std::min<size_t>(atomic.size, sizeof value));
  return value;
}

void PutValue(const AtomicOperation& atomic, AtomicValue value) {
  std::memcpy(std::bit_cast<void*>(atomic.address), &value, atomic.size);
}

void ForgetVariables(uintptr_t begin, uintptr_t end) {
  auto& variables = weak_memory->variables;
  auto first = variables.lower_bound(begin);
  if (first != variables.begin() && std::prev(first)->first + std::prev(first)->second.size > begin)
    --first;
  variables.erase(first, variables.lower_bound(end));
}

// Whether the operation may depart from the newest value. Nobody else may look at memory meanwhile.
bool IsModelled(const Thread& thread, const AtomicOperation& atomic) {
  return atomic.model != AtomicModel::kProcessor && atomic.size <= sizeof(AtomicValue) &&
         thread.ignoring_sync == 0 && ThreadsOnTheirOwn() == 0 && this_participant != nullptr &&
         Running() == this_participant;
}

// Null if the variable has only the value that is in memory, as after a plain write.
StoreHistory* FindHistory(const AtomicOperation& atomic, AtomicValue value) {
  const auto found = weak_memory->variables.find(atomic.address);
  if (found != weak_memory->variables.end() && found->second.size == atomic.size &&
      found->second.history.back().value == value)
    return &found->second.history;
  ForgetVariables(atomic.address, atomic.address + atomic.size);
  return nullptr;
}

// Begins a history with the value that a store is about to replace.
void StartHistory(const AtomicOperation& atomic, AtomicValue value) {
  if (BackingAt(atomic.address)) return;
  if (weak_memory->variables.size() == kMostVariables) weak_memory->variables.clear();
  const LockedObject locked({Space::kAtomic, atomic.address});
  Store store{value,
              ReleasedThrough(locked.GetLine(),
                              engine::LineMask(atomic.address, atomic.address + atomic.size))};
  store.orders_windows =
      locked.Find() != nullptr && locked.Find()->GetChannel() != engine::Channel{};
  weak_memory->variables[atomic.address] = {atomic.size, {store}};
}

void ChooseStaleValue(Thread& thread, AtomicOperation& atomic, Order order,
                      const StoreHistory& history) {
  const engine::Clock& knowledge = thread.timeline.Knowledge();
  size_t oldest = weak_memory->total_order.NewestSeen(history, knowledge, order == Order::kSeqCst);
  // The order of windows keeps only what the newest store released.
  for (size_t i = oldest; thread.IsInWindow() && i + 1 < history.size(); ++i) {
    if (history[i].orders_windows || !knowledge.Knows(history[i].released)) oldest = i + 1;
  }
  weak_memory->passed_over =
      ChooseOutcome(*this_participant, Departure::kStaleLoad, history.size() - oldest);
  if (weak_memory->passed_over == 0) return;
  const Store& read = history[history.size() - 1 - weak_memory->passed_over];
  Explain(history.back().origin, read.value, history.back().value);
  atomic.stale = &(weak_memory->stale = read.released);
  PutValue(atomic, read.value);
}

Store StoreOf(Thread& thread, AtomicValue value, Order order) {
  Store store{value, {}, WhereaboutsOf(*this_participant)};
  if (order >= Order::kRelease) {
    store.released = thread.timeline.Knowledge();
  } else if (thread.timeline.HasReleaseFence()) {
    store.released = *thread.timeline.ShareFenceClock();
  }
  store.orders_windows = thread.IsInWindow() && (order >= Order::kRelease ||
                                                 thread.window->release_fence != engine::Epoch{});
  return store;
}

// Returns the index that the thread's store gets.
size_t ChoosePlace(const Thread& thread, Order order, const StoreHistory& history) {
  base::Vector<size_t> places = {history.size()};
  const size_t seen = weak_memory->total_order.NewestSeen(history, thread.timeline.Knowledge(),
                                                          order == Order::kSeqCst);
  for (size_t place = history.size() - 1; place > seen && !thread.IsInWindow(); --place) {
    if (!history[place].is_update) places.push_back(place);
  }
  return places[ChooseOutcome(*this_participant, Departure::kOvertakenStore, places.size())];
}

// Returns the store that the operation has read or made.
Store& AddToHistory(Thread& thread, AtomicOperation& atomic, AtomicOp op, Order order,
                    StoreHistory& history) {
  if (op == AtomicOp::kLoad) return history[history.size() - 1 - weak_memory->passed_over];
  if (history.size() == kMostStores) history.erase(history.begin());
  Store store = StoreOf(thread, ValueIn(atomic), order);
  if (op == AtomicOp::kUpdate) {
    store.is_update = true;
    store.released.Join(history.back().released);
    store.orders_windows |= history.back().orders_windows;
    return history.emplace_back(store);
  }
  const size_t place = ChoosePlace(thread, order, history);
  atomic.is_overtaken = place != history.size();
  if (atomic.is_overtaken) {
    Explain(history.back().origin, store.value, history.back().value);
    PutValue(atomic, history.back().value);
  }
  return *history.insert(history.begin() + static_cast<ptrdiff_t>(place), store);
}

}  // namespace

void Scheduler::AtomicBeginning(Thread& thread, AtomicOperation& atomic, AtomicOp op, Order order) {
  // Before the lock is taken, since a bad address faults here.
  const AtomicValue value = ValueIn(atomic);
  const std::lock_guard hold(scheduler_lock);
  if (all_stores_are_seen.exchange(false) || !IsModelled(thread, atomic))
    weak_memory->variables.clear();
  if (Running() != this_participant || this_participant == nullptr) return;
  weak_memory->owner = this_participant;
  weak_memory->newest = value;
  weak_memory->passed_over = 0;
  if (!IsModelled(thread, atomic)) return;
  if (atomic.model == AtomicModel::kCxxWeakExchange)
    atomic.must_fail = ChooseOutcome(*this_participant, Departure::kFailedExchange, 2) != 0;
  const StoreHistory* history = FindHistory(atomic, value);
  if (history == nullptr && op != AtomicOp::kLoad && Participants().size() > 1)
    StartHistory(atomic, value);
  if (history != nullptr && op == AtomicOp::kLoad)
    ChooseStaleValue(thread, atomic, order, *history);
}

void Scheduler::AtomicEnding(Thread& thread, AtomicOperation& atomic, AtomicOp op, Order order) {
  const std::lock_guard hold(scheduler_lock);
  if (this_participant == nullptr || weak_memory->owner != this_participant) return NoteChange();
  weak_memory->owner = nullptr;
  if (atomic.stale != nullptr) PutValue(atomic, weak_memory->newest);
  if (atomic.stale != nullptr || atomic.must_fail ||
      (op != AtomicOp::kLoad && ValueIn(atomic) != weak_memory->newest))
    NoteChange();
  StoreHistory* history = FindHistory(atomic, weak_memory->newest);
  if (history == nullptr) return;
  Store& store = AddToHistory(thread, atomic, op, order, *history);
  store.AddWitness(thread.timeline.Now());
  if (order == Order::kSeqCst)
    store.total_order = std::min(store.total_order, weak_memory->total_order.Next());
}

void Scheduler::FencedInTotalOrder(Thread& thread) {
  const std::lock_guard hold(scheduler_lock);
  weak_memory->total_order.AddFence(thread.timeline);
}

// Which stores the edge would have made the thread see is not known, so all threads now see all.
void Scheduler::SynchronizedUnseen() { all_stores_are_seen = true; }

void Scheduler::Reused(uintptr_t begin, uintptr_t end) {
  const std::lock_guard hold(scheduler_lock);
  ForgetVariables(begin, end);
}

}  // namespace racegate::runtime
