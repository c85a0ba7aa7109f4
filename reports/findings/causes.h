// Groups the pairs of statements that race into one finding for each cause.
//
// Two pairs on the same object have one cause if they share a statement, or are between the same
// two functions. A wide access, such as the copy of a struct, is a cause by itself: it does not
// join the other races of the statements that it meets.

#ifndef RACEGATE_REPORTS_FINDINGS_CAUSES_H_
#define RACEGATE_REPORTS_FINDINGS_CAUSES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "reports/model/model.h"

namespace racegate::reports {

// Whether it takes part in grouping.
inline bool HasPair(const Occurrence& occurrence) {
  return occurrence.race && occurrence.pair != 0;
}

class CauseFinder {
 public:
  // Each of its occurrences must have a pair. How they were grouped before does not matter.
  void Add(Finding finding);
  std::vector<Finding> Finish();

 private:
  std::map<uint64_t, Finding> pairs_;
};

// Undoes the grouping: one finding for each pair, which no other pair's presence renames.
void SplitIntoPairs(std::vector<Finding>& findings);

// Hashes that two occurrences share if they may have one cause.
std::vector<uint64_t> LinksOf(Kind kind, const Occurrence& occurrence);

// The first occurrence of each pair that has the finding's own status, the shown one first.
std::vector<const Occurrence*> PairsOf(const Finding& finding);

// The site of the access that is in all these races, if it covers many bytes at once and meets
// several statements, each on other bytes.
std::optional<uint64_t> WideSite(std::span<const Occurrence* const> occurrences);

// The shown access whose statement is in each of the finding's pairs, if there are several and it
// does not race with itself; else null.
const Access* SharedAccess(const Finding& finding);

// Whether a finding that is not yet known whole may end up with a fingerprint that begins so.
bool MayGetFingerprint(const Finding& finding, std::string_view prefix);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_FINDINGS_CAUSES_H_
