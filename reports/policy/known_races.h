// The keys by which a baseline knows races; docs/suppressions.md gives the rules.
//
// A race is known if the baseline has its two statements, with their callers and kernel, on its
// object. Three further rules cover what a build or a schedule may leave out of one run. None of
// them accepts an unlisted statement whose function is new or has been edited.

#ifndef RACEGATE_REPORTS_POLICY_KNOWN_RACES_H_
#define RACEGATE_REPORTS_POLICY_KNOWN_RACES_H_

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "llvm/ADT/StringRef.h"
#include "reports/model/geometry.h"
#include "reports/model/model.h"

namespace racegate::reports {

// One pair of statements, as a baseline lists it.
struct PairKeys {
  const Occurrence* example = nullptr;
  std::set<std::string> keys;
};

// For the occurrences of one finding.
std::vector<PairKeys> KeysOf(Kind kind, std::span<const Occurrence* const> occurrences);

class KnownRaces {
 public:
  // Returns false if that is no key.
  bool Add(const std::string& entry, llvm::StringRef key);

  bool empty() const { return keys_.empty(); }

  // The entry that makes the race known on each of its objects; empty if it is new on any.
  std::string EntryOf(Kind kind, const Occurrence& occurrence) const;

  // The accesses that may be known if this frame is in their stack, as records::Hiding bits.
  uint8_t HidingOf(const Frame& frame) const;

 private:
  class Matcher;

  struct Listing {
    std::string entry;
    Span bytes;
  };

  std::unordered_map<uint64_t, std::vector<Listing>> keys_;
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_POLICY_KNOWN_RACES_H_
