#include "reports/policy/former_names.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

namespace racegate::reports {
namespace {

// Visits the stacks that go into a fingerprint or a key.
template <typename SomeOccurrence, typename Visitor>
void ForEachStack(SomeOccurrence& occurrence, const Visitor& visit) {
  if (auto& race = occurrence.race) {
    for (auto* access : {&race->earlier, &race->later}) {
      visit(access->stack);
      for (auto& lock : access->locks) visit(lock.object.allocated);
    }
    visit(race->object.allocated);
    for (auto& object : race->other_objects) visit(object.allocated);
  }
  for (auto& edge : occurrence.cycle) {
    visit(edge.held.taken);
    visit(edge.wanted.taken);
  }
  for (auto& state : occurrence.threads) {
    visit(state.stack);
    if (state.wanted) visit(state.wanted->taken);
    for (auto& lock : state.held) visit(lock.taken);
  }
  for (auto& event : occurrence.events) visit(event.stack);
}

bool HasFormerName(const SharedFrame& frame) { return frame->former_statement != 0; }

void Rename(Stack& stack) {
  std::vector<SharedFrame> frames(stack.frames().begin(), stack.frames().end());
  for (SharedFrame& frame : frames) {
    if (!HasFormerName(frame)) continue;
    Frame former = *frame;
    former.routine = std::exchange(former.former_routine, 0);
    former.statement = std::exchange(former.former_statement, 0);
    frame = std::make_shared<const Frame>(std::move(former));
  }
  stack = Stack(std::move(frames));
}

}  // namespace

std::optional<Occurrence> WithFormerNames(const Occurrence& occurrence) {
  bool differs = false;
  ForEachStack(occurrence, [&](const Stack& stack) {
    differs = differs || std::ranges::any_of(stack.frames(), HasFormerName);
  });
  if (!differs) return std::nullopt;
  Occurrence former = occurrence;
  ForEachStack(former, Rename);
  return former;
}

}  // namespace racegate::reports
