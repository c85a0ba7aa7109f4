// Baseline files: the findings that a team already knows of; see docs/suppressions.md.

#ifndef RACEGATE_REPORTS_BASELINE_H_
#define RACEGATE_REPORTS_BASELINE_H_

#include <map>
#include <string>
#include <string_view>

#include "llvm/Support/Error.h"
#include "llvm/Support/raw_ostream.h"
#include "reports/model.h"

namespace racegate::reports {

// Fingerprint to description.
using Baseline = std::map<std::string, std::string>;

// An error reads "FILE:LINE: cause".
llvm::Expected<Baseline> ParseBaseline(std::string_view bytes, const std::string& file);
llvm::Expected<Baseline> LoadBaseline(const std::string& path);

// Lists the findings that fail, or would without their present baseline.
void WriteBaseline(const Report& report, llvm::raw_ostream& out);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_BASELINE_H_
