// Functions that GCC built with -fsanitize=thread. They keep their own shadow frames and announce
// their own accesses, but for those of assembly, of vector builtins and of copies in line.

#ifndef RACEGATE_ANALYZER_PATCHING_SANITIZED_H_
#define RACEGATE_ANALYZER_PATCHING_SANITIZED_H_

#include "analyzer/patching/code_map.h"

namespace racegate::patching {

// Sets CodeMap::kHasFrame and CodeMap::kAnnounced there, and clears CodeMap::kCompiled.
void MarkSanitized(CodeMap& map);

}  // namespace racegate::patching

#endif  // RACEGATE_ANALYZER_PATCHING_SANITIZED_H_
