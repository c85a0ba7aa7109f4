#include "tools/racegate/explore/evidence.h"

#include <algorithm>

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "reports/findings/fingerprint.h"
#include "reports/policy/gate.h"
#include "reports/sources/source_tree.h"
#include "reports/text/escape.h"
#include "tools/racegate/explore/reduction.h"

namespace racegate::command {

namespace {

constexpr size_t kMostOutputLines = 12;
constexpr size_t kMostLineBytes = 200;

// One that runs just what the trial ran. A process's own command is the shorter, and needs no
// driver.
std::string ReplayCommand(const Outcome& outcome, const Words& command,
                          const reports::Occurrence& occurrence) {
  const reports::Report& report = outcome.report;
  const bool is_alone = report.scheduled.size() == 1 &&
                        report.checked.tests.size() == (occurrence.test.empty() ? 0 : 1);
  if (is_alone && !occurrence.command.empty()) return occurrence.command;
  std::vector<std::string> words;
  const bool has_filter = llvm::any_of(
      command, [](const std::string& word) { return word.starts_with("--gtest_filter="); });
  if (const Variables variables = VariablesFor(outcome.trial, {});
      !outcome.trial.tests.empty() && !has_filter)
    words = {"env",
             reports::ShellWord("GTEST_FILTER=" + variables.at("GTEST_FILTER").value_or(""))};
  for (const std::string& word : CommandFor(outcome.trial, command))
    words.push_back(reports::ShellWord(reports::WithoutSandbox(word)));
  return llvm::join(words, " ");
}

// What the test wrote, or else the command.
std::vector<std::string> LastLines(llvm::StringRef output, const Subject& subject) {
  if (const size_t run = output.rfind("[ RUN      ] " + subject + "\n");
      run != llvm::StringRef::npos)
    output = output.substr(run).split('\n').second.split("[  FAILED  ] " + subject).first;
  llvm::SmallVector<llvm::StringRef> lines;
  output.split(lines, '\n', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
  std::vector<std::string> last;
  for (const llvm::StringRef line : llvm::ArrayRef(lines).take_back(kMostOutputLines))
    last.push_back(reports::ValidText(line.take_front(kMostLineBytes)));
  return last;
}

}  // namespace

void AttachSchedule(const Outcome& outcome, const Words& command, std::optional<bool> repeats,
                    reports::Finding& finding) {
  for (reports::Occurrence& occurrence : finding.occurrences) {
    occurrence.schedule = ScheduleOf(outcome, {finding.fingerprint, occurrence.test}, repeats);
    occurrence.command = ReplayCommand(outcome, command, occurrence);
  }
}

reports::Finding MakeFailure(const Outcome& outcome, const Subject& subject, const Words& command,
                             std::optional<bool> repeats) {
  const Symptom symptom{"", subject};
  const reports::ScheduledProcess* process = symptom.ProcessIn(outcome);
  const std::string name = !subject.empty() ? subject
                           : process != nullptr
                               ? process->program
                               : reports::ValidText(llvm::sys::path::filename(command.front()));
  // Where it crashes, and whether it does, may differ from schedule to schedule. So the subject
  // alone identifies it.
  reports::Finding finding =
      reports::MakeFinding(reports::Kind::kFailure, {}, (subject.empty() ? "" : "test ") + name);
  reports::Occurrence& occurrence = finding.occurrences.front();
  occurrence.test = subject;
  occurrence.failure = {name, outcome.status, LastLines(outcome.output, subject)};
  occurrence.schedule = ScheduleOf(outcome, symptom, repeats);
  if (process != nullptr && !process->crash.empty())
    occurrence.events.push_back({"it crashed here", std::nullopt, process->crash});
  if (process != nullptr && subject.empty()) occurrence.command = process->command;
  occurrence.command = ReplayCommand(outcome, command, occurrence);
  return finding;
}

void ConcludeReplay(const Trial& trial, const Words& command, reports::Report& report) {
  Outcome outcome;
  outcome.trial = trial;
  outcome.status = static_cast<int>(report.runs.front().status);
  outcome.report = report;
  outcome.SortSubjects();
  const bool has_followed =
      trial.head.trace == 0 || std::ranges::count(report.scheduled, trial.head.trace,
                                                  &reports::ScheduledProcess::trace) != 0;
  for (reports::Finding& finding : report.findings) {
    if (finding.kind < reports::Kind::kUnseen)
      AttachSchedule(outcome, command, has_followed ? std::optional(true) : std::nullopt, finding);
  }
  if (!has_followed) {
    return reports::AddLoss(
        report,
        "The run did not follow the schedule of its token. Either the program or its arguments "
        "have changed, or it depends on something that racegate does not control, such as real "
        "time, input or another process. After a change, run --explore again.");
  }
  // Only a run that was explored gives a token its trace, and that has passed under another
  // schedule.
  if (trial.head.trace == 0) return;
  const std::set<std::string>& tests = report.checked.tests;
  for (const Subject& subject : outcome.failed)
    report.findings.push_back(MakeFailure(
        outcome, subject.empty() && tests.size() == 1 ? *tests.begin() : subject, command, true));
}

}  // namespace racegate::command
