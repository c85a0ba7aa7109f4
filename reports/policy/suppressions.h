// Suppression files, in ThreadSanitizer's format; see docs/suppressions.md.

#ifndef RACEGATE_REPORTS_POLICY_SUPPRESSIONS_H_
#define RACEGATE_REPORTS_POLICY_SUPPRESSIONS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "llvm/Support/Error.h"
#include "reports/model/model.h"

namespace racegate::reports {

struct Suppression {
  std::string type;
  std::string pattern;
  std::string comment = {};  // See own_suppressions.h.

  std::string Text() const { return type + ":" + pattern + comment; }
};

using Suppressions = std::vector<Suppression>;

// Tries the entries on each frame once, however many stacks share it. For one thread at a time.
class Suppressor {
 public:
  explicit Suppressor(Suppressions entries) : entries_(std::move(entries)) {}

  const Suppressions& entries() const { return entries_; }

  // The text of the first entry that matches; empty if none does.
  std::string FirstMatch(Kind kind, const Occurrence& occurrence) const;

 private:
  const std::vector<size_t>& EntriesOf(const SharedFrame& frame) const;

  Suppressions entries_;
  mutable std::unordered_map<SharedFrame, std::vector<size_t>> entries_by_frame_;
};

// By its function, its file or its module.
bool PatternMatchesFrame(std::string_view pattern, const Frame& frame);

bool AppliesToRaces(const Suppression& entry);

// For such an entry: the accesses that it may hide if this frame is in their stack, as
// records::Hiding bits.
uint8_t HidingOf(const Suppression& entry, const Frame& frame);

// An error reads "FILE:LINE: cause".
llvm::Expected<Suppressions> ParseSuppressions(std::string_view bytes, const std::string& file);
llvm::Expected<Suppressions> LoadSuppressions(const std::string& path);

// A narrow entry that matches the finding's first occurrence; empty if none can.
std::string SuggestSuppression(const Finding& finding);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_POLICY_SUPPRESSIONS_H_
