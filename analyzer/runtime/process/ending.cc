#include "analyzer/runtime/process/ending.h"

#include <fcntl.h>
#include <link.h>
#include <sys/wait.h>

#include <csignal>
#include <span>

#include "analyzer/base/containers.h"
#include "analyzer/base/debug.h"
#include "analyzer/base/system_call.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/accesses/ignore_regions.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/memory/shared_memory.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/process/tests.h"
#include "analyzer/runtime/process/thread_life.h"
#include "analyzer/runtime/records/describe.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/records/supervisor.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/registry.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

using base::SystemCall;
using records::Ending;
using records::Tag;

// The loader's lock must not be taken inside a Scope.
void WriteLoadedModules() {
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, size_t, void*) {
        const Scope thread;
        for (const Elf64_Phdr& segment : std::span(loaded->dlpi_phdr, loaded->dlpi_phnum)) {
          if (!thread || segment.p_type != PT_LOAD) continue;
          if (const Module* module = FindModule(loaded->dlpi_addr + segment.p_vaddr))
            WriteModule(*module);
          break;
        }
        return 0;
      },
      nullptr);
}

void WriteEnd(const base::Vector<OsThread*>& os_threads, Ending ending, int status) {
  Totals totals = TotalsOfEndedThreads();
  for (OsThread* os_thread : os_threads) {
    Thread& thread = *os_thread->thread;
    totals += thread.totals;
    if (ending != Ending::kStopped || os_thread->is_own) continue;
    if (thread.stopped_at == 0) thread.stopped_at = CallersOf(*os_thread);
    Record state(records::Type::kThreadState);
    state.Nested(Tag::kState, DescribeState(thread));
    state.Write();
  }
  Record record(records::Type::kEnd);
  record.Number(Tag::kEnding, ending);
  record.Number(Tag::kCount, ending == Ending::kSignal ? status : 0);
  record.Number(Tag::kThreads, ThreadsSoFar());
  record.Number(Tag::kAccesses, totals.accesses);
  record.Number(Tag::kSyncs, totals.syncs);
  record.Number(Tag::kNotifications, totals.notifications);
  record.Write();
}

// Runs `racegate report` on this process's own folder, and returns its status.
int ReportStandalone() {
  const base::String command = CommandPath();
  const base::String folder(StandaloneFolder());
  const char* const arguments[] = {command.c_str(), "report", folder.c_str(), nullptr};

  // The program's own handling of SIGCHLD must not take the status. This is the kernel's layout.
  using KernelAction = uint64_t[4];
  constexpr KernelAction kDefault = {};
  KernelAction previous = {};
  SystemCall(SYS_rt_sigaction, SIGCHLD, &kDefault, &previous, sizeof(uint64_t));
  const long child = SystemCall(SYS_clone, long{SIGCHLD}, 0L, 0L, 0L, 0L);
  if (child == 0) {
    SystemCall(SYS_dup3, STDERR_FILENO, STDOUT_FILENO, 0);
    SystemCall(SYS_execve, arguments[0], arguments, environ);
    SystemCall(SYS_exit_group, 127);
  }
  int status = -1;
  while (child > 0 && SystemCall(SYS_wait4, child, &status, 0, nullptr) == -EINTR) {
  }
  SystemCall(SYS_rt_sigaction, SIGCHLD, &previous, nullptr, sizeof(uint64_t));

  const int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  if (code == 0 || code == kFindingsStatus || code == kNoVerdictStatus) {
    RemoveStandaloneFolder();
    return code;
  }
  const base::String message = "racegate: no verdict: " + command +
                               " did not run. To see the findings: racegate report " + folder +
                               "\n";
  SystemCall(SYS_write, STDERR_FILENO, message.data(), message.size());
  return kNoVerdictStatus;
}

}  // namespace

void Finish(Ending ending, int status) {
  if (!IsActive() || !AnythingChecked() || !OwnsRecordFile()) return;
  // After pthread_exit in main, the last thread to end is the one that calls exit.
  if (this_os_thread.GetState() == OsThread::State::kEnded) AdoptOwnThread();
  // A muted thread may end the process too, such as one whose state a child of clone shares.
  if (this_os_thread.GetState() == OsThread::State::kMuted && this_os_thread.thread != nullptr)
    this_os_thread.state = OsThread::State::kOutside;
  WriteLoadedModules();
  int verdict = 0;
  if (const Scope thread; thread) {
    const base::Vector<OsThread*> os_threads = StopWorld();
    CheckAllPending(os_threads);

    CheckSharedMemory(os_threads);
    if (ending == Ending::kExit) CheckRegionsAtExit(os_threads);
    events::ProcessEnding(os_threads);
    if (HasLostMembarrier()) {
      Remark(records::Type::kLoss, 0,
             "the membarrier system call stopped working while threads ran, so racegate cannot be "
             "sure "
             "of its own state: allow it in the sandbox, or enter that before the first thread "
             "starts");
    }
    WriteEnd(os_threads, ending, status);
    if constexpr (base::kDebug) base::PathCounter::PrintAll();
    if (!StandaloneFolder().empty()) {
      if (HasAnythingToSay()) {
        verdict = ReportStandalone();
      } else {
        RemoveStandaloneFolder();
      }
    }
    ResumeWorld();
  }
  const bool would_pass = ending == Ending::kExit && (status & 0xff) == 0;
  if (verdict == kFindingsStatus || (verdict == kNoVerdictStatus && would_pass)) {
    SystemCall(SYS_exit_group, verdict);
  }
}

void Resume() {
  if (!IsActive() || !OwnsRecordFile()) return;
  const Scope thread;
  if (!thread) return;
  if (StandaloneFolder().empty()) return Record(records::Type::kResumed).Write();
  StopWorld();
  StartReportingAfresh();
  ResumeWorld();
}

void EndProcessEarly(Ending ending) {
  Finish(ending, 0);
  SystemCall(SYS_exit_group, ending == Ending::kDeadlock ? kFindingsStatus : kNoVerdictStatus);
  __builtin_unreachable();
}

void StartReportingAfresh() {
  events::RecordsRestarting();
  ForgetRemarks();
  StartNewRecordFile();
  RestateTest();
}

}  // namespace racegate::runtime
