// The pictures of the report page, as SVG whose colours come from the page's style sheet.

#ifndef RACEGATE_REPORTS_WRITERS_PICTURES_H_
#define RACEGATE_REPORTS_WRITERS_PICTURES_H_

#include <string>

#include "reports/model/model.h"

namespace racegate::reports {

// The memory in rows, with each access's footprint and the overlap. Empty if there is no overlap.
std::string MemoryPicture(const Race& race);

// The locks of a cycle, or the threads of a deadlock, in a ring. Empty if it is neither.
std::string CyclePicture(Kind kind, const Occurrence& occurrence);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_WRITERS_PICTURES_H_
