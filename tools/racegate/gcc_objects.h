// Recognizes code that was compiled by GCC with -fsanitize=thread.

#ifndef RACEGATE_TOOLS_RACEGATE_GCC_OBJECTS_H_
#define RACEGATE_TOOLS_RACEGATE_GCC_OBJECTS_H_

#include "tools/racegate/compiler_call.h"

namespace racegate::command {

// Whether any object file or static library of the link calls ThreadSanitizer's entry points.
// What cannot be read is left for the linker to complain of.
bool LinksGccObjects(const CompilerCall& call);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_GCC_OBJECTS_H_
