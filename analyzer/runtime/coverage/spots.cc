#include "analyzer/runtime/coverage/spots.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/lock_free_reading.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/clocks/vector_clock.h"
#include "analyzer/engine/lock_order/dependency.h"
#include "analyzer/records/coverage.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/threads/registry.h"

namespace racegate::runtime {

namespace {

using records::Parallelism;
using records::Tag;

struct Execution {
  engine::Epoch epoch;
  std::shared_ptr<const engine::VectorClock> fork_join;
  engine::WindowPlace window;
};

Parallelism Compare(const Execution& a, const Execution& b) {
  if (engine::SlotOf(a.epoch) != engine::SlotOf(b.epoch) && !a.fork_join->Knows(b.epoch) &&
      !b.fork_join->Knows(a.epoch)) {
    return Parallelism::kThreads;
  }
  return a.window.IsParallelTo(b.window) ? Parallelism::kWindows : Parallelism::kNone;
}

struct Spot {
  // Half are the first, and half the latest. The latest alone decides for this spot: whatever is
  // parallel to an earlier one, and comes later, is parallel to it too.
  static constexpr size_t kMostExecutions = 8;

  void Add(Execution execution) {
    Parallelism found = Parallelism::kNone;
    for (const Execution& earlier : executions)
      found = std::max(found, Compare(earlier, execution));
    if (found != Parallelism::kNone) {
      executions = {};
      parallelism.store(found, std::memory_order_relaxed);
    } else if (executions.size() < kMostExecutions) {
      executions.push_back(std::move(execution));
    } else {
      constexpr size_t kHalf = kMostExecutions / 2;
      executions[kHalf + replaced++ % kHalf] = std::move(execution);
    }
  }

  uintptr_t return_address;
  const Module* module;
  TextId kernel;
  uintptr_t mark;

  // Relaxed: both only spare the lock, which guards their changes and the rest.
  std::atomic<Parallelism> parallelism;
  std::atomic<uint32_t> listed_in;  // The value of `restarts` when it was last listed.
  base::SpinLock lock;
  uint32_t replaced;
  base::Vector<Execution> executions;
};

constinit base::SpinLock spots_lock;  // For adding to the following. Taken after a spot's.
constinit base::NumberMap spot_numbers;
constinit base::NumberedList<Spot*> spots;
constinit base::Lazy<base::Vector<Spot*>> listed_spots;
constinit uint32_t restarts = 1;

Spot& FindSpot(const StackNode& call, TextId kernel, uintptr_t mark) {
  const base::NumberMap::Key key{
      call.return_address, base::Mix(Address(call.module),
                                     mark * base::kHashMultiplier + static_cast<uint32_t>(kernel))};
  if (const std::optional<uint32_t> known = spot_numbers.Find(key)) [[likely]]
    return *spots[*known];
  const std::lock_guard hold(spots_lock);
  if (const std::optional<uint32_t> known = spot_numbers.Find(key)) return *spots[*known];
  Spot& spot = *base::New<Spot>();
  spot.return_address = call.return_address;
  spot.module = call.module;
  spot.kernel = kernel;
  spot.mark = mark;
  spot_numbers.Add(key, spots.Add(&spot));
  return spot;
}

// Numbers the executions of the listed spots, and writes them.
class ExecutionTable {
 public:
  ExecutionTable() {
    base::OrderedMap<engine::Slot, bool> slots;
    for (const Spot* spot : *listed_spots) {
      for (const Execution& execution : spot->executions) {
        if (ids_.try_emplace(KeyOf(execution), all_.size()).second) all_.push_back(&execution);
        slots[engine::SlotOf(execution.epoch)] = true;
      }
    }
    for (const auto& [slot, used] : slots) slots_.push_back(slot);
  }

  uint64_t IdOf(const Execution& execution) const { return ids_.find(KeyOf(execution))->second; }

  void Write() const {
    constexpr size_t kNumbersInRecord = 256 << 10;
    for (size_t id = 0; id < all_.size();) {
      Record record(records::Type::kCoveredCode);
      for (size_t count = 0; id < all_.size() && count < kNumbersInRecord; ++id) {
        const base::Vector<uint64_t> numbers = Encode(id);
        count += numbers.size();
        record.Packed(Tag::kExecution, numbers);
      }
      record.Write();
    }
  }

 private:
  using Key = std::tuple<engine::Epoch, uintptr_t, uint32_t, uint32_t>;

  static Key KeyOf(const Execution& execution) {
    return {execution.epoch, Address(execution.fork_join.get()), execution.window.tree,
            execution.window.window};
  }

  base::Vector<uint64_t> Encode(size_t id) const {
    const auto& [epoch, fork_join, window] = *all_[id];
    base::Vector<uint64_t> numbers = {id,
                                      static_cast<uint64_t>(engine::SlotOf(epoch)),
                                      engine::TimeOf(epoch),
                                      window.tree,
                                      window.outermost_window,
                                      window.launch,
                                      window.window};
    for (const engine::Slot slot : slots_) {
      if (const engine::Time time = fork_join->Get(slot); time != 0)
        numbers.insert(numbers.end(), {static_cast<uint64_t>(slot), time});
    }
    return numbers;
  }

  base::OrderedMap<Key, uint64_t> ids_;
  base::Vector<const Execution*> all_;
  base::Vector<engine::Slot> slots_;
};

}  // namespace

bool NoteSpot(const Thread& thread, const StackNode& call, const WindowContext* window,
              uintptr_t mark) {
  if (call.module == nullptr ||
      call.module->coverage.load(std::memory_order_relaxed) == records::Coverage::kNone) {
    return true;
  }
  Spot& spot = FindSpot(call, window != nullptr ? window->kernel : TextId{}, mark);
  const auto is_parallel = [&] {
    return spot.parallelism.load(std::memory_order_relaxed) != Parallelism::kNone;
  };
  if (is_parallel()) return true;
  const bool in_window = window != nullptr && thread.IsInWindow();
  // What the only thread does outside windows is ordered with all else.
  const bool may_be_parallel = in_window || !IsOnlyThread();
  if (!may_be_parallel && spot.listed_in.load(std::memory_order_relaxed) == restarts) return false;

  const std::lock_guard hold(spot.lock);
  if (is_parallel()) return true;
  if (spot.listed_in.load(std::memory_order_relaxed) != restarts) {
    spot.listed_in.store(restarts, std::memory_order_relaxed);
    spot.executions.clear();
    const std::lock_guard hold_list(spots_lock);
    listed_spots->push_back(&spot);
  }
  if (may_be_parallel) {
    spot.Add({thread.timeline.Now(), thread.timeline.ForkJoin(),
              in_window ? window->place : engine::WindowPlace{}});
  }
  return is_parallel();
}

void WriteSpots() {
  constexpr size_t kSpotsInRecord = 32 << 10;
  const ExecutionTable executions;
  executions.Write();
  base::OrderedMap<const Module*, base::Vector<const Spot*>> by_module;
  for (const Spot* spot : *listed_spots) by_module[spot->module].push_back(spot);
  for (const auto& [module, all] : by_module) {
    // It may have been unloaded, and another written in its place.
    WriteModule(*module);
    for (size_t first = 0; first < all.size(); first += kSpotsInRecord) {
      base::OrderedMap<TextId, base::Vector<uint64_t>> by_kernel;
      for (size_t i = first; i < std::min(all.size(), first + kSpotsInRecord); ++i) {
        const Spot& spot = *all[i];
        base::Vector<uint64_t>& numbers = by_kernel[spot.kernel];
        numbers.insert(numbers.end(),
                       {spot.return_address, spot.mark,
                        static_cast<uint64_t>(spot.parallelism.load()), spot.executions.size()});
        for (const Execution& each : spot.executions) numbers.push_back(executions.IdOf(each));
      }
      Record record(records::Type::kCoveredCode);
      for (const auto& [kernel, numbers] : by_kernel) {
        Fields fields;
        fields.Text(Tag::kKernel, TextOf(kernel));
        fields.Packed(Tag::kFrames, numbers);
        record.Nested(Tag::kSpot, fields);
      }
      record.Write();
    }
  }
}

void RestartSpots() {
  listed_spots->clear();
  ++restarts;
}

}  // namespace racegate::runtime
