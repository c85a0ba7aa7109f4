// The page's figures, as HTML. Each is empty if there is nothing to draw.

#ifndef RACEGATE_REPORTS_WRITERS_PICTURES_H_
#define RACEGATE_REPORTS_WRITERS_PICTURES_H_

#include <string>
#include <vector>

#include "reports/model/model.h"

namespace racegate::reports {

// The object as rows of bytes, with what each access touched and what both did.
std::string MemoryPicture(const Race& race);

// A lock cycle or a deadlock. Each arrow links to its stack, if that section of the finding's
// Explanation has an id.
std::string CyclePicture(Kind kind, const Occurrence& occurrence,
                         const std::vector<std::string>& section_ids);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_WRITERS_PICTURES_H_
