// The subcommands. Each takes the words after its name, and returns the exit status.

#ifndef RACEGATE_TOOLS_RACEGATE_SUBCOMMANDS_H_
#define RACEGATE_TOOLS_RACEGATE_SUBCOMMANDS_H_

#include "llvm/Support/Error.h"
#include "tools/racegate/installation.h"
#include "tools/racegate/words.h"

namespace racegate::command {

llvm::Expected<int> CompileC(const Installation& installation, const Words& arguments);
llvm::Expected<int> CompileCxx(const Installation& installation, const Words& arguments);
llvm::Expected<int> Launch(const Installation& installation, const Words& arguments);
llvm::Expected<int> PrintGccFlags(const Installation& installation, const Words& arguments);

llvm::Expected<int> Run(const Installation& installation, const Words& arguments);
llvm::Expected<int> Debug(const Installation& installation, const Words& arguments);

llvm::Expected<int> MergeReports(const Installation& installation, const Words& arguments);
llvm::Expected<int> RecordBaseline(const Installation& installation, const Words& arguments);

llvm::Expected<int> Doctor(const Installation& installation, const Words& arguments);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_SUBCOMMANDS_H_
