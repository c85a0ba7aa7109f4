#include "reports/copies.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLExtras.h"
#include "reports/geometry.h"

namespace racegate::reports {

namespace {

size_t IdentityOf(const Access& access) {
  llvm::hash_code hash =
      llvm::hash_combine(access.kind, access.thread.id, access.window, access.test);
  for (const SharedFrame& frame : access.stack.frames()) {
    hash = llvm::hash_combine(hash, frame->function, frame->file, frame->line,
                              frame->line == 0 ? frame->offset : 0);
  }
  return hash;
}

// Rewrites the ranges as the fewest regular ones, unless they have too many rows to list.
void Unite(std::vector<Range>& ranges) {
  constexpr uint64_t kMostRows = 1 << 16;
  std::vector<Span> rows;
  for (const Range& range : ranges) {
    if (range.count > kMostRows - rows.size()) return;
    for (uint64_t row = 0; row < range.count; ++row) rows.push_back(RowOf(range, row));
  }
  std::ranges::sort(rows, {}, &Span::begin);
  ranges.clear();
  for (auto row = rows.begin(); row != rows.end();) {
    Span run = *row;
    for (; row != rows.end() && row->begin <= run.end; ++row) run.end = std::max(run.end, row->end);
    Range* last = ranges.empty() ? nullptr : &ranges.back();
    if (last != nullptr && last->size == run.size() &&
        (last->count == 1 || RowOf(*last, last->count).begin == run.begin)) {
      last->stride = (run.begin - last->address) / last->count++;
    } else {
      ranges.push_back({run.begin, run.size()});
    }
  }
}

}  // namespace

void JoinCopies(std::vector<Finding>& findings) {
  std::map<std::tuple<std::string, Relation, uint64_t, size_t, size_t>, size_t> firsts;
  std::set<size_t> joined;
  std::vector<Finding> kept;
  for (Finding& finding : findings) {
    if (const std::optional<Race>& race = finding.occurrences[0].race) {
      const size_t earlier = IdentityOf(race->earlier);
      const size_t later = IdentityOf(race->later);
      const auto [first, is_new] =
          firsts.try_emplace({finding.fingerprint, race->relation, race->object.address,
                              std::min(earlier, later), std::max(earlier, later)},
                             kept.size());
      if (!is_new) {
        Race& into = *kept[first->second].occurrences[0].race;
        const bool swapped = IdentityOf(into.earlier) != earlier;
        llvm::append_range(into.overlap, race->overlap);
        llvm::append_range((swapped ? into.later : into.earlier).footprint,
                           race->earlier.footprint);
        llvm::append_range((swapped ? into.earlier : into.later).footprint, race->later.footprint);
        kept[first->second].count += finding.count;
        joined.insert(first->second);
        continue;
      }
    }
    kept.push_back(std::move(finding));
  }
  for (const size_t index : joined) {
    Race& race = *kept[index].occurrences[0].race;
    for (std::vector<Range>* ranges :
         {&race.overlap, &race.earlier.footprint, &race.later.footprint})
      Unite(*ranges);
  }
  findings = std::move(kept);
}

}  // namespace racegate::reports
