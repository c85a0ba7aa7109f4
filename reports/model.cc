#include "reports/model.h"

namespace racegate::reports {

const Frame* Stack::Place() const {
  for (Origin origin : {Origin::kUser, Origin::kLibrary}) {
    for (const SharedFrame& frame : frames()) {
      if (frame->origin == origin) return frame.get();
    }
  }
  return nullptr;
}

std::vector<Stack> Occurrence::Stacks() const {
  std::vector<Stack> stacks;
  if (race) stacks = {race->later.stack, race->earlier.stack};
  for (const Edge& edge : cycle) stacks.insert(stacks.end(), {edge.wanted.taken, edge.held.taken});
  for (const ThreadState& state : threads) {
    stacks.push_back(state.stack);
    if (state.wanted) stacks.push_back(state.wanted->taken);
  }
  for (const Event& event : events) stacks.push_back(event.stack);
  std::erase_if(stacks, [](const Stack& stack) { return stack.empty(); });
  return stacks;
}

Status StatusOf(Kind kind, const Occurrence& occurrence) {
  if (kind == Kind::kLoss) return Status::kNoVerdict;
  if (!occurrence.suppressed_by.empty()) return Status::kSuppressed;
  if (kind == Kind::kUnseen) return Status::kNoVerdict;
  const bool excused = occurrence.excuse != Excuse::kNone || occurrence.across_tests;
  if (kind == Kind::kRemark || (excused && !occurrence.strict) ||
      (occurrence.race && occurrence.race->relation == Relation::kAnnotationUnchecked)) {
    return Status::kNote;
  }
  return occurrence.baselined ? Status::kBaselined : Status::kFailing;
}

Coverage Least(Coverage a, Coverage b) {
  for (Coverage coverage : {Coverage::kNone, Coverage::kNotified, Coverage::kGccInstrumented}) {
    if (a == coverage || b == coverage) return coverage;
  }
  return Coverage::kInstrumented;
}

}  // namespace racegate::reports
