#include "reports/findings/merge.h"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "reports/findings/lock_graph.h"

namespace racegate::reports {
namespace {

template <typename T>
void Append(std::vector<T>& to, std::vector<T>& from) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

// Sorts keys, not the items: those are large, and their keys are costly.
template <typename T, typename KeyOf>
void SortBy(std::vector<T>& items, KeyOf key_of) {
  if (items.size() < 2) return;
  std::vector<std::pair<decltype(key_of(items[0])), size_t>> keys;
  keys.reserve(items.size());
  for (const T& item : items) keys.emplace_back(key_of(item), keys.size());
  std::sort(keys.begin(), keys.end());
  std::vector<T> sorted;
  sorted.reserve(items.size());
  for (const auto& key : keys) sorted.push_back(std::move(items[key.second]));
  items = std::move(sorted);
}

// The least, since which access came first is the schedule's choice.
std::pair<std::string_view, uint64_t> LeastPlace(const Finding& finding) {
  std::optional<std::pair<std::string_view, uint64_t>> least;
  for (const Frame* frame : finding.occurrences[0].Places()) {
    const std::pair<std::string_view, uint64_t> place(frame->file, frame->line);
    if (!least || place < *least) least = place;
  }
  return least.value_or(std::pair<std::string_view, uint64_t>());
}

void AddChecked(Checked& sum, Checked& more) {
  sum.processes += more.processes;
  sum.threads += more.threads;
  sum.most_threads = std::max(sum.most_threads, more.most_threads);
  sum.accesses += more.accesses;
  sum.synchronizations += more.synchronizations;
  sum.notifications += more.notifications;
  sum.coverage.merge(more.coverage);
  sum.tests.merge(more.tests);
  sum.frameworks.merge(more.frameworks);
  sum.unsanitized.merge(more.unsanitized);
  for (const auto& [name, coverage] : more.modules) {
    Coverage& known = sum.modules.try_emplace(name, coverage).first->second;
    known = Least(known, coverage);
  }
  for (const auto& [name, kernel] : more.kernels) {
    Kernel& known = sum.kernels[name];
    known.launches += kernel.launches;
    known.windows += kernel.windows;
    known.most_windows = std::max(known.most_windows, kernel.most_windows);
  }
}

}  // namespace

void Merger::Add(Report report) {
  Append(merged_.runs, report.runs);
  Append(merged_.lock_edges, report.lock_edges);
  Append(merged_.scheduled, report.scheduled);
  AddChecked(merged_.checked, report.checked);
  AddParallelCoverage(merged_.parallel_coverage, std::move(report.parallel_coverage));
  merged_.unused_suppressions.merge(report.unused_suppressions);
  merged_.gone_from_baseline.merge(report.gone_from_baseline);
  for (Finding& finding : report.findings) {
    if (std::ranges::all_of(finding.occurrences, HasPair)) {
      causes_.Add(std::move(finding));
      continue;
    }
    const auto [index, added] = indexes_.try_emplace(finding.fingerprint, merged_.findings.size());
    if (added) {
      merged_.findings.push_back(std::move(finding));
    } else {
      Finding& known = merged_.findings[index->second];
      known.count += finding.count;
      Append(known.occurrences, finding.occurrences);
    }
  }
}

Report Merger::Finish() {
  SortBy(merged_.runs, [](const Run& run) { return std::pair(run.command, run.status); });
  std::vector<Finding> races = causes_.Finish();
  Append(merged_.findings, races);
  TrimLockEdges(merged_.lock_edges);
  Settle(merged_);
  return std::move(merged_);
}

void Settle(Finding& finding) {
  SortBy(finding.occurrences, [&](const Occurrence& occurrence) {
    return std::tuple(StatusOf(finding.kind, occurrence), occurrence.rank,
                      occurrence.race ? occurrence.race->relation : Relation(),
                      occurrence.schedule && !occurrence.schedule->repeats.value_or(false),
                      occurrence.test.empty(), std::string_view(occurrence.test),
                      std::string_view(occurrence.command));
  });
  finding.status = StatusOf(finding.kind, finding.occurrences[0]);
}

void Settle(Report& report) {
  for (Finding& finding : report.findings) {
    Settle(finding);
    report.gone_from_baseline.erase(finding.fingerprint);
    for (const Occurrence& occurrence : finding.occurrences) {
      report.gone_from_baseline.erase(occurrence.baseline_entry);
      report.unused_suppressions.erase(occurrence.suppressed_by);
    }
  }
  SortBy(report.findings, [](const Finding& finding) {
    return std::tuple(finding.status, finding.kind, LeastPlace(finding),
                      std::string_view(finding.fingerprint));
  });
}

}  // namespace racegate::reports
