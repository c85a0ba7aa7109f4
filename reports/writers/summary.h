// What a whole report says, once for every format. The text is not escaped yet.

#ifndef RACEGATE_REPORTS_WRITERS_SUMMARY_H_
#define RACEGATE_REPORTS_WRITERS_SUMMARY_H_

#include <cstddef>
#include <string>
#include <vector>

#include "reports/model/model.h"

namespace racegate::reports {

struct SummaryItem {
  std::string text;
  std::vector<std::string> details;
  bool warning = false;
};

// What was checked and what was not. A list longer than `most` is cut, and says so.
std::vector<SummaryItem> Summarize(const Report& report, size_t most);

// One line that accounts for the exit status.
std::string Verdict(const Report& report);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_WRITERS_SUMMARY_H_
