// racegate run.

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <memory>
#include <string>

#include "analyzer/records/format.h"
#include "llvm/Support/raw_ostream.h"
#include "reports/policy/gate.h"
#include "reports/writers/text_writer.h"
#include "tools/racegate/failure.h"
#include "tools/racegate/folders.h"
#include "tools/racegate/hiding_server.h"
#include "tools/racegate/options.h"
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
  PolicyOptions policy;
  WatchOptions watch;
  bool all_schedules = false;
  bool every_statement = false;
  std::chrono::milliseconds annotated_deadlock{0};  // 0 leaves it to the runtime.
};

Syntax RunSyntax(RunOptions& options) {
  Syntax syntax = {
      .name = "run",
      .operands = " -- COMMAND [ARGUMENTS...]",
      .about = kAbout,
      .operands_end_options = true,
      .options = {
          {"out", "DIR", "keep the results in DIR, in place of an earlier run's",
           SetText(options.out)},
          {"all-schedules", nullptr,
           "treat chunks of oneTBB, OpenMP and Compute Library as windows",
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

  // Buffered, so that the program's output does not land in the middle of a line of ours.
  llvm::errs().SetBufferSize(size_t{64} << 10);
  reports::TextWriter text(llvm::errs(), {.color = WantsColor(STDERR_FILENO)});
  auto report = Watch(options.watch, *policy, text, folder).Run(command, *variables);
  if (!report) return report.takeError();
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
  RunOptions options;
  auto parsed = ParseOptions(RunSyntax(options), arguments);
  if (!parsed) return parsed.takeError();
  const std::optional<Words>& command = *parsed;
  if (!command) return 0;
  if (command->empty() || command->front().empty()) {
    return Failure("nothing to run; use racegate run [OPTIONS] -- COMMAND");
  }

  // First of all, so that no failure leaves an earlier run's results to stand for this one.
  std::unique_ptr<ResultFolder> results;
  if (!options.out.empty()) {
    if (llvm::Error error = ResultFolder::Claim(options.out).moveInto(results)) return error;
  }
  return Check(installation, options, *command, results.get());
}

}  // namespace racegate::command
