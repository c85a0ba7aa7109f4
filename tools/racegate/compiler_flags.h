// Turns a user's compiler command line into one that builds for racegate.

#ifndef RACEGATE_TOOLS_RACEGATE_COMPILER_FLAGS_H_
#define RACEGATE_TOOLS_RACEGATE_COMPILER_FLAGS_H_

#include "llvm/Support/Error.h"
#include "tools/racegate/clang.h"
#include "tools/racegate/compiler_call.h"
#include "tools/racegate/installation.h"
#include "tools/racegate/words.h"

namespace racegate::command {

// What clang is given in place of `arguments`; or an error, if the result could not be checked.
llvm::Expected<Words> InstrumentedArguments(const Installation& installation, const Clang& clang,
                                            const CompilerCall& call, const Words& arguments);

Words GccCompileFlags(const Installation& installation);
llvm::Expected<Words> GccLinkFlags(const Installation& installation, Processor processor);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_COMPILER_FLAGS_H_
