// Suppression files, in ThreadSanitizer's format; see docs/suppressions.md.

#ifndef RACEGATE_REPORTS_SUPPRESSIONS_H_
#define RACEGATE_REPORTS_SUPPRESSIONS_H_

#include <string>
#include <string_view>
#include <vector>

#include "llvm/Support/Error.h"
#include "reports/model.h"

namespace racegate::reports {

struct Suppression {
  std::string type;
  std::string pattern;

  std::string Text() const { return type + ":" + pattern; }
  bool Matches(Kind kind, const Occurrence& occurrence) const;
};

using Suppressions = std::vector<Suppression>;

// An error reads "FILE:LINE: cause".
llvm::Expected<Suppressions> ParseSuppressions(std::string_view bytes, const std::string& file);
llvm::Expected<Suppressions> LoadSuppressions(const std::string& path);

// A narrow entry that matches the finding's first occurrence; empty if none can.
std::string SuggestSuppression(const Finding& finding);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SUPPRESSIONS_H_
