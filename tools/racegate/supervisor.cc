#include "tools/racegate/supervisor.h"

#include <fcntl.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "analyzer/records/format.h"
#include "analyzer/records/qemu_command.h"
#include "analyzer/records/schedule.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"
#include "tools/racegate/failure.h"

namespace racegate::command {
namespace {

constexpr int kEndingSignals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
constexpr int kOtherForwardedSignals[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGCONT};
constexpr int kSignalStatusBase = 128;

bool IsIgnored(int number) {
  struct sigaction action{};
  sigaction(number, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

// glibc gives this signal a handler along with the first thread, and its sigaction refuses the
// number. The command must still get the disposition that we got.
constexpr int kSetIdSignal = __SIGRTMIN + 1;
const std::array<uint64_t, 4> kInheritedSetIdAction = [] {
  std::array<uint64_t, 4> action{};  // The kernel's layout.
  syscall(SYS_rt_sigaction, kSetIdSignal, nullptr, action.data(), sizeof(uint64_t));
  return action;
}();

// Lets a blocked signal have its default effect, once.
void Suffer(int number) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  raise(number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

// In a new child.
void StepAside(const std::string& output) {
  setpgid(0, 0);
  const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  const int file =
      open(output.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (dup2(nothing, STDIN_FILENO) < 0 || dup2(file, STDOUT_FILENO) < 0 ||
      dup2(file, STDERR_FILENO) < 0)
    std::_Exit(kExitOwnError);
}

// As execvp, which however would hand another processor's program to the shell as a script.
void Execute(Words& command) {
  // QEMU's options may replace the runtime's variables. A process that has the runtime puts them
  // back as it starts QEMU, so one is put between.
  if (const auto path = llvm::sys::findProgramByName(command[0]);
      path && records::IsQemu(*path) && llvm::sys::fs::can_execute(*path) &&
      !llvm::StringRef(command[0]).contains('=')) {
    command.insert(command.begin(), "env");
  }
  const std::vector<char*> argv = ArgumentVector(command);
  llvm::file_magic kind;
  if (const auto path = llvm::sys::findProgramByName(command[0]);
      path && !llvm::identify_magic(*path, kind) && kind != llvm::file_magic::unknown) {
    execv(path->c_str(), argv.data());
  } else {
    execvp(argv[0], argv.data());
  }
}

}  // namespace

Supervisor::Supervisor(std::function<void()> before_suspending)
    : before_suspending_(std::move(before_suspending)), strangers_(Descendants()) {
  sigemptyset(&awaited_);
  for (const int number : kEndingSignals) sigaddset(&awaited_, number);
  for (const int number : kOtherForwardedSignals) sigaddset(&awaited_, number);
  sigaddset(&awaited_, SIGCHLD);
  sigaddset(&awaited_, records::kLossSignal);
  sigset_t blocked = awaited_;
  // Our own writes are to fail with an error instead.
  sigaddset(&blocked, SIGPIPE);
  sigaddset(&blocked, SIGXFSZ);
  sigprocmask(SIG_BLOCK, &blocked, &original_mask_);

  // Were SIGCHLD ignored, the command's status would be thrown away.
  struct sigaction keep_status{};
  keep_status.sa_handler = SIG_DFL;
  sigaction(SIGCHLD, &keep_status, &original_child_action_);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_NAME, "racegate");
}

llvm::Error Supervisor::Start(Words command, const Variables& variables) {
  if (llvm::Error error = Spawn(command, variables, "").moveInto(command_)) return error;
  status_.reset();
  return llvm::Error::success();
}

llvm::Expected<pid_t> Supervisor::StartAside(Words command, const Variables& variables,
                                             const std::string& output) {
  llvm::Expected<pid_t> child = Spawn(command, variables, output);
  if (child) asides_[*child] = std::nullopt;
  return child;
}

std::optional<int> Supervisor::TakeStatus(pid_t aside) {
  const std::optional<int> status = asides_.at(aside);
  if (status) asides_.erase(aside);
  return status;
}

llvm::Expected<pid_t> Supervisor::Spawn(Words& command, const Variables& variables,
                                        const std::string& output) {
  int error_pipe[2];
  if (pipe2(error_pipe, O_CLOEXEC) != 0) return SystemFailure("cannot create a pipe");
  const pid_t supervisor = getpid();
  const pid_t child = fork();
  if (child == 0 && !output.empty()) StepAside(output);
  if (child == 0) BecomeCommand(command, variables, supervisor, error_pipe[1]);
  int error = errno;
  close(error_pipe[1]);
  const bool failed = child < 0 || read(error_pipe[0], &error, sizeof error) > 0;
  close(error_pipe[0]);
  if (failed && error == ENOEXEC) {
    return Failure("cannot run " + command[0] +
                   ", which is not a program for this processor: for AArch64, put "
                   "'qemu-aarch64 -L /usr/aarch64-linux-gnu' before it");
  }
  if (failed) return SystemFailure("cannot run " + command[0], error);
  return child;
}

void Supervisor::BecomeCommand(Words& command, const Variables& variables, pid_t supervisor,
                               int error_pipe) const {
  // SIGKILL cannot be forwarded, but whoever kills us means the command.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != supervisor) std::_Exit(kExitOwnError);
  for (const auto& [name, value] : variables)
    value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  // Libraries seed their choices with addresses. Where this is forbidden, a replay says so if it
  // strays.
  if (variables.contains(records::kScheduleVariable))
    personality(personality(~0U) | ADDR_NO_RANDOMIZE);
  sigaction(SIGCHLD, &original_child_action_, nullptr);
  syscall(SYS_rt_sigaction, kSetIdSignal, kInheritedSetIdAction.data(), nullptr, sizeof(uint64_t));
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
  Execute(command);
  const int error = errno;
  std::ignore = write(error_pipe, &error, sizeof error);
  std::_Exit(kExitOwnError);
}

void Supervisor::Wait(std::chrono::milliseconds limit) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(limit);
  timespec remaining = {seconds.count(), std::chrono::nanoseconds(limit - seconds).count()};
  for (siginfo_t signal; sigtimedwait(&awaited_, &signal, &remaining) > 0; remaining = {}) {
    Handle(signal);
  }
}

void Supervisor::Handle(const siginfo_t& signal) {
  const int number = signal.si_signo;
  if (number == SIGCHLD) return Reap();
  if (number == records::kLossSignal) {
    if (signal.si_code == SI_QUEUE) record_errors_.insert(signal.si_value.sival_int);
    return;
  }
  // The terminal signals the whole process group, so the command has those already.
  const bool from_keyboard =
      signal.si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT || number == SIGTSTP);
  if (command_ != 0 && !(from_keyboard && getpgid(command_) == getpgrp())) kill(command_, number);
  if (IsIgnored(number)) return;
  interrupted_ |= llvm::is_contained(kEndingSignals, number);
  if (number == SIGTSTP) {
    before_suspending_();
    Suffer(SIGTSTP);
  }
}

void Supervisor::Reap() {
  int status = 0;
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
    strangers_.erase(child);
    const int as_shell =
        WIFSIGNALED(status) ? kSignalStatusBase + WTERMSIG(status) : WEXITSTATUS(status);
    if (asides_.contains(child)) asides_[child] = as_shell;
    if (child != command_) continue;
    command_ = 0;
    status_ = as_shell;
  }
}

Processes Supervisor::Living() {
  Reap();
  Processes living = Descendants(strangers_);
  // A daemon that forks and exits while /proc is being read can be missed, but not twice.
  if (living.empty()) living = Descendants(strangers_);
  Reap();
  return living;
}

}  // namespace racegate::command
