// racegate-llvm-ar and racegate-llvm-ranlib. CMake takes the "racegate-" of racegate-c++ for a
// toolchain's prefix, and looks for the archiver that link-time optimization needs by these names.

#ifndef RACEGATE_TOOLS_RACEGATE_ARCHIVER_H_
#define RACEGATE_TOOLS_RACEGATE_ARCHIVER_H_

#include <string>

#include "llvm/Support/Error.h"
#include "tools/racegate/installation.h"
#include "tools/racegate/words.h"

namespace racegate::command {

// Becomes the tool, "ar" or "ranlib", that belongs to racegate's clang. Returns only an error.
llvm::Error RunArchiver(const Installation& installation, const std::string& tool,
                        const Words& arguments);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_ARCHIVER_H_
