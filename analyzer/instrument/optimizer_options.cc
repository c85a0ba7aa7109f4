#include "analyzer/instrument/optimizer_options.h"

#include "llvm/ADT/Twine.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/ErrorHandling.h"

namespace racegate::instrument {

OptimizerOption::OptimizerOption(llvm::StringRef name)
    : option_(llvm::cl::getRegisteredOptions().lookup(name)) {
  if (option_ != nullptr) return;
  llvm::report_fatal_error("racegate's pass for LLVM " LLVM_VERSION_STRING
                           " does not fit this clang, which has no option -mllvm -" +
                               name,
                           /*gen_crash_diag=*/false);
}

void OptimizerOption::Set(bool on) const {
  if (option_->getNumOccurrences() != 0) return;
  // A further value of one occurrence is not counted, so a count still means the user's choice.
  option_->addOccurrence(0, option_->ArgStr, on ? "true" : "false", /*MultiArg=*/true);
}

}  // namespace racegate::instrument
