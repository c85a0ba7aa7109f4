#include "reports/policy/gate.h"

#include <algorithm>
#include <functional>
#include <set>

#include "llvm/ADT/STLExtras.h"
#include "reports/findings/fingerprint.h"
#include "reports/findings/lock_graph.h"
#include "reports/findings/merge.h"
#include "reports/findings/unchecked_code.h"
#include "reports/findings/wording.h"
#include "reports/policy/hiding.h"
#include "reports/policy/own_suppressions.h"
#include "reports/policy/required_parallel.h"
#include "reports/sources/source_tree.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

bool IsCalled(const std::string& module, const std::string& name) {
  for (const std::string& stem : {name, "lib" + name}) {
    if (module == stem || module == stem + ".a" || module == stem + ".o" ||
        module.starts_with(stem + ".so") || module.starts_with(stem + ".cpython-") ||
        module == stem + ".abi3.so" ||
        (stem.find(".so") != std::string::npos && module.starts_with(stem + "."))) {
      return true;
    }
  }
  return false;
}

std::string LibraryName(const std::string& option) {
  return ValidText(option.substr(option.rfind('/') + 1));
}

void RequireInstrumented(const std::string& library, Report& report) {
  const std::string name = LibraryName(library);
  bool loaded = false;
  for (const auto& [module, coverage] : report.checked.modules) {
    if (!IsCalled(module, name)) continue;
    loaded = true;
    if (coverage != Coverage::kInstrumented && coverage != Coverage::kGccInstrumented) {
      AddLoss(report, module +
                          " is required to be instrumented, and was not. Build it with "
                          "racegate cc or racegate c++.");
    }
  }
  if (!loaded) {
    AddLoss(report, name + " is required to be instrumented, and no checked process loaded it.");
  }
}

void AddOnce(Report& report, Kind kind, const std::string& text) {
  Finding finding = MakeFinding(kind, {}, ValidText(text));
  const auto same = [&](const Finding& other) { return other.fingerprint == finding.fingerprint; };
  if (std::none_of(report.findings.begin(), report.findings.end(), same)) {
    report.findings.push_back(std::move(finding));
  }
}

// No run saw a cycle that takes several of them, so it is treated as one whole run would have been.
void JoinLockGraphs(const OwnSuppressions& own, Report& report) {
  const size_t known = report.findings.size();
  AddCyclesAcrossTests(report);
  const bool strict = std::ranges::any_of(report.runs, &Run::strict_lock_order);
  for (Finding& finding : llvm::drop_begin(report.findings, known)) {
    if (finding.kind != Kind::kLockOrder) continue;
    finding.occurrences[0].strict = strict;
    finding.occurrences[0].baselined = report.gone_from_baseline.contains(finding.fingerprint);
    own.Apply(finding);
  }
}

void AddStandInGaps(const Policy& policy, const OwnSuppressions& own, Report& report) {
  Policy own_policy;
  own_policy.suppressions = own.suppressor();
  std::set<std::string> places;
  for (const Finding& finding : report.findings) {
    for (const Occurrence& occurrence : finding.occurrences) {
      const Policy& hider = IsOwnSuppression(occurrence.suppressed_by) ? own_policy : policy;
      if (!occurrence.race || !MayHideAnother(hider, finding.kind, occurrence)) continue;
      for (const Access* access : {&occurrence.race->earlier, &occurrence.race->later}) {
        if (!access->stands_in) continue;
        const Frame* place = access->stack.PlaceOfAccess();
        places.insert(place != nullptr ? Location(*place) : "an unknown place");
      }
    }
  }
  for (const std::string& place : places) {
    AddLoss(report, "A suppressed or baselined race at " + place +
                        " may hide others, since that statement stood in for any others on the "
                        "same bytes. Give the suppressions and the baseline to racegate run "
                        "itself; if it had them, add --every-statement.");
  }
}

}  // namespace

bool SetStatus(const Policy& policy, Finding& finding) {
  for (Occurrence& occurrence : finding.occurrences) {
    occurrence.strict |= policy.strict_lock_order && finding.kind == Kind::kLockOrder;
    occurrence.all_schedules |= policy.all_schedules && occurrence.race.has_value();
    if (policy.baseline) {
      occurrence.baseline_entry = policy.baseline->EntryOf(finding, occurrence);
      occurrence.baselined = !occurrence.baseline_entry.empty();
    }
    if (occurrence.callee && !policy.trusted.empty()) {
      occurrence.trusted_by = FindEntry(policy.trusted, *occurrence.callee);
    }
    if (policy.suppressions && !IsOwnSuppression(occurrence.suppressed_by)) {
      occurrence.suppressed_by = policy.suppressions->FirstMatch(finding.kind, occurrence);
    }
  }
  Settle(finding);
  return finding.status == Status::kFailing;
}

void ApplyPolicy(const Policy& policy, Report& report) {
  for (Run& run : report.runs) {
    for (std::string& word : run.command) word = ValidText(WithoutSandbox(word));
    run.strict_lock_order |= policy.strict_lock_order;
  }
  const OwnSuppressions own = OwnSuppressions::Of(report);
  JoinLockGraphs(own, report);
  for (const std::string& library : policy.required_instrumented) {
    RequireInstrumented(library, report);
  }
  for (const std::string& pattern : policy.required_parallel) {
    const std::string unmet = UnmetParallelDemand(pattern, report.parallel_coverage);
    if (!unmet.empty()) AddLoss(report, unmet);
  }
  for (Finding& finding : report.findings) SetStatus(policy, finding);
  AddStandInGaps(policy, own, report);
  if (policy.suppressions) {
    std::erase_if(report.unused_suppressions, std::not_fn(IsOwnSuppression));
    for (const Suppression& entry : policy.suppressions->entries()) {
      report.unused_suppressions.insert(entry.Text());
    }
  }
  if (policy.baseline) report.gone_from_baseline = policy.baseline->entries;
  Settle(report);
}

std::string FindEntry(const std::vector<std::string>& libraries, const UncheckedCode& code) {
  for (const std::string& file : TrustNames(code)) {
    for (const std::string& library : libraries) {
      if (IsCalled(file, LibraryName(library))) return LibraryName(library);
    }
  }
  return "";
}

void AddLoss(Report& report, const std::string& text) { AddOnce(report, Kind::kLoss, text); }

void AddNote(Report& report, const std::string& text) { AddOnce(report, Kind::kRemark, text); }

int ExitStatus(const Report& report) {
  std::set<Status> statuses;
  for (const Finding& finding : report.findings) statuses.insert(finding.status);
  if (statuses.contains(Status::kFailing)) return kExitFindings;
  for (const Run& run : report.runs) {
    // Only the low byte reaches the parent, and it must not read as a pass.
    if (run.status != 0)
      return run.status > 0 && run.status < 256 ? static_cast<int>(run.status) : 1;
  }
  const bool whole = report.checked.processes > 0 && !statuses.contains(Status::kNoVerdict);
  return whole ? 0 : kExitNoVerdict;
}

}  // namespace racegate::reports
