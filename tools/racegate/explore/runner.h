// Runs trials, several at a time, with their output and their records kept apart.

#ifndef RACEGATE_TOOLS_RACEGATE_EXPLORE_RUNNER_H_
#define RACEGATE_TOOLS_RACEGATE_EXPLORE_RUNNER_H_

#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "llvm/Support/Error.h"
#include "reports/readers/collector.h"
#include "tools/racegate/explore/trial.h"
#include "tools/racegate/supervisor.h"

namespace racegate::command {

class Runner {
 public:
  using Clock = std::chrono::steady_clock;

  struct Options {
    Words command;
    Variables variables;
    std::string folder;  // That of the first run's records. Each trial gets one inside it.
    uint32_t jobs = 1;
    std::chrono::milliseconds timeout{};
    std::chrono::milliseconds linger{};
  };

  Runner(Options options, Supervisor& supervisor);

  // Returns the outcomes in the trials' order. It starts none after `last_start`, or once a signal
  // has asked the run to end, and so may return fewer.
  llvm::Expected<std::vector<Outcome>> RunAll(
      std::span<const Trial> trials, Clock::time_point last_start = Clock::time_point::max());
  // With nothing else running.
  llvm::Expected<Outcome> Run(const Trial& trial);

  const Words& command() const { return options_.command; }
  bool interrupted() const { return supervisor_.interrupted(); }

 private:
  struct Job;

  llvm::Expected<Job> Start(const Trial& trial, size_t index);
  bool HasEnded(Job& job);
  void Finish(Job& job, Outcome& outcome);

  Options options_;
  Supervisor& supervisor_;
  std::shared_ptr<reports::Symbolizer> symbolizer_;
  uint64_t started_ = 0;
};

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_EXPLORE_RUNNER_H_
