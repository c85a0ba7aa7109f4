#include "reports/writers/summary.h"

#include <algorithm>
#include <array>
#include <map>

#include "reports/findings/schedule_wording.h"
#include "reports/findings/wording.h"
#include "reports/policy/gate.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

// racegate models these, so naming them would only bury the libraries that matter.
bool IsModelled(const std::string& module) {
  constexpr std::array kPrefixes = {
      "ld-linux",   "linux-vdso", "libracegate",  "libc.so",   "libm.so",      "libdl.so",
      "librt.so",   "libgcc_s.",  "libstdc++.so", "libc++.so", "libc++abi.so", "libpthread.so",
      "libunwind.", "libatomic.", "libtbb",       "libomp.so", "[vdso]",       "ld-2.",
      "libc-2.",    "libm-2.",    "libdl-2.",     "librt-2.",  "libpthread-2."};
  return module.empty() || std::any_of(kPrefixes.begin(), kPrefixes.end(), [&](const char* prefix) {
           return module.starts_with(prefix);
         });
}

SummaryItem Totals(const Checked& checked) {
  std::vector<std::string> parts = {Counted(checked.processes, "process")};
  if (!checked.tests.empty()) parts.push_back(Counted(checked.tests.size(), "test"));
  parts.push_back(Counted(checked.threads, "thread"));
  parts.push_back(Counted(checked.accesses, "memory range"));
  parts.push_back(Counted(checked.synchronizations, "synchronization"));
  if (checked.notifications > 0) parts.push_back(Counted(checked.notifications, "notification"));
  return {"checked " + Listed(parts, parts.size()), {}};
}

void AddParallelShare(const ParallelCoverage& coverage, std::vector<SummaryItem>& items) {
  const auto [lines, functions] = AddUp(CoverageByFile(coverage)[""]);
  if (functions.all == 0) return;
  const auto share = [](Share part, const char* noun) {
    return std::to_string(part.parallel) + " of " + Counted(part.all, noun);
  };
  items.push_back({"ran in parallel: " + (lines.all > 0 ? share(lines, "line") + " and " : "") +
                       share(functions, "function") + " that touched memory",
                   {}});
}

void AddCoverage(const Checked& checked, size_t most, std::vector<SummaryItem>& items) {
  std::vector<std::string> bare;
  for (const auto& [module, coverage] : checked.modules) {
    if ((coverage == Coverage::kNone || coverage == Coverage::kNotified) && !IsModelled(module)) {
      bare.push_back(module);
    }
  }
  if (!bare.empty()) {
    items.push_back(
        {"not instrumented, so only their locks and notifications were seen: " + Listed(bare, most),
         {}});
  }
  if (!checked.unsanitized.empty()) {
    items.push_back({"no_sanitize functions that ran, whose plain accesses were not checked:",
                     {checked.unsanitized.begin(), checked.unsanitized.end()}});
  }
  if (checked.coverage.contains(Coverage::kGccInstrumented)) {
    items.push_back(
        {"some code was built with -fsanitize=thread, which does not show inline assembly, "
         "structured, masked, gather or scatter intrinsics, or copies that the compiler expands "
         "inline; racegate cc sees them",
         {},
         true});
  }
  if (checked.most_threads == 1) {
    const bool windows =
        std::any_of(checked.kernels.begin(), checked.kernels.end(),
                    [](const auto& entry) { return entry.second.most_windows > 1; });
    items.push_back({windows
                         ? "only one thread ever ran, so only races between windows could be found"
                         : "only one thread ever ran, so no race could be found",
                     {},
                     true});
  }
}

void AddKernels(const Checked& checked, size_t most, std::vector<SummaryItem>& items) {
  SummaryItem all{"kernels:", {}};
  std::vector<std::string> untested;
  for (const auto& [name, kernel] : checked.kernels) {
    all.details.push_back(name + ": " + Counted(kernel.launches, "launch") + ", " +
                          Counted(kernel.windows, "window"));
    if (kernel.most_windows < 2) untested.push_back(name);
  }
  if (!all.details.empty()) items.push_back(std::move(all));
  if (!untested.empty()) {
    items.push_back({"these kernels never ran as more than one window, and so were not tested: " +
                         Listed(untested, most),
                     {},
                     true});
  }
}

void AddTrusted(const Report& report, size_t most, std::vector<SummaryItem>& items) {
  std::map<std::string, std::set<std::string>> accepted;
  for (const Finding& finding : report.findings) {
    for (const Occurrence& occurrence : finding.occurrences) {
      if (!occurrence.trusted_by.empty()) accepted[occurrence.trusted_by].insert(finding.text);
    }
  }
  SummaryItem item{"trusted, and so not checked:", {}};
  for (const auto& [entry, code] : accepted) {
    item.details.push_back(Listed({code.begin(), code.end()}, most) + " (--trust " +
                           ShellWord(entry) + ")");
  }
  if (!item.details.empty()) items.push_back(std::move(item));
}

void AddPolicy(const Report& report, std::vector<SummaryItem>& items) {
  std::map<std::string, uint64_t> uses;
  for (const Finding& finding : report.findings) {
    std::set<std::string> entries;
    for (const Occurrence& occurrence : finding.occurrences)
      entries.insert(occurrence.suppressed_by);
    for (const std::string& entry : entries) ++uses[entry];
  }
  uses.erase("");
  SummaryItem used{"suppressions that matched:", {}};
  for (const auto& [entry, count] : uses) {
    used.details.push_back(entry + " (" + Counted(count, "finding") + ")");
  }
  SummaryItem unused{"unused suppressions:",
                     {report.unused_suppressions.begin(), report.unused_suppressions.end()}};
  SummaryItem gone{"in the baseline, and gone from this run:", {}};
  for (const auto& [fingerprint, description] : report.gone_from_baseline) {
    gone.details.push_back(std::string(fingerprint).append(" ").append(description));
  }
  for (SummaryItem* item : {&used, &unused, &gone}) {
    if (!item->details.empty()) items.push_back(std::move(*item));
  }
}

}  // namespace

std::vector<SummaryItem> Summarize(const Report& report, size_t most) {
  std::vector<SummaryItem> items;
  if (report.checked.processes > 0) items.push_back(Totals(report.checked));
  if (report.checked.processes > 0 && !report.runs.empty())
    items.push_back({DescribeSchedules(report.runs), {}});
  AddParallelShare(report.parallel_coverage, items);
  AddCoverage(report.checked, most, items);
  AddKernels(report.checked, most, items);
  AddTrusted(report, most, items);
  AddPolicy(report, items);
  SummaryItem failed{"commands that failed:", {}, true};
  for (const Run& run : report.runs) {
    if (run.status == 0) continue;
    std::string line = "status " + std::to_string(run.status) + ":";
    for (const std::string& word : run.command) line += " " + ShellWord(word);
    failed.details.push_back(std::move(line));
  }
  if (report.runs.size() > 1 && !failed.details.empty()) items.push_back(std::move(failed));
  for (SummaryItem& item : items) {
    if (item.details.size() <= most) continue;
    const size_t left_out = item.details.size() - most;
    item.details.resize(most);
    item.details.push_back("and " + std::to_string(left_out) + " more");
  }
  return items;
}

std::string Verdict(const Report& report) {
  std::map<Status, uint64_t> counts;
  std::map<Kind, uint64_t> failing;
  uint64_t trusted = 0;
  for (const Finding& finding : report.findings) {
    ++(finding.occurrences[0].trusted_by.empty() ? counts[finding.status] : trusted);
    if (finding.status == Status::kFailing && finding.kind < Kind::kUnseen) ++failing[finding.kind];
  }
  const int status = ExitStatus(report);
  const bool command_failed = std::any_of(report.runs.begin(), report.runs.end(),
                                          [](const Run& run) { return run.status != 0; });
  std::string text;
  if (!failing.empty()) {
    constexpr std::array kNouns = {"race", "lock-order inversion", "deadlock", "wrong annotation",
                                   "failure"};
    std::vector<std::string> kinds;
    kinds.reserve(failing.size());
    for (const auto& [kind, count] : failing) {
      kinds.push_back(Counted(count, kNouns[static_cast<size_t>(kind)]));
    }
    text = "FAILED: " + Counted(counts[Status::kFailing], "finding") + " (" +
           Listed(kinds, kinds.size()) + ")";
  } else if (command_failed) {
    text = "FAILED: no findings, but the command failed";
  } else if (status == 0) {
    text = "PASSED: no findings";
  } else {
    text = report.checked.processes == 0
               ? "NO VERDICT: nothing was checked"
               : "NO VERDICT: no findings, but not everything was checked";
  }
  if (const uint64_t n = counts[Status::kNoVerdict]) text += "; " + Counted(n, "gap");
  if (const uint64_t n = counts[Status::kNote]) text += "; " + Counted(n, "note");
  if (const uint64_t n = counts[Status::kBaselined]) {
    text += "; " + std::to_string(n) + " in the baseline";
  }
  if (const uint64_t n = counts[Status::kSuppressed])
    text += "; " + std::to_string(n) + " suppressed";
  if (trusted > 0) text += "; " + std::to_string(trusted) + " trusted";
  return text + "; exit status " + std::to_string(status);
}

}  // namespace racegate::reports
