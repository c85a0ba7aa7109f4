// Baseline files: the findings that a team already knows of; see docs/suppressions.md.

#ifndef RACEGATE_REPORTS_POLICY_BASELINE_H_
#define RACEGATE_REPORTS_POLICY_BASELINE_H_

#include <map>
#include <string>
#include <string_view>

#include "llvm/Support/Error.h"
#include "llvm/Support/raw_ostream.h"
#include "reports/model/model.h"
#include "reports/policy/known_races.h"

namespace racegate::reports {

struct Baseline {
  // The fingerprint of the lines that make the occurrence known; empty if it is new.
  std::string EntryOf(const Finding& finding, const Occurrence& occurrence) const;

  std::map<std::string, std::string> entries;  // Fingerprint to description.
  // Those entries that are only a fingerprint: all of version 1, and findings that are no races.
  std::map<std::string, std::string> plain;
  KnownRaces races;
};

// An error reads "FILE:LINE: cause".
llvm::Expected<Baseline> ParseBaseline(std::string_view bytes, const std::string& file);
llvm::Expected<Baseline> LoadBaseline(const std::string& path);

// The two parts of a statement's description.
std::string FileNameOf(const Frame& frame);
const std::string& CodeOf(const Frame& frame);

// Lists the findings that fail, or would without their present baseline.
void WriteBaseline(const Report& report, llvm::raw_ostream& out);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_POLICY_BASELINE_H_
