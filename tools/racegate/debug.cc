// racegate debug: a run in which each process asks, at each finding, whether to stop for gdb.
//
// gdb attaches to the process that stops, so the command may be a script or a test runner. QEMU
// takes a debugger only as it starts, so there gdb follows the program from the beginning.

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "analyzer/records/debugging.h"
#include "analyzer/records/format.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "reports/findings/causes.h"
#include "reports/findings/fingerprint.h"
#include "reports/readers/thread_news.h"
#include "reports/sources/symbolizer.h"
#include "reports/text/escape.h"
#include "tools/racegate/companion.h"
#include "tools/racegate/failure.h"
#include "tools/racegate/gdb.h"
#include "tools/racegate/subcommands.h"

namespace racegate::command {
namespace {

using records::Debugging;

constexpr char kAbout[] =
    R"(As racegate run, but stops the first thread that has a finding or crashes, just before its
access, and hands it over to gdb, which reads its commands from standard input.
To debug AArch64 code, COMMAND itself must have qemu-aarch64 among its words.)";

constexpr llvm::StringRef kExploring[] = {"explore", "explore-time", "seed", "jobs"};
constexpr char kQemuSocket[] = "qemu";

void Say(const std::string& text) {
  llvm::errs() << "racegate: " << reports::Printable(text) << "\n";
  llvm::errs().flush();
}

// A death test crashes on purpose, in a child of the test program.
bool IsChildOfCheckedProcess(const reports::ThreadNews& process, const std::string& folder) {
  const std::string prefix = std::to_string(process.parent()) + "-";
  std::error_code error;
  for (llvm::sys::fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (llvm::sys::path::filename(entry->path()).starts_with(prefix)) return true;
  }
  return false;
}

class Debugger final : public Companion {
 public:
  Debugger() = default;
  Debugger(const Debugger&) = delete;
  Debugger& operator=(const Debugger&) = delete;
  ~Debugger() override { CloseAll(); }

  void Amend(Syntax& syntax) override {
    syntax.name = "debug";
    syntax.about = kAbout;
    // A finding's rerun line has the one schedule to debug, for --replay.
    std::erase_if(syntax.options,
                  [](const Option& option) { return llvm::is_contained(kExploring, option.name); });
    syntax.options.insert(
        syntax.options.begin(),
        {{"finding", "FINGERPRINT", "stop only at this finding, even if it is hidden",
          SetText(fingerprint_)},
         {"gdb", "PROGRAM", "the debugger (gdb; gdb-multiarch under QEMU)", SetText(gdb_)}});
  }

  llvm::Error Prepare(const std::string& record_folder, Words& command) override {
    if (fingerprint_.size() > reports::kFingerprintDigits ||
        !llvm::all_of(fingerprint_, llvm::isHexDigit)) {
      return Failure("--finding needs a fingerprint or its first digits, not '" + fingerprint_ +
                     "'");
    }
    fingerprint_ = llvm::StringRef(fingerprint_).lower();
    CloseAll();
    folder_ = record_folder;
    if (stopped_ != nullptr) return llvm::Error::success();
    processes_.clear();
    // The folder's own path may be too long for a socket's address.
    directory_ = open(folder_.c_str(), O_PATH | O_CLOEXEC);
    qemu_ = WaitForGdbInQemu(command, InFolder(kQemuSocket));
    if (gdb_.empty()) gdb_ = qemu_ ? "gdb-multiarch" : "gdb";
    if (const auto found = llvm::sys::findProgramByName(gdb_);
        !found || !llvm::sys::fs::can_execute(*found)) {
      return Failure("cannot find " + gdb_ + ": install it, or name a debugger with --gdb");
    }
    return Listen();
  }

  bool Attend(const reports::Policy& policy, reports::TextWriter& text) override {
    if (qemu_ && llvm::sys::fs::exists(qemu_->socket)) {
      if (!Start(Connecting(*qemu_))) return false;
    }
    while (AnswerOne(policy, text)) {
    }
    if (session_ == 0) return !failed_;

    int status = 0;
    while (waitpid(session_, &status, listener_ >= 0 ? WNOHANG : 0) == 0) {
      pollfd question{listener_, POLLIN, 0};
      if (poll(&question, 1, /*timeout=*/50) > 0) AnswerOne(policy, text);
    }
    session_ = 0;
    if (qemu_) unlink(qemu_->socket.c_str());
    if (stopped_ == nullptr) return status == 0;
    CloseAll();
    stopped_->Read();
    // QEMU would wait for gdb again in each further repetition.
    return stopped_->ended() && !qemu_;
  }

  bool never_stopped() const { return !folder_.empty() && stopped_ == nullptr; }
  const std::string& fingerprint() const { return fingerprint_; }

 private:
  std::string InFolder(const char* name) const {
    return llvm::formatv("/proc/{0}/fd/{1}/{2}", getpid(), directory_, name);
  }

  llvm::Error Listen() {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    std::snprintf(address.sun_path, sizeof address.sun_path, "%s",
                  InFolder(records::kDebuggingSocket).c_str());
    listener_ = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    // A question wakes the Supervisor, with a signal that means nothing unless it is queued.
    if (bind(listener_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        listen(listener_, SOMAXCONN) != 0 || fcntl(listener_, F_SETOWN, getpid()) != 0 ||
        fcntl(listener_, F_SETSIG, records::kLossSignal) != 0 ||
        fcntl(listener_, F_SETFL, O_ASYNC | O_NONBLOCK) != 0) {
      return SystemFailure("cannot create a socket in " + folder_);
    }
    return llvm::Error::success();
  }

  bool Start(const GdbStart& start) {
    llvm::errs().flush();
    if (llvm::Error error = StartGdb(gdb_, start, folder_).moveInto(session_)) {
      Say(llvm::toString(std::move(error)));
      failed_ = true;
    }
    return !failed_;
  }

  // Shows the thread's findings, and returns whether it is to stop.
  bool WantsToStop(reports::ThreadNews& process, uint32_t thread, const reports::Policy& policy,
                   reports::TextWriter& text) {
    process.Read();
    bool wanted = false;
    for (reports::Finding& finding : process.TakeFindings(thread)) {
      const bool fails = reports::SetStatus(policy, finding);
      if (fingerprint_.empty() ? !fails : !reports::MayGetFingerprint(finding, fingerprint_))
        continue;
      text.WriteFinding(finding);
      wanted = true;
    }
    if (const int signal = process.CrashOf(thread);
        signal != 0 && fingerprint_.empty() && !IsChildOfCheckedProcess(process, folder_)) {
      Say(std::string("the program is dying of a signal: ") + strsignal(signal));
      wanted = true;
    }
    return wanted;
  }

  // Returns false if nobody was asking.
  bool AnswerOne(const reports::Policy& policy, reports::TextWriter& text) {
    const int peer = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    if (peer < 0) return false;
    const Debugging answer = Decide(peer, policy, text);
    send(peer, &answer, sizeof answer, MSG_NOSIGNAL);
    if (answer == Debugging::kGoOn) {
      close(peer);
    } else {
      stopped_peer_ = peer;
      close(std::exchange(listener_, -1));
    }
    return true;
  }

  Debugging Decide(int peer, const reports::Policy& policy, reports::TextWriter& text) {
    // A process that was stopped before it could ask must not hold up the others.
    constexpr timeval kPatience{.tv_sec = 2, .tv_usec = 0};
    setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience);
    struct {
      records::DebuggingQuestion question;
      char file[NAME_MAX + 1];
    } message{};
    ucred asker{};
    socklen_t size = sizeof asker;
    if (recv(peer, &message, sizeof message.question + NAME_MAX, 0) <= 0 ||
        getsockopt(peer, SOL_SOCKET, SO_PEERCRED, &asker, &size) != 0) {
      return Debugging::kGoOn;
    }
    const std::string path = folder_ + "/" + llvm::sys::path::filename(message.file).str();
    reports::ThreadNews& process = processes_.try_emplace(path, path, *symbolizer_).first->second;
    if (!WantsToStop(process, message.question.thread, policy, text)) return Debugging::kGoOn;

    const std::string processor = message.question.is_aarch64 != 0 ? "aarch64" : "x86_64";
    if (session_ == 0 && !reports::EmulatorRoot(processor).empty()) {
      Say("gdb cannot attach to a program under QEMU: give racegate debug the command of the "
          "rerun line, with qemu-" +
          processor + " in it");
      return Debugging::kGoOn;
    }
    llvm::errs().flush();
    const bool is_attached = session_ != 0;
    if (!is_attached && !Start(Attaching(asker.pid))) return Debugging::kGoOn;
    stopped_ = &process;
    return is_attached ? Debugging::kStop : Debugging::kAwaitDebugger;
  }

  void CloseAll() {
    for (int* descriptor : {&listener_, &stopped_peer_, &directory_}) {
      if (*descriptor >= 0) close(std::exchange(*descriptor, -1));
    }
  }

  std::string fingerprint_;
  std::string gdb_;
  std::string folder_;
  std::optional<Emulation> qemu_;
  bool failed_ = false;
  int directory_ = -1;
  int listener_ = -1;      // Closed after the one stop.
  int stopped_peer_ = -1;  // That process waits for gdb while this is open.
  pid_t session_ = 0;      // gdb, while it runs.
  const std::unique_ptr<reports::Symbolizer> symbolizer_ = reports::MakeSymbolizer();
  std::map<std::string, reports::ThreadNews> processes_;
  reports::ThreadNews* stopped_ = nullptr;
};

}  // namespace

llvm::Expected<int> Debug(const Installation& installation, const Words& arguments) {
  Debugger debugger;
  llvm::Expected<int> status = RunWith(&debugger, installation, arguments);
  if (status && debugger.never_stopped() && !debugger.fingerprint().empty())
    Say("the finding " + debugger.fingerprint() + " did not occur, so nothing was stopped");
  return status;
}

}  // namespace racegate::command
