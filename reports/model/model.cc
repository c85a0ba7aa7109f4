#include "reports/model/model.h"

#include <algorithm>

namespace racegate::reports {

const Frame* Stack::Place() const {
  for (Origin origin : {Origin::kUser, Origin::kLibrary}) {
    for (const SharedFrame& frame : frames()) {
      if (frame->origin == origin) return frame.get();
    }
  }
  return nullptr;
}

std::vector<const Frame*> Stack::ThroughWrappers() const {
  const Frame* place = Place();
  std::vector<const Frame*> chain;
  for (const SharedFrame& frame : frames()) {
    if (!chain.empty() && (!chain.back()->wrapper || frame->origin != Origin::kUser)) break;
    if (!chain.empty() || frame.get() == place) chain.push_back(frame.get());
  }
  return chain;
}

const Frame* Stack::PlaceOfAccess() const {
  const std::vector<const Frame*> chain = ThroughWrappers();
  return chain.empty() ? nullptr : chain.back();
}

const Frame* Stack::PlaceApartFrom(const Stack& other) const {
  const auto is_user = [](const SharedFrame& frame) { return frame->origin == Origin::kUser; };
  const auto others = other.frames();
  auto twin = others.begin();
  for (const SharedFrame& frame : frames()) {
    if (!is_user(frame)) continue;
    twin = std::find_if(twin, others.end(), is_user);
    if (twin == others.end()) break;
    if (frame->file != (*twin)->file || frame->line != (*twin)->line) return frame.get();
    ++twin;
  }
  return Place();
}

Pair MakePair(const Party& a, const Party& b) { return {std::min(a, b), std::max(a, b)}; }

Pair Race::OwnPair() const {
  const auto party_of = [](const Access& access) {
    return access.window ? Party{access.window, access.kernel, 0}
                         : Party{std::nullopt, "", access.thread.id};
  };
  return MakePair(party_of(earlier), party_of(later));
}

std::vector<const Frame*> Occurrence::Places() const {
  std::vector<const Frame*> places;
  if (race) places = {race->later.stack.PlaceOfAccess(), race->earlier.stack.PlaceOfAccess()};
  for (const Edge& edge : cycle)
    places.push_back(edge.wanted.taken.PlaceApartFrom(edge.held.taken));
  for (const ThreadState& state : threads) {
    places.push_back(
        state.Where().PlaceApartFrom(state.held.empty() ? Stack() : state.held.back().taken));
  }
  for (const Event& event : events) places.push_back(event.stack.Place());
  std::erase(places, nullptr);
  return places;
}

std::vector<Stack> Occurrence::Stacks() const {
  std::vector<Stack> stacks;
  if (race) stacks = {race->later.stack, race->earlier.stack};
  for (const Edge& edge : cycle) stacks.insert(stacks.end(), {edge.wanted.taken, edge.held.taken});
  for (const ThreadState& state : threads) stacks.push_back(state.Where());
  for (const Event& event : events) stacks.push_back(event.stack);
  std::erase_if(stacks, [](const Stack& stack) { return stack.empty(); });
  return stacks;
}

Status StatusOf(Kind kind, const Occurrence& occurrence) {
  if (kind == Kind::kLoss) return Status::kNoVerdict;
  if (!occurrence.suppressed_by.empty() || !occurrence.trusted_by.empty())
    return Status::kSuppressed;
  if (kind == Kind::kUnseen) return Status::kNoVerdict;
  const bool excused = occurrence.excuse != Excuse::kNone || occurrence.across_tests;
  const bool in_doubt = occurrence.race && occurrence.race->doubt != records::Doubt::kNone;
  if (kind == Kind::kRemark || (excused && !occurrence.strict) || in_doubt ||
      (occurrence.race && occurrence.race->relation >= Relation::kAnnotationUnchecked)) {
    return Status::kNote;
  }
  return occurrence.baselined ? Status::kBaselined : Status::kFailing;
}

Coverage Least(Coverage a, Coverage b) {
  for (Coverage coverage :
       {Coverage::kNone, Coverage::kNotified, Coverage::kGccInstrumented, Coverage::kPatched}) {
    if (a == coverage || b == coverage) return coverage;
  }
  return Coverage::kInstrumented;
}

}  // namespace racegate::reports
