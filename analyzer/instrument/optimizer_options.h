// Settings of LLVM's passes that exist only as `-mllvm` options.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_OPTIMIZER_OPTIONS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_OPTIMIZER_OPTIONS_H_

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/CommandLine.h"

namespace racegate::instrument {

// Sets an option as the command line would, unless the user has set it there.
class OptimizerOption {
 public:
  // Ends the compilation with an error if this LLVM has no such option.
  explicit OptimizerOption(llvm::StringRef name);

  void Set(bool on) const;

 private:
  llvm::cl::Option* option_;
};

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_OPTIMIZER_OPTIONS_H_
