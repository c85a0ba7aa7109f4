#include "reports/findings/copies.h"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLExtras.h"
#include "reports/model/geometry.h"

namespace racegate::reports {

namespace {

size_t IdentityOf(const Access& access) {
  llvm::hash_code hash =
      llvm::hash_combine(access.kind, access.thread.id, access.window, access.test, access.episode);
  for (const SharedFrame& frame : access.stack.frames()) {
    hash = llvm::hash_combine(hash, frame->function, frame->file, frame->line,
                              frame->line == 0 ? frame->offset : 0);
  }
  return hash;
}

size_t IdentityOf(const Object& object) {
  return llvm::hash_combine(object.kind, object.address, object.size,
                            object.owner ? object.owner->id : 0,
                            object.buffer ? object.buffer->address : 0);
}

void Join(Race& into, const Race& copy) {
  const bool swapped = IdentityOf(into.earlier) != IdentityOf(copy.earlier);
  llvm::append_range(into.overlap, copy.overlap);
  llvm::append_range((swapped ? into.later : into.earlier).footprint, copy.earlier.footprint);
  llvm::append_range((swapped ? into.earlier : into.later).footprint, copy.later.footprint);
  llvm::append_range(into.other_pairs, copy.other_pairs);
  (swapped ? into.later : into.earlier).stands_in |= copy.earlier.stands_in;
  (swapped ? into.earlier : into.later).stands_in |= copy.later.stands_in;
  llvm::append_range(into.other_globals, copy.other_globals);
  llvm::append_range(into.other_objects, copy.other_objects);
  if (!into.hand_over && !swapped) into.hand_over = copy.hand_over;
  into.other_memory |= copy.other_memory;
  into.partial |= copy.partial;
  into.elsewhere |= copy.elsewhere;
  into.more_pairs |= copy.more_pairs;
}

void SortUniquely(auto& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

void Tidy(Race& race) {
  // Where a global ends is known only here, from its symbol.
  const Object& object = race.object;
  const Span bounds = object.kind == ObjectKind::kGlobal && object.size != 0
                          ? RowOf({object.address, object.size}, 0)
                          : Span{0, UINT64_MAX};
  race.elsewhere |= Clip(race.overlap, bounds);
  race.partial |= !Unite(race.overlap);
  for (std::vector<Range>* footprint : {&race.earlier.footprint, &race.later.footprint}) {
    if (footprint->empty()) continue;
    Clip(*footprint, bounds);
    llvm::append_range(*footprint, race.overlap);
    if (!Unite(*footprint)) *footprint = race.overlap;
  }
  SortUniquely(race.other_pairs);
  SortUniquely(race.other_globals);
}

}  // namespace

void JoinCopies(std::vector<Finding>& findings) {
  std::map<std::tuple<std::string, Relation, size_t, size_t, size_t>, size_t> firsts;
  std::vector<Finding> kept;
  for (Finding& finding : findings) {
    if (const std::optional<Race>& race = finding.occurrences[0].race;
        race && race->doubt == records::Doubt::kNone) {
      const size_t earlier = IdentityOf(race->earlier);
      const size_t later = IdentityOf(race->later);
      const auto [first, is_new] =
          firsts.try_emplace({finding.fingerprint, race->relation, IdentityOf(race->object),
                              std::min(earlier, later), std::max(earlier, later)},
                             kept.size());
      if (!is_new) {
        Finding& known = kept[first->second];
        Join(*known.occurrences[0].race, *race);
        // The copies of a statement race together, so each has counted the same times.
        known.count = std::max(known.count, finding.count);
        continue;
      }
    }
    kept.push_back(std::move(finding));
  }
  for (Finding& finding : kept) {
    if (std::optional<Race>& race = finding.occurrences[0].race) Tidy(*race);
  }
  findings = std::move(kept);
}

}  // namespace racegate::reports
