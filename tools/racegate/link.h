// Links, and then adds the link record to the program or the library.

#ifndef RACEGATE_TOOLS_RACEGATE_LINK_H_
#define RACEGATE_TOOLS_RACEGATE_LINK_H_

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"
#include "tools/racegate/compiler_call.h"
#include "tools/racegate/words.h"

namespace racegate::command {

// `run` runs a clang command to its end, and returns its status.
llvm::Expected<int> LinkWithRecord(const CompilerCall& call, Words command,
                                   llvm::function_ref<llvm::Expected<int>(const Words&)> run);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_LINK_H_
