// Folds reports into one, and groups their races by cause, in time that is about linear in their
// size.

#ifndef RACEGATE_REPORTS_FINDINGS_MERGE_H_
#define RACEGATE_REPORTS_FINDINGS_MERGE_H_

#include <string>
#include <unordered_map>

#include "reports/findings/causes.h"
#include "reports/model/model.h"

namespace racegate::reports {

class Merger {
 public:
  void Add(Report report);
  Report Finish();

 private:
  Report merged_;
  CauseFinder causes_;
  std::unordered_map<std::string, size_t> indexes_;  // By fingerprint.
};

// Takes the status from the occurrences, and puts the gravest of them first.
void Settle(Finding& finding);

// Settles and sorts the findings: by status, kind, file, line and fingerprint. Drops the unused
// suppressions that one of them used, and the gone baseline entries that one of them is.
void Settle(Report& report);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_FINDINGS_MERGE_H_
