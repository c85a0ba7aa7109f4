// Atomics, fences and release sequences against a model that follows the wording of the C++
// standard: it keeps every event, and the set of events that happen before each.

#include "analyzer/engine/shadow/fenced_writes.h"

#include <gtest/gtest.h>

#include <bitset>
#include <random>
#include <utility>
#include <vector>

namespace racegate::engine {
namespace {

constexpr int kThreads = 4;
constexpr int kVariables = 3;
constexpr int kSteps = 48;
constexpr uintptr_t kLine = uintptr_t{1} << 30;

enum class Action : uint8_t { kRead, kWrite, kLoad, kStore, kUpdate, kFence, kStoreFence, kCount };

struct Step {
  int thread;
  Action action;
  int variable;
  bool acquires;
  bool releases;

  bool Loads() const { return action == Action::kLoad || action == Action::kUpdate; }
  bool Stores() const { return action == Action::kStore || action == Action::kUpdate; }
  uint64_t Mask() const { return uint64_t{0xf} << 4 * variable; }
};

Step RandomStep(std::mt19937& random) {
  Step step{static_cast<int>(random() % kThreads),
            static_cast<Action>(random() % static_cast<int>(Action::kCount)),
            static_cast<int>(random() % kVariables), random() % 3 == 0, random() % 3 == 0};
  if (step.action == Action::kFence) step.releases |= !step.acquires || random() % 2 == 0;
  step.acquires &= step.Loads() || step.action == Action::kFence;
  step.releases &= step.Stores() || step.action == Action::kFence;
  return step;
}

// Every load reads the latest value, as it does under racegate.
class Model {
 public:
  using Events = std::bitset<kSteps>;

  void Add(const Step& step) {
    const size_t id = events_.size();
    Event event{step, known_[step.thread], {}};
    if (step.Loads()) {
      // Each write of the release sequence that it reads from is the head of one too.
      for (size_t at = id; at-- > 0;) {
        Event& write = events_[at];
        if (!write.step.Stores() || write.step.variable != step.variable) continue;
        (step.acquires ? event.before : seen_[step.thread]) |= write.published;
        if (write.step.action == Action::kStore) break;
      }
    }
    if (step.action == Action::kFence && step.acquires) event.before |= seen_[step.thread];
    event.before.set(id);
    if (step.Stores()) event.published = step.releases ? event.before : fenced_[step.thread];
    if (step.action == Action::kFence && step.releases) fenced_[step.thread] = event.before;
    for (size_t at = 0; step.action == Action::kStoreFence && at < id; ++at) {
      const Step& earlier = events_[at].step;
      if (event.before[at] && (earlier.thread != step.thread || earlier.action == Action::kWrite))
        fenced_[step.thread].set(at);
    }
    known_[step.thread] = event.before;
    events_.push_back(event);
  }

  bool HappensBefore(size_t event, int thread) const { return known_[thread][event]; }

 private:
  struct Event {
    Step step;
    Events before;
    Events published;
  };

  std::vector<Event> events_;
  Events known_[kThreads];
  Events seen_[kThreads];
  Events fenced_[kThreads];
};

// Runs steps as the runtime does.
class Machine {
 public:
  Machine() {
    attachments = &line_.MakeAttachments();
    for (uint32_t slot = 0; slot < kThreads; ++slot)
      threads_.emplace_back(MakeEpoch(Slot{slot}, 1));
  }
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine() {
    EndFencedWrites(*attachments, ~uint64_t{0});
    line_.line->Erase(~uint64_t{0});
    line_.Unlock();
  }

  // Returns the epoch of the step.
  Epoch Run(const Step& step) {
    Timeline& thread = threads_[step.thread];
    const Epoch now = thread.Now();
    if (step.action == Action::kFence) thread.Fence(step.acquires, step.releases);
    if (step.action == Action::kStoreFence) thread.StoreFence();
    if (step.Loads()) {
      const LoadKind kind = step.acquires ? LoadKind::kAcquire : LoadKind::kRelaxed;
      ReadFencedWrites(line_, thread, step.Mask(), kind);
      thread.AtomicLoad(variables_[step.variable], kind);
    }
    if (step.Loads() || step.Stores()) {
      const AccessKind kind = step.Stores() ? AccessKind::kAtomicWrite : AccessKind::kAtomicRead;
      line_.line->Add({now, MakeSite(1, kind), 0}, step.Mask());
    }
    if (!step.Stores()) return now;
    if (step.action == Action::kStore) EndFencedWrites(*attachments, step.Mask());
    if (!step.releases && thread.HasReleaseFence()) AddFencedWrite(line_, thread, step.Mask());
    thread.AtomicWrite(variables_[step.variable], step.releases, step.action == Action::kUpdate);
    return now;
  }

  bool Knows(int thread, Epoch epoch, bool writes) const {
    const Clock& clock = threads_[thread].Knowledge();
    return clock.All().Knows(epoch) || (writes && clock.KnowsWrites(epoch));
  }

  // Whether the thread could free the variable now, with no race.
  bool MayFree(int thread, int variable) const {
    bool ordered = true;
    line_.line->ForEach([&](const Stamp& stamp, uint64_t mask) {
      ordered &= (mask >> 4 * variable & 1) == 0 || Knows(thread, stamp.epoch, Writes(stamp.site));
    });
    return ordered;
  }

 private:
  static inline Shadow shadow;
  // A page keeps these for good, in memory that LeakSanitizer does not search.
  static inline Attachments* attachments;
  const LockedLine line_ = shadow.LockLine(kLine);
  std::vector<Timeline> threads_;
  Clock variables_[kVariables];
};

TEST(FencedWrites, OrderExactlyTheAccessesThatTheStandardDoes) {
  int ordered = 0;
  int unordered = 0;
  for (uint32_t seed = 0; seed < 3000; ++seed) {
    std::mt19937 random(seed);
    Model model;
    Machine machine;
    std::vector<std::pair<Step, Epoch>> trace;
    while (trace.size() < kSteps) {
      Step step = RandomStep(random);
      if (step.action == Action::kStoreFence && seed % 2 == 0) step.action = Action::kWrite;
      model.Add(step);
      trace.emplace_back(step, machine.Run(step));
      for (size_t at = 0; at < trace.size(); ++at) {
        const auto& [earlier, epoch] = trace[at];
        if (earlier.action > Action::kWrite || earlier.thread == step.thread) continue;
        const bool expected = model.HappensBefore(at, step.thread);
        ASSERT_EQ(machine.Knows(step.thread, epoch, earlier.action == Action::kWrite), expected)
            << "seed " << seed << ", steps " << at << " and " << trace.size() - 1;
        ++(expected ? ordered : unordered);
      }
    }
  }
  EXPECT_GT(ordered, 10'000);
  EXPECT_GT(unordered, 10'000);
}

constexpr Step Fence(int thread, bool releases) {
  return {thread, Action::kFence, 0, !releases, releases};
}
constexpr Step Relaxed(int thread, Action action, int variable) {
  return {thread, action, variable, false, false};
}

TEST(FencedWrites, AWriteThatNobodyHasReadIsNotPublished) {
  Machine machine;
  for (const Step& step :
       {Fence(0, true), Relaxed(0, Action::kUpdate, 1), Relaxed(0, Action::kStore, 0),
        Relaxed(0, Action::kUpdate, 2), Relaxed(1, Action::kLoad, 0), Fence(1, false)}) {
    machine.Run(step);
  }
  EXPECT_TRUE(machine.MayFree(1, 0));
  EXPECT_FALSE(machine.MayFree(1, 1));
  EXPECT_FALSE(machine.MayFree(1, 2));
}

TEST(FencedWrites, TheLastOwnerOfACountMayFreeItOnlyAfterItsFence) {
  Machine machine;
  for (int thread = 0; thread < kThreads; ++thread) {
    machine.Run(Fence(thread, true));
    machine.Run(Relaxed(thread, Action::kLoad, 0));
    machine.Run(Relaxed(thread, Action::kUpdate, 0));
  }
  EXPECT_FALSE(machine.MayFree(kThreads - 1, 0));
  machine.Run(Fence(kThreads - 1, false));
  EXPECT_TRUE(machine.MayFree(kThreads - 1, 0));
  machine.Run(Relaxed(0, Action::kLoad, 0));
  EXPECT_FALSE(machine.MayFree(kThreads - 1, 0));
}

}  // namespace
}  // namespace racegate::engine
