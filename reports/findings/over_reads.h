// A kernel may load a whole vector at the end of its range, and throw the last lanes away.

#ifndef RACEGATE_REPORTS_FINDINGS_OVER_READS_H_
#define RACEGATE_REPORTS_FINDINGS_OVER_READS_H_

#include <cstdint>
#include <optional>

#include "reports/model/model.h"

namespace racegate::reports {

struct OverRead {
  const Access* read;
  uint64_t bytes;  // At the end of its last load.
};

// If the race is on nothing but the last lanes of a vector load, in each of its rows.
std::optional<OverRead> FindOverRead(const Race& race);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_FINDINGS_OVER_READS_H_
