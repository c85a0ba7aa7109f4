// The compiler copies a statement when it unrolls a loop, and the runtime sees each copy as a site
// with a part of the bytes. The shape of an overlap shows only once they are joined again.

#ifndef RACEGATE_REPORTS_FINDINGS_COPIES_H_
#define RACEGATE_REPORTS_FINDINGS_COPIES_H_

#include <vector>

#include "reports/model/model.h"

namespace racegate::reports {

// Joins those races of one process that are of the same two accesses to the same object. Each must
// have one occurrence. Afterwards a race's bytes lie in its object, and none is listed twice.
void JoinCopies(std::vector<Finding>& findings);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_FINDINGS_COPIES_H_
