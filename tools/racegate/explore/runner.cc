#include "tools/racegate/explore/runner.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <utility>

#include "analyzer/records/format.h"
#include "analyzer/records/hiding.h"
#include "analyzer/records/patching.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "reports/findings/causes.h"
#include "reports/sources/symbolizer.h"
#include "tools/racegate/failure.h"

namespace racegate::command {

namespace {

namespace fs = llvm::sys::fs;

constexpr std::chrono::milliseconds kTick(20);
constexpr std::chrono::seconds kTimeToStop(10);
constexpr uint64_t kMostOutputBytes = uint64_t{4} << 20;

std::string EndOfFile(const std::string& path) {
  uint64_t size = 0;
  if (fs::file_size(path, size)) return "";
  const uint64_t kept = std::min(size, kMostOutputBytes);
  const auto buffer =
      llvm::MemoryBuffer::getFileSlice(path, kept, size - kept, /*IsVolatile=*/true);
  return buffer ? (*buffer)->getBuffer().str() : "";
}

}  // namespace

struct Runner::Job {
  size_t index;
  std::string folder;
  pid_t group;
  std::unique_ptr<reports::Collector> collector;
  Clock::time_point deadline;
  std::optional<int> status = std::nullopt;
  bool was_stopped = false;
};

Runner::Runner(Options options, Supervisor& supervisor)
    : options_(std::move(options)),
      supervisor_(supervisor),
      symbolizer_(reports::MakeSymbolizer()) {
  // The first run has written these for the user, and a later one must not write over them.
  std::erase_if(options_.command,
                [](const std::string& word) { return word.starts_with("--gtest_output="); });
  for (const char* name : {"GTEST_OUTPUT", "XML_OUTPUT_FILE", "TEST_PREMATURE_EXIT_FILE"})
    options_.variables[name] = std::nullopt;
}

llvm::Expected<Runner::Job> Runner::Start(const Trial& trial, size_t index) {
  // All have the same length, so that the environment and the stack under it do too.
  const std::string folder = options_.folder + "/" + std::string(records::kFolderPrefix) +
                             llvm::utohexstr(++started_, /*LowerCase=*/true, 16);
  const llvm::ErrorOr<fs::perms> found = fs::getPermissions(options_.folder);
  const fs::perms permissions = found ? *found : fs::owner_all;
  std::error_code error = fs::create_directory(folder);
  if (!error) error = fs::setPermissions(folder, permissions);
  for (const char* name :
       {records::kHidingSocket, records::kPatchSocket, records::kPatchesSystemFile}) {
    if (!error) error = fs::create_link(options_.folder + "/" + name, folder + "/" + name);
  }
  if (error) return SystemFailure("cannot create a folder in " + options_.folder, error.value());
  Variables variables = VariablesFor(trial, options_.variables);
  variables[records::kFolderVariable] = folder;
  llvm::Expected<pid_t> group =
      supervisor_.StartAside(CommandFor(trial, options_.command), variables, folder + "/output");
  if (!group) return group.takeError();
  return Job{index, folder, *group, std::make_unique<reports::Collector>(folder, symbolizer_),
             Clock::now() + options_.timeout};
}

bool Runner::HasEnded(Job& job) {
  if (!job.status && (job.status = supervisor_.TakeStatus(job.group)) && !job.was_stopped)
    job.deadline = Clock::now() + options_.linger;
  const bool is_late = Clock::now() >= job.deadline || (interrupted() && !job.was_stopped);
  if (job.status && kill(-job.group, 0) != 0) return true;
  if (!job.status && !is_late) return false;
  job.collector->Poll();
  const std::vector<int> unfinished = job.collector->UnfinishedProcesses();
  if (is_late && !unfinished.empty() && !std::exchange(job.was_stopped, true)) {
    for (const pid_t process : unfinished) {
      if (getpgid(process) == job.group)
        sigqueue(process, records::kStopSignal, {.sival_int = records::kStopValue});
    }
    job.deadline = Clock::now() + kTimeToStop;
  } else if (is_late || unfinished.empty()) {
    job.was_stopped |= !job.status;
    kill(-job.group, SIGKILL);
    return job.status.has_value();
  }
  return false;
}

void Runner::Finish(Job& job, Outcome& outcome) {
  outcome.status = job.status.value_or(0);
  outcome.was_stopped = job.was_stopped;
  outcome.report = job.collector->Finish();
  // Which pairs share a finding depends on the schedule. The explorer groups them at its end.
  reports::SplitIntoPairs(outcome.report.findings);
  if (outcome.status != 0) outcome.output = EndOfFile(job.folder + "/output");
  outcome.SortSubjects();
  std::ignore = fs::remove_directories(job.folder);
}

llvm::Expected<std::vector<Outcome>> Runner::RunAll(std::span<const Trial> trials,
                                                    Clock::time_point last_start) {
  std::vector<Outcome> outcomes;
  std::list<Job> running;
  std::list<Job> ended;
  do {
    // Before the records of those that have ended are read, so that no processor idles meanwhile.
    while (running.size() < options_.jobs && outcomes.size() < trials.size() &&
           Clock::now() < last_start && !interrupted()) {
      llvm::Expected<Job> job = Start(trials[outcomes.size()], outcomes.size());
      if (!job) {
        for (const Job& other : running) kill(-other.group, SIGKILL);
        return job.takeError();
      }
      running.push_back(std::move(*job));
      outcomes.emplace_back().trial = trials[running.back().index];
    }
    for (; !ended.empty(); ended.pop_front()) Finish(ended.front(), outcomes[ended.front().index]);
    if (!running.empty()) supervisor_.Wait(kTick);
    for (auto next = running.begin(); next != running.end();) {
      if (const auto job = next++; HasEnded(*job)) ended.splice(ended.end(), running, job);
    }
  } while (!running.empty() || !ended.empty());
  return outcomes;
}

llvm::Expected<Outcome> Runner::Run(const Trial& trial) {
  llvm::Expected<std::vector<Outcome>> outcomes = RunAll({&trial, 1});
  if (!outcomes) return outcomes.takeError();
  if (!outcomes->empty()) return std::move(outcomes->front());
  Outcome none;
  none.was_stopped = true;
  return none;
}

}  // namespace racegate::command
