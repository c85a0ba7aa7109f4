// Starts a command and stands between it and the outside, as invisibly as it can.
//
// The command keeps our streams, process group, signal mask and dispositions. Signals sent to us
// go on to it. Its orphans become our children, so that no process of the run gets away.

#ifndef RACEGATE_TOOLS_RACEGATE_SUPERVISOR_H_
#define RACEGATE_TOOLS_RACEGATE_SUPERVISOR_H_

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "llvm/Support/Error.h"
#include "tools/racegate/process_tree.h"
#include "tools/racegate/words.h"

namespace racegate::command {

// One with no value is removed.
using Variables = std::map<std::string, std::optional<std::string>>;

class Supervisor {
 public:
  // Takes over this process's signals for good: none may end it before the report is written.
  // `before_suspending` is called on Ctrl-Z.
  explicit Supervisor(std::function<void()> before_suspending);

  llvm::Error Start(Words command, const Variables& variables);

  // Starts another command beside any others, in a process group of its own. It reads nothing, and
  // writes to the file. Returns its id, which is also the group's.
  llvm::Expected<pid_t> StartAside(Words command, const Variables& variables,
                                   const std::string& output);
  // Once that command has ended, and only once.
  std::optional<int> TakeStatus(pid_t aside);

  // Returns after `limit`, or as soon as a child has ended or a signal has come.
  void Wait(std::chrono::milliseconds limit);

  // As a shell gives it, once the latest command has ended.
  std::optional<int> status() const { return status_; }
  // Whether a signal has asked the run to end.
  bool interrupted() const { return interrupted_; }
  // The error numbers with which processes failed to write their records.
  const std::set<int>& record_errors() const { return record_errors_; }

  // The processes of the run that are alive.
  Processes Living();

 private:
  // `output` is empty for the command that keeps our streams.
  llvm::Expected<pid_t> Spawn(Words& command, const Variables& variables,
                              const std::string& output);
  [[noreturn]] void BecomeCommand(Words& command, const Variables& variables, pid_t supervisor,
                                  int error_pipe) const;
  void Handle(const siginfo_t& signal);
  void Reap();

  std::function<void()> before_suspending_;
  sigset_t awaited_{};
  sigset_t original_mask_{};
  struct sigaction original_child_action_{};
  Processes strangers_;  // Ours before the run, as when a shell with jobs execs racegate.
  pid_t command_ = 0;    // 0 unless it is running.
  std::optional<int> status_;
  std::map<pid_t, std::optional<int>> asides_;
  bool interrupted_ = false;
  std::set<int> record_errors_;
};

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_SUPERVISOR_H_
