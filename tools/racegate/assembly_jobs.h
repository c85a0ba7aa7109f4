// Builds from assembly sources, which never meet the pass.
//
// clang is asked for the jobs that it would run. They are run here instead, with racegate-as
// rewriting the input of each assembler job, so every flag keeps the meaning that clang gives it.

#ifndef RACEGATE_TOOLS_RACEGATE_ASSEMBLY_JOBS_H_
#define RACEGATE_TOOLS_RACEGATE_ASSEMBLY_JOBS_H_

#include "llvm/Support/Error.h"
#include "tools/racegate/installation.h"
#include "tools/racegate/words.h"

namespace racegate::command {

// `command` is clang with all its arguments. Returns the status that it would exit with.
llvm::Expected<int> BuildWithAssembly(const Installation& installation, Words command,
                                      const Words& assembly_inputs);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_ASSEMBLY_JOBS_H_
