#include "tools/racegate/policy_options.h"

#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "reports/policy/baseline.h"
#include "reports/policy/suppressions.h"

namespace racegate::command {

void PolicyOptions::AddTo(Syntax& syntax) {
  const Option options[] = {
      {"suppressions", "FILE", "ignore what FILE lists, in ThreadSanitizer's format; may repeat",
       AddText(suppression_files_)},
      {"baseline", "FILE", "fail only on findings that are not in FILE", SetText(baseline_file_)},
      {"require-instrumented", "LIB", "give no verdict unless LIB was instrumented; may repeat",
       AddText(required_instrumented_)},
      {"require-parallel", "PATTERN",
       "give no verdict unless the matching functions ran in parallel; may repeat",
       AddText(required_parallel_)},
      {"trust", "LIB", "leave this library, archive or object unchecked; may repeat",
       AddText(trusted_)},
      {"strict-lock-order", nullptr, "fail on every lock cycle, even one that cannot deadlock",
       SetTrue(strict_lock_order_)},
  };
  llvm::append_range(syntax.options, options);
}

llvm::Expected<reports::Policy> PolicyOptions::Load() const {
  reports::Policy policy;
  policy.strict_lock_order = strict_lock_order_;
  policy.required_instrumented = required_instrumented_;
  policy.required_parallel = required_parallel_;
  policy.trusted = trusted_;
  reports::Suppressions all;
  for (const std::string& file : suppression_files_) {
    llvm::Expected<reports::Suppressions> entries = reports::LoadSuppressions(file);
    if (!entries) return entries.takeError();
    llvm::append_range(all, *entries);
  }
  if (!suppression_files_.empty()) policy.suppressions.emplace(std::move(all));
  if (!baseline_file_.empty()) {
    llvm::Expected<reports::Baseline> baseline = reports::LoadBaseline(baseline_file_);
    if (!baseline) return baseline.takeError();
    policy.baseline = std::move(*baseline);
  }
  return policy;
}

}  // namespace racegate::command
