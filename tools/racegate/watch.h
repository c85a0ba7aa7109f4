// Watches one run: shows findings as they come, and decides when the run is over.

#ifndef RACEGATE_TOOLS_RACEGATE_WATCH_H_
#define RACEGATE_TOOLS_RACEGATE_WATCH_H_

#include <chrono>
#include <cstdint>
#include <set>
#include <string>

#include "llvm/Support/Error.h"
#include "reports/policy/gate.h"
#include "reports/readers/collector.h"
#include "reports/writers/text_writer.h"
#include "tools/racegate/companion.h"
#include "tools/racegate/supervisor.h"
#include "tools/racegate/terminal.h"
#include "tools/racegate/words.h"

namespace racegate::command {

struct WatchOptions {
  std::chrono::milliseconds timeout = std::chrono::milliseconds::max();  // For each repetition.
  std::chrono::milliseconds linger = std::chrono::seconds(10);
  uint32_t repetitions = 1;
  bool halt_on_finding = false;
  bool shows_findings = true;  // As they come.
  Companion* companion = nullptr;
};

class Watch {
 public:
  Watch(const WatchOptions& options, const reports::Policy& policy, reports::TextWriter& text,
        const std::string& record_folder);

  // Runs the command, and returns the report before the policy is applied. Call it once.
  llvm::Expected<reports::Report> Run(const Words& command, const Variables& variables);

  // For runs that follow this one.
  Supervisor& supervisor() { return supervisor_; }
  StatusLine& status_line() { return status_line_; }

 private:
  using Clock = std::chrono::steady_clock;

  // Each returns whether the run may go on.
  bool AwaitCommand(Clock::time_point start);
  bool AwaitOrphans();

  // Waits a moment, then shows what was found.
  void Tick();
  void ShowProgress();
  Processes LivingChecked();
  // Has the checked processes write what they have and exit.
  void StopChecked();
  void EndEverything();

  const WatchOptions& options_;
  const reports::Policy& policy_;
  reports::TextWriter& text_;
  const std::string record_folder_;
  reports::Collector collector_;
  StatusLine status_line_;
  Supervisor supervisor_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point polled_ = start_;
  uint32_t repetition_ = 0;
  std::set<std::string> failing_;  // Fingerprints.
  std::string halt_reason_;        // Empty unless a finding is to end the run.
  Processes left_running_;
  std::set<std::string> losses_;
  std::set<std::string> notes_;
};

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_WATCH_H_
