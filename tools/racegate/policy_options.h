// The options that decide which findings fail, shared by run, report and baseline.

#ifndef RACEGATE_TOOLS_RACEGATE_POLICY_OPTIONS_H_
#define RACEGATE_TOOLS_RACEGATE_POLICY_OPTIONS_H_

#include <string>
#include <vector>

#include "llvm/Support/Error.h"
#include "reports/policy/gate.h"
#include "tools/racegate/options.h"
#include "tools/racegate/words.h"

namespace racegate::command {

class PolicyOptions {
 public:
  // The options write to this object.
  void AddTo(Syntax& syntax);

  // Reads the files that they named.
  llvm::Expected<reports::Policy> Load() const;

 private:
  Words suppression_files_;
  std::string baseline_file_;
  Words required_instrumented_;
  Words required_parallel_;
  Words trusted_;
  bool strict_lock_order_ = false;
};

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_POLICY_OPTIONS_H_
