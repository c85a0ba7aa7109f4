// Waking the runtime, and carrying it through fork and exit.

#include "analyzer/runtime/process/process.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/fatal.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/records/format.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/accesses/ignore_regions.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/memory/heap.h"
#include "analyzer/runtime/memory/heap_hooks.h"
#include "analyzer/runtime/memory/own_allocator.h"
#include "analyzer/runtime/memory/shared_memory.h"
#include "analyzer/runtime/modules/glibc.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/process/ending.h"
#include "analyzer/runtime/process/libraries.h"
#include "analyzer/runtime/process/outside.h"
#include "analyzer/runtime/process/signals.h"
#include "analyzer/runtime/process/tests.h"
#include "analyzer/runtime/process/thread_life.h"
#include "analyzer/runtime/process/tsan_suppressions.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/sync/sync_lifetime.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/registry.h"

namespace racegate::runtime {

namespace {

constinit base::SpinLock activation_lock;

constinit std::atomic<bool> stays_passive{false};
constinit bool all_schedules = false;

// Set while a fork is under way, by the thread that has stopped the world for it.
constinit base::Lazy<base::Vector<OsThread*>> os_threads_at_fork;
constinit thread_local bool forking = false;

void OnExit(int status, void*) {
  events::AboutTo({records::Operation::kEnd});
  // A process that reports by itself may exit from inside Finish.
  if (IsActive() && !StandaloneFolder().empty() && OwnsRecordFile()) std::fflush(nullptr);
  Finish(records::Ending::kExit, status);
}

// For a program that loads a checked library by itself, as Python does outside `racegate run`. Its
// threads and locks cannot be seen, and nobody has asked for a verdict.
void StayPassive() {
  if (stays_passive.exchange(true)) return;
  constexpr std::string_view kNotice =
      "racegate: nothing is checked in this process, which loaded the runtime with dlopen; to "
      "check it, start it with `racegate run`\n";
  base::SystemCall(SYS_write, STDERR_FILENO, kNotice.data(), kNotice.size());
}

// Runs before the constructors of whatever links the runtime. A handler registered this early runs
// after every destructor.
__attribute__((constructor)) void OnLoad() {
  on_exit(OnExit, nullptr);
  // ITT's static part names this. Waking now, and not at the first notification, gives reports the
  // blocks, threads and locks that came before it.
  if (ExecutableMentions("__itt_api_init")) Activate();
}

}  // namespace

void BeforeFork() {
  forking = Enter();
  if (!forking) return;
  Flush(*this_os_thread.thread);
  base::Vector<OsThread*> os_threads = StopWorld();
  ShareWithChild(os_threads);
  *os_threads_at_fork = std::move(os_threads);
}

void AfterForkInParent() {
  if (!std::exchange(forking, false)) return;
  ResumeWorld();
  Leave();
}

void AfterForkInChild() {
  if (!forking) return;
  OutliveOtherThreads(*this_os_thread.thread, *os_threads_at_fork);
  AbandonHeldLocks(*os_threads_at_fork);
  ForgetRegions(*this_os_thread.thread);
  InheritSharedMemory();
  NoteParent();
  ForgetOtherOsThreads();
  events::Forked();
  StartReportingAfresh();
  AfterForkInParent();
}

void RegisterForkHandlers() {
  static constinit std::atomic<bool> registered{false};
  if (!registered.exchange(true)) pthread_atfork(BeforeFork, AfterForkInParent, AfterForkInChild);
}

void Activate() {
  if (IsActive() || stays_passive) return;
  const int saved_errno = errno;
  // The loader's lock comes before ours, since a library's constructor may be the caller.
  // No program takes this function's address, which would give the executable a stub for it.
  const bool live = IsOwnDefinition("pthread_sigqueue");
  if (!live && std::getenv(records::kFolderVariable) == nullptr && !ProgramNeedsRuntime()) {
    StayPassive();
    errno = saved_errno;
    return;
  }
  {
    const Muted muted;
    const std::lock_guard hold(activation_lock);
    if (IsActive()) return;
    base::SetFatalHandler(GiveUp);
    all_schedules = std::getenv(records::kAllSchedulesVariable) != nullptr;
    InitRecordFile();
    InitOsThreads();
    InitThreads();
    InitOutside();
    events::ProcessStarted();
    RegisterForkHandlers();
    StartAdopting(AdoptThisThread);
  }
  InitSignals();
  InitTests();
  LoadTsanSuppressions();
  AddLinkedHeapHooks();
  if (live) {
    RedirectOwnAllocator();
    ExamineNewModules();
    CheckGlibcFits();
  } else {
    ReportLoss(Caller{},
               "the runtime was loaded too late to see threads and locks: start the program with "
               "`racegate run` and keep its LD_PRELOAD, or link it with `racegate cc`");
    SetPaused(true);
  }
  errno = saved_errno;
}

void RegisterModule(uintptr_t address, records::Coverage coverage) {
  Activate();
  if (stays_passive) return;
  ExamineNewModules();  // For a module with no start files.
  const Scope thread;
  Module* module = FindModule(address);
  if (module == nullptr) return;
  const bool is_new = module->coverage == records::Coverage::kNone;
  if (SetCoverage(*module, coverage)) WriteModule(*module);
  // The loader's mappings are not intercepted, and this one may lie where other memory was.
  if (is_new && thread) ForgetBytes(*thread, module->begin, module->end);
}

void CountNotification() {
  Activate();
  if (const Scope thread; thread) {
    ++thread->totals.notifications;
    MarkChecked(records::Coverage::kNotified);
  }
}

bool AllSchedules() { return all_schedules; }
bool HasScheduler() { return has_scheduler; }
void NoteUnseenFence() { events::SynchronizedUnseen(); }

}  // namespace racegate::runtime
