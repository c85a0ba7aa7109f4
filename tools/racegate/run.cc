// racegate run.

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <memory>
#include <string>

#include "analyzer/records/format.h"
#include "llvm/Support/Threading.h"
#include "llvm/Support/raw_ostream.h"
#include "reports/policy/gate.h"
#include "reports/writers/text_writer.h"
#include "tools/racegate/companion.h"
#include "tools/racegate/explore/evidence.h"
#include "tools/racegate/explore/explorer.h"
#include "tools/racegate/failure.h"
#include "tools/racegate/folders.h"
#include "tools/racegate/hiding_server.h"
#include "tools/racegate/options.h"
#include "tools/racegate/patch_server.h"
#include "tools/racegate/policy_options.h"
#include "tools/racegate/subcommands.h"
#include "tools/racegate/terminal.h"
#include "tools/racegate/watch.h"

namespace racegate::command {
namespace {

constexpr char kAbout[] =
    R"(Runs COMMAND and all its children under the analyzer, and reports on standard error.
COMMAND may be a test binary, a script, ctest, or qemu-aarch64 with a binary.

Exit status, first match wins:
  125    racegate's own error, or a wrong call
  66     a finding that is neither suppressed nor in the baseline
  other  COMMAND failed with that status (128 + n for a signal)
  67     no verdict: nothing was checked, or something was lost
  0      checked, and clean)";

struct RunOptions {
  std::string out;
  Words checked;
  PolicyOptions policy;
  WatchOptions watch;
  ExploreOptions explore;
  std::optional<uint64_t> seed;
  uint32_t jobs = 0;  // 0 for as many as there are processors.
  std::optional<Trial> replay;
  bool all_schedules = false;
  bool every_statement = false;
  std::chrono::milliseconds annotated_deadlock{0};  // 0 leaves it to the runtime.

  bool Explores() const {
    return explore.schedules != 0 || explore.time != std::chrono::milliseconds::max();
  }
};

Option::Setter SetSeed(std::optional<uint64_t>& target) {
  return [&target](const std::string& value) -> llvm::Error {
    if (llvm::StringRef(value).getAsInteger(10, target.emplace()))
      return Failure("needs a whole number, not '" + value + "'");
    return llvm::Error::success();
  };
}

Option::Setter SetToken(std::optional<Trial>& target) {
  return [&target](const std::string& value) -> llvm::Error {
    target = ParseTrial(llvm::StringRef(value).trim().lower());
    if (!target) return Failure("needs the token of a finding's rerun line, not '" + value + "'");
    return llvm::Error::success();
  };
}

Syntax RunSyntax(RunOptions& options) {
  Syntax syntax = {
      .name = "run",
      .operands = " -- COMMAND [ARGUMENTS...]",
      .about = kAbout,
      .operands_end_options = true,
      .options = {
          {"out", "DIR", "keep the results in DIR, in place of an earlier run's",
           SetText(options.out)},
          {"explore", "N", "run COMMAND under up to N schedules of racegate's choosing",
           SetCount(options.explore.schedules)},
          {"explore-time", "SECONDS", "the same, but start no schedule after this long",
           SetSeconds(options.explore.time)},
          {"seed", "S", "choose other schedules than with the seed 0", SetSeed(options.seed)},
          {"jobs", "N", "run N schedules at a time, not one for each processor",
           SetCount(options.jobs)},
          {"replay", "TOKEN", "run the one schedule that a finding's rerun line names",
           SetToken(options.replay)},
          {"check", "LIB", "also check this system library's AArch64 code; may repeat",
           AddText(options.checked)},
          {"all-schedules", nullptr,
           "fail on overlaps of windows that would be notes, and compare all",
           SetTrue(options.all_schedules)},
          {"every-statement", nullptr, "name every statement that races, as for a baseline; slower",
           SetTrue(options.every_statement)},
          {"halt-on-finding", nullptr, "end the run at the first finding",
           SetTrue(options.watch.halt_on_finding)},
          {"repeat", "N", "run COMMAND N times", SetCount(options.watch.repetitions)},
          {"timeout", "SECONDS", "end a run that takes longer, and show every thread's state",
           SetSeconds(options.watch.timeout)},
          {"linger", "SECONDS", "wait this long for children that outlive COMMAND (10)",
           SetSeconds(options.watch.linger)},
          {"annotated-deadlock", "SECONDS", "a cycle of ITT waits is a deadlock after this long",
           SetSeconds(options.annotated_deadlock)},
      }};
  options.policy.AddTo(syntax);
  return syntax;
}

std::string Prepended(const char* variable, const std::string& first) {
  const char* rest = std::getenv(variable);
  return rest == nullptr || *rest == '\0' ? first : first + ":" + rest;
}

// The runtime is preloaded by its bare name. The loader passes over the other processor's copy, so
// the same variables suit the host's programs and QEMU's guests, whatever stands between.
llvm::Expected<Variables> RuntimeVariables(const Installation& installation,
                                           const RunOptions& options, const std::string& records) {
  if (llvm::Error error = RequirePart(installation.Runtime(kHostProcessor))) return error;
  if (installation.prefix().find_first_of(":;") != std::string::npos) {
    return Failure("the loader cannot search a path with ':' or ';' in it: move racegate from " +
                   installation.prefix());
  }
  std::string folders;
  for (const Processor processor : kProcessors) {
    folders += (folders.empty() ? "" : ":") + installation.RuntimeFolder(processor);
  }
  Variables variables = {
      {"LD_PRELOAD", Prepended("LD_PRELOAD", kRuntimeName)},
      {"LD_LIBRARY_PATH", Prepended("LD_LIBRARY_PATH", folders)},
      {"INTEL_LIBITTNOTIFY64", kRuntimeName},
      {records::kFolderVariable, records},
      {records::kSupervisorVariable, std::to_string(getpid())},
  };
  if (options.all_schedules) variables[records::kAllSchedulesVariable] = "1";
  if (const auto limit = options.annotated_deadlock.count(); limit != 0) {
    variables[records::kAnnotatedDeadlockVariable] = std::to_string(limit);
  }
  return variables;
}

llvm::Expected<reports::Report> RunCommand(const RunOptions& options, const Words& command,
                                           const Variables& variables,
                                           const reports::Policy& policy, reports::TextWriter& text,
                                           const std::string& folder) {
  Watch watch(options.watch, policy, text, folder);
  if (!options.Explores() && !options.replay) return watch.Run(command, variables);
  const Runner::Clock::time_point start = Runner::Clock::now();
  llvm::Expected<reports::Report> first =
      watch.Run(command, VariablesFor(options.replay.value_or(FirstTrial()), variables));
  if (first && options.replay) ConcludeReplay(*options.replay, command, *first);
  if (!first || options.replay) return first;

  // Many threads, and a busy machine, make a schedule slower than the first.
  constexpr int kTimesAsLong = 100;
  const auto first_time =
      std::chrono::ceil<std::chrono::milliseconds>(Runner::Clock::now() - start);
  const bool has_timeout = options.watch.timeout != std::chrono::milliseconds::max();
  Runner runner(
      {command, variables, folder,
       options.jobs != 0 ? options.jobs : llvm::hardware_concurrency().compute_thread_count(),
       has_timeout ? options.watch.timeout : std::chrono::minutes(1) + kTimesAsLong * first_time,
       options.watch.linger},
      watch.supervisor());
  return Explorer(options.explore, policy, runner, text, watch.status_line())
      .Run(std::move(*first), start);
}

llvm::Error CompleteOptions(RunOptions& options) {
  if (options.Explores() && options.replay)
    return Failure("--replay runs one schedule, so it cannot go with --explore");
  if (options.Explores() && options.watch.repetitions > 1)
    return Failure("--repeat cannot go with --explore, which repeats the command itself");
  if (!options.Explores() && (options.seed || options.jobs != 0))
    return Failure("--seed and --jobs need --explore or --explore-time");
  options.explore.seed = options.seed.value_or(0);
  options.explore.halt_on_finding = options.watch.halt_on_finding;
  // A finding is shown once its schedule is known.
  options.watch.shows_findings = !options.Explores() && !options.replay;
  return llvm::Error::success();
}

// `results` may be null.
llvm::Expected<int> Check(const Installation& installation, const RunOptions& options,
                          const Words& command, const ResultFolder* results) {
  llvm::Expected<reports::Policy> policy = options.policy.Load();
  if (!policy) return policy.takeError();
  policy->all_schedules = options.all_schedules;
  auto records = TemporaryFolder::Create(records::kFolderPrefix);
  if (!records) return records.takeError();
  const std::string& folder = (*records)->path();
  llvm::Expected<Variables> variables = RuntimeVariables(installation, options, folder);
  if (!variables) return variables.takeError();
  HidingServer hiding(*policy);
  if (llvm::Error error = hiding.Start(folder, options.every_statement)) return error;
  PatchServer patches(options.checked, policy->trusted);
  if (llvm::Error error = patches.Start(folder)) return error;

  // Buffered, so that the program's output does not land in the middle of a line of ours.
  llvm::errs().SetBufferSize(size_t{64} << 10);
  reports::TextWriter text(llvm::errs(), {.color = WantsColor(STDERR_FILENO)});
  auto report = RunCommand(options, command, *variables, *policy, text, folder);
  if (!report) return report.takeError();
  report->runs.front().every_statement = options.every_statement;
  patches.Finish(*report);
  if ((*records)->WasCleared()) {
    reports::AddLoss(*report, "racegate's temporary folder was cleared, and records may be lost");
  }
  reports::ApplyPolicy(*policy, *report);

  // Saved first: a summary must not say that the run passed if it then fails.
  llvm::Error unsaved = results != nullptr ? results->Save(*report) : llvm::Error::success();
  if (unsaved) reports::AddLoss(*report, "the results could not be saved");
  text.WriteReport(*report);
  if (unsaved) return unsaved;
  return reports::ExitStatus(*report);
}

}  // namespace

llvm::Expected<int> Run(const Installation& installation, const Words& arguments) {
  return RunWith(nullptr, installation, arguments);
}

llvm::Expected<int> RunWith(Companion* companion, const Installation& installation,
                            const Words& arguments) {
  RunOptions options;
  options.watch.companion = companion;
  Syntax syntax = RunSyntax(options);
  if (companion != nullptr) companion->Amend(syntax);
  auto parsed = ParseOptions(syntax, arguments);
  if (!parsed) return parsed.takeError();
  const std::optional<Words>& command = *parsed;
  if (!command) return 0;
  if (command->empty() || command->front().empty()) {
    return Failure("nothing to run; use racegate " + std::string(syntax.name) +
                   " [OPTIONS] -- COMMAND");
  }

  if (llvm::Error error = CompleteOptions(options)) return error;
  // First of all, so that no failure leaves an earlier run's results to stand for this one.
  std::unique_ptr<ResultFolder> results;
  if (!options.out.empty()) {
    if (llvm::Error error = ResultFolder::Claim(options.out).moveInto(results)) return error;
  }
  return Check(installation, options, *command, results.get());
}

}  // namespace racegate::command
