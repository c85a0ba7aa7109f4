#include "tools/racegate/watch.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <vector>

#include "analyzer/records/format.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/raw_ostream.h"

namespace racegate::command {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr milliseconds kTick(100);
constexpr std::chrono::microseconds kRestPerProcess(50);
constexpr seconds kQuietStart(1);      // A short run gets no status line.
constexpr seconds kTimeToStop(10);     // For a process to check what is pending, under QEMU too.
constexpr seconds kTimeToDie(5);       // SIGKILL fails on another user's process, or stuck I/O.
constexpr seconds kLingerOnSignal(1);  // Orphans that got the signal too are tidying up.

milliseconds Since(std::chrono::steady_clock::time_point start) {
  return std::chrono::floor<milliseconds>(std::chrono::steady_clock::now() - start);
}

std::string Seconds(milliseconds time) {
  return llvm::formatv("{0} s", llvm::format("%g", std::chrono::duration<double>(time).count()));
}

std::string Names(const Processes& processes) {
  std::set<std::string> names;
  for (const auto& [pid, name] : processes) names.insert(name);
  return llvm::join(names, ", ");
}

}  // namespace

Watch::Watch(const WatchOptions& options, const reports::Policy& policy, reports::TextWriter& text,
             const std::string& record_folder)
    : options_(options),
      policy_(policy),
      text_(text),
      record_folder_(record_folder),
      collector_(record_folder),
      supervisor_([this] { status_line_.Hide(); }) {}

llvm::Expected<reports::Report> Watch::Run(const Words& command, const Variables& variables) {
  Words started = command;
  if (options_.companion != nullptr) {
    if (llvm::Error error = options_.companion->Prepare(record_folder_, started)) return error;
  }
  int status = 0;
  for (bool more = true; more && repetition_ < options_.repetitions;) {
    if (supervisor_.interrupted()) {
      losses_.insert("a signal ended the run before its last repetition");
      break;
    }
    if (llvm::Error error = supervisor_.Start(started, variables)) {
      if (repetition_ == 0) return error;
      losses_.insert(llvm::toString(std::move(error)));
      break;
    }
    ++repetition_;
    more = AwaitCommand(Clock::now());
    // Read before we end anything: the status of a command that we killed is not its own.
    if (status == 0) status = supervisor_.status().value_or(0);
    more = more && AwaitOrphans();
    if (!more) EndEverything();
  }
  supervisor_.Wait(milliseconds(0));
  status_line_.Hide();

  reports::Report report = collector_.Finish();
  report.runs.push_back({command, status});
  for (const int error : supervisor_.record_errors()) {
    losses_.insert(std::string("a process could not write its records: ") + std::strerror(error));
  }
  for (const std::string& loss : losses_) reports::AddLoss(report, loss);
  for (const std::string& note : notes_) reports::AddNote(report, note);
  return report;
}

bool Watch::AwaitCommand(Clock::time_point start) {
  while (!supervisor_.status()) {
    if (!halt_reason_.empty()) {
      losses_.insert(halt_reason_);
      return false;
    }
    if (Since(start) >= options_.timeout) {
      losses_.insert("the run was ended by --timeout after " + Seconds(options_.timeout));
      return false;
    }
    Tick();
  }
  return true;
}

bool Watch::AwaitOrphans() {
  const Clock::time_point start = Clock::now();
  Processes orphans;
  // Those that an earlier repetition left running have had their time.
  while (!std::ranges::includes(left_running_, orphans = supervisor_.Living()) &&
         halt_reason_.empty()) {
    if (Since(start) >= (supervisor_.interrupted() ? kLingerOnSignal : options_.linger)) break;
    Tick();
  }
  if (!halt_reason_.empty()) {
    if (!orphans.empty() || repetition_ < options_.repetitions) losses_.insert(halt_reason_);
    return false;
  }
  if (const Processes checked = LivingChecked(); !checked.empty()) {
    losses_.insert("stopped " + Names(checked) +
                   ", which the command left running: wait for it there, or raise --linger");
    StopChecked();
    orphans = supervisor_.Living();
  }
  // A server that the build started, say. It is not ours to end.
  if (!orphans.empty()) notes_.insert("left running, with no checked code: " + Names(orphans));
  left_running_ = std::move(orphans);
  return true;
}

void Watch::Tick() {
  supervisor_.Wait(kTick);
  if (options_.companion != nullptr && !options_.companion->Attend(policy_, text_)) {
    halt_reason_ = "the run was ended from the debugger";
    supervisor_.Wait(milliseconds(0));
  }
  // The end of each repetition wakes us, and a poll visits the file of every process so far.
  const auto rest = kRestPerProcess * static_cast<int64_t>(collector_.progress().processes);
  if (Since(polled_) < std::min(kTick, std::chrono::floor<milliseconds>(rest))) return;
  for (reports::Finding& finding : collector_.Poll()) {
    if (!reports::SetStatus(policy_, finding)) continue;
    failing_.insert(finding.fingerprint);
    if (options_.shows_findings) text_.WriteFinding(finding);
    if (options_.halt_on_finding) halt_reason_ = "the run was ended by --halt-on-finding";
    if (finding.kind == reports::Kind::kDeadlock) halt_reason_ = "the run was ended by a deadlock";
  }
  polled_ = Clock::now();
  if (Since(start_) >= kQuietStart && options_.companion == nullptr) ShowProgress();
  llvm::errs().flush();
}

void Watch::ShowProgress() {
  const reports::Progress& progress = collector_.progress();
  std::string line = llvm::formatv("racegate: {0} s", Since(start_) / seconds(1));
  if (options_.repetitions > 1) {
    line += llvm::formatv(", run {0} of {1}", repetition_, options_.repetitions);
  }
  line += llvm::formatv(", findings {0}, processes {1}, tests {2}  {3}", failing_.size(),
                        progress.processes, progress.tests,
                        supervisor_.status() ? "waiting for children" : progress.latest_test);
  status_line_.Show(line);
}

// A number in a record is trusted only while it is a descendant's.
Processes Watch::LivingChecked() {
  Processes living = supervisor_.Living();
  if (living.empty()) return living;
  const std::vector<int> unfinished = collector_.UnfinishedProcesses();
  const std::set<int> checked(unfinished.begin(), unfinished.end());
  std::erase_if(living, [&](const auto& process) { return !checked.contains(process.first); });
  return living;
}

void Watch::StopChecked() {
  const Clock::time_point start = Clock::now();
  Processes asked;
  for (Processes checked; !(checked = LivingChecked()).empty(); Tick()) {
    const bool late = Since(start) >= kTimeToStop;
    for (const auto& process : checked) {
      if (late) {
        kill(process.first, SIGKILL);
      } else if (asked.insert(process).second) {
        sigqueue(process.first, records::kStopSignal, {.sival_int = records::kStopValue});
        kill(process.first, SIGCONT);
      }
    }
    if (late) return;
  }
}

void Watch::EndEverything() {
  // The others go first, or a script would take the end of one test as its cue for the next step.
  const Processes checked = LivingChecked();
  for (const auto& [pid, name] : supervisor_.Living()) {
    if (!checked.contains(pid)) kill(pid, SIGKILL);
  }
  StopChecked();
  const Clock::time_point start = Clock::now();
  for (Processes living; !(living = supervisor_.Living()).empty() && Since(start) < kTimeToDie;) {
    for (const auto& [pid, name] : living) kill(pid, SIGKILL);
    Tick();
  }
}

}  // namespace racegate::command
