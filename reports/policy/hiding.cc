#include "reports/policy/hiding.h"

#include <algorithm>
#include <utility>

#include "analyzer/records/hiding.h"
#include "llvm/ADT/STLExtras.h"

namespace racegate::reports {

using records::Hiding;

HidingAdvisor::HidingAdvisor(const Policy& policy, Suppressions own)
    : suppressions_(std::move(own)),
      baseline_(policy.baseline.value_or(Baseline())),
      version1_(baseline_.plain) {
  if (policy.suppressions) llvm::append_range(suppressions_, policy.suppressions->entries());
  std::erase_if(suppressions_, [](const Suppression& entry) { return !AppliesToRaces(entry); });
}

bool HidingAdvisor::MayHideRaces() const {
  return !suppressions_.empty() || !baseline_.races.empty() || !version1_.empty();
}

uint8_t HidingAdvisor::Advise(std::span<const SharedFrame> frames) const {
  uint8_t advice = Hiding::kPassesTop;
  for (const SharedFrame& frame : frames) {
    uint8_t of_frame = baseline_.races.HidingOf(*frame);
    if (version1_.MayInclude(*frame)) of_frame |= Hiding::kAtTop;
    for (const Suppression& entry : suppressions_) of_frame |= HidingOf(entry, *frame);
    if ((advice & Hiding::kPassesTop) == 0) of_frame &= ~(Hiding::kAtTop | Hiding::kReadsAtTop);
    advice |= of_frame;
    if (frame->origin == Origin::kUser && !frame->wrapper && !frame->version1.wrapper)
      advice &= ~Hiding::kPassesTop;
  }
  return advice;
}

bool HasStandIn(const Occurrence& occurrence) {
  return occurrence.race &&
         (occurrence.race->earlier.stands_in || occurrence.race->later.stands_in);
}

bool MayHideAnother(const Policy& policy, Kind kind, const Occurrence& occurrence) {
  if (!occurrence.race || !HasStandIn(occurrence) ||
      occurrence.race->doubt != records::Doubt::kNone ||
      occurrence.race->relation >= Relation::kAnnotationUnchecked) {
    return false;
  }
  // What a run has hidden, it has also checked in this way.
  if (occurrence.suppressed_by.empty()) return policy.baseline && occurrence.baselined;
  if (!policy.suppressions) return false;

  // An entry that matches without the stand-ins also matches whatever they stood in for.
  Occurrence certain;
  Race& race = certain.race.emplace(*occurrence.race);
  for (Access* access : {&race.earlier, &race.later}) {
    if (access->stands_in) *access = {};
  }
  return policy.suppressions->FirstMatch(kind, certain).empty();
}

}  // namespace racegate::reports
