// In machine code a relaxed atomic is a load or store like any other. Where there are symbols, the
// functions that an instruction comes from may tell which it is.

#ifndef RACEGATE_REPORTS_FINDINGS_RELAXED_ATOMICS_H_
#define RACEGATE_REPORTS_FINDINGS_RELAXED_ATOMICS_H_

#include "reports/model/model.h"

namespace racegate::reports {

// The race's relation, once the stacks of its accesses are taken into account.
Relation RelationByFrames(const Race& race);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_FINDINGS_RELAXED_ATOMICS_H_
