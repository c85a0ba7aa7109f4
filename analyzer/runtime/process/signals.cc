#include "analyzer/runtime/process/signals.h"

#include <ucontext.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <utility>

#include "analyzer/base/system_call.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/accesses/ignore_regions.h"
#include "analyzer/runtime/accesses/pending.h"
#include "analyzer/runtime/accesses/stack_context.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/machine_code/machine_code.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/process/ending.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/sync/atomics.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

constinit std::atomic<bool> program_sent_abort{false};

namespace {

using base::SystemCall;
using State = OsThread::State;

// The program's handler, or 0 for the default, with these flags above it. One word, so that a
// handler can read it with no lock.
constexpr uint64_t kTakesInfo = uint64_t{1} << 63;
constexpr uint64_t kRunsOnce = uint64_t{1} << 62;
constexpr uint64_t kHandlerBits = kRunsOnce - 1;
constinit std::atomic<uint64_t> dispositions[NSIG] = {};

bool IsFatalByDefault(int signal) {
  constexpr int kHarmless[] = {SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU};
  return std::ranges::count(kHarmless, signal) == 0;
}

constexpr int kFaults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};

bool IsFault(int signal, const siginfo_t& info) {
  return info.si_code > 0 && std::ranges::count(kFaults, signal) != 0;
}

bool IsFromOwnThread(const siginfo_t& info) {
  return info.si_code == SI_TKILL && info.si_pid == getpid();
}

void SetDefault(int signal) {
  const struct sigaction by_default{};
  RACEGATE_REAL(sigaction)(signal, &by_default, nullptr);
}

// Has the kernel deliver it again, once it is unblocked.
void Requeue(int signal, siginfo_t* info) {
  const uint64_t mask = uint64_t{1} << (signal - 1);
  SystemCall(SYS_rt_sigprocmask, SIG_BLOCK, &mask, nullptr, sizeof mask);
  const long process = SystemCall(SYS_getpid);
  const long thread = SystemCall(SYS_gettid);
  // An emulator would take a queued fault for one of its own.
  if (IsFault(signal, *info) ||
      SystemCall(SYS_rt_tgsigqueueinfo, process, thread, signal, info) < 0) {
    SystemCall(SYS_tgkill, process, thread, signal);
  }
}

// Returns the depth to come back to.
uint32_t EnterHandler(StackContext*& interrupted) {
  const Scope thread;
  if (!thread) return HandlerStackContexts::kMostNested;
  HandlerStackContexts& handlers = *thread->GetWorkspace().handlers;
  if (handlers.depth == HandlerStackContexts::kMostNested) return handlers.depth;
  CheckPending(*thread, Drain::kKeepStreams);
  if (StackContext* stack_context = FindStackContext(this_os_thread))
    ForgetAnnounced(*stack_context);
  StackContext* own = std::exchange(handlers.by_depth[handlers.depth], nullptr);
  if (own != nullptr) own->top = &own->root;
  interrupted = SwapStackContext(own);
  if (handlers.depth == 0) handlers.interrupted = interrupted;
  SuspendIgnoring(*thread, handlers.depth);
  return handlers.depth++;
}

void LeaveHandlers(Thread& thread, uint32_t depth, StackContext* interrupted) {
  HandlerStackContexts& handlers = *thread.GetWorkspace().handlers;
  if (handlers.depth <= depth) return;
  Flush(thread);
  handlers.by_depth[handlers.depth - 1] = SwapStackContext(interrupted);
  handlers.depth = depth;
  ResumeIgnoring(thread, depth);
}

void RunHandler(uint64_t disposition, int signal, siginfo_t* info, void* context) {
  events::HandlerStarting();
  StackContext* interrupted = nullptr;
  const uint32_t depth = EnterHandler(interrupted);
  Acquire(DeliveryOf(signal));
  if ((disposition & kRunsOnce) != 0) {
    SetDefault(signal);
    WrapDisposition(signal);
  }
  // A handler that takes one argument ignores the others.
  std::bit_cast<void (*)(int, siginfo_t*, void*)>(disposition & kHandlerBits)(signal, info,
                                                                              context);
  if (const Scope thread; thread) LeaveHandlers(*thread, depth, interrupted);
}

[[noreturn]] void Stop(const ucontext_t& context) {
  if (const Scope thread; thread)
    thread->stopped_at = StackAt(*thread->os_thread, InterruptedAt(context));
  EndProcessEarly(records::Ending::kStopped);
}

// A failure under a schedule shows where. After a wild jump or write, unwinding might fault again.
void NoteCrash(int signal, const ucontext_t& context) {
  const Scope thread;
  if (!thread || !has_scheduler) return;
  thread->crashed_at = signal == SIGABRT
                           ? StackAt(*thread->os_thread, InterruptedAt(context))
                           : PushFrame(CallersOf(*thread->os_thread),
                                       static_cast<uintptr_t>(InterruptedAt(context)) + 1);
}

void OnSignal(int signal, siginfo_t* info, void* context) {
  auto& interrupted = *static_cast<ucontext_t*>(context);
  if (signal == records::kStopSignal && events::TakesSignal(*info, interrupted)) return;
  if (IsFault(signal, *info)) {
    AbandonAtomic();
    RewindFaultToSite(interrupted);
  }
  const State state = this_os_thread.GetState();
  if ((state == State::kInside || state == State::kParked) && !IsFault(signal, *info) &&
      !(signal == SIGABRT && IsFromOwnThread(*info))) {
    sigaddset(&interrupted.uc_sigmask, signal);
    this_os_thread.deferred_signals |= uint64_t{1} << (signal - 1);
    return Requeue(signal, info);
  }
  const bool unmute = state == State::kMuted && this_os_thread.thread != nullptr;
  if (unmute) this_os_thread.state = State::kOutside;
  if (signal == records::kStopSignal && info->si_code == SI_QUEUE &&
      info->si_value.sival_int == records::kStopValue) {
    Stop(interrupted);
  }
  const uint64_t disposition = dispositions[signal];
  if ((disposition & kHandlerBits) != 0) {
    RunHandler(disposition, signal, info, context);
    // If this is abort, it now kills the process behind the interceptors' back.
    if (signal == SIGABRT && IsFromOwnThread(*info) && !program_sent_abort.exchange(false)) {
      Finish(records::Ending::kSignal, signal);
    }
  } else if (IsFatalByDefault(signal)) {
    NoteCrash(signal, interrupted);
    Finish(records::Ending::kSignal, signal);
    SetDefault(signal);
    // As in sigsuspend, the mask that comes back may block it.
    sigdelset(&interrupted.uc_sigmask, signal);
    Requeue(signal, info);
  }
  if (unmute) this_os_thread.state = State::kMuted;
}

}  // namespace

void InitSignals() {
  for (int signal = 1; signal < NSIG; ++signal) WrapDisposition(signal);
}

void WrapDisposition(int signal) {
  const int saved_errno = errno;
  struct sigaction action{};
  if (signal != SIGKILL && signal != SIGSTOP &&
      RACEGATE_REAL(sigaction)(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN &&
      action.sa_sigaction != OnSignal) {
    const bool by_default = action.sa_handler == SIG_DFL;
    dispositions[signal] = std::bit_cast<uint64_t>(action.sa_handler) |
                           ((action.sa_flags & SA_SIGINFO) != 0 ? kTakesInfo : 0) |
                           ((action.sa_flags & SA_RESETHAND) != 0 ? kRunsOnce : 0);
    action.sa_sigaction = OnSignal;
    action.sa_flags = (action.sa_flags & static_cast<int>(~SA_RESETHAND)) | SA_SIGINFO |
                      (by_default ? SA_ONSTACK : 0);
    if (!by_default || IsFatalByDefault(signal)) RACEGATE_REAL(sigaction)(signal, &action, nullptr);
  }
  errno = saved_errno;
}

void UnwrapDisposition(int signal, struct sigaction& action) {
  if (action.sa_sigaction != OnSignal) return;
  const uint64_t disposition = dispositions[signal];
  action.sa_handler = std::bit_cast<sighandler_t>(disposition & kHandlerBits);
  if ((disposition & kTakesInfo) == 0) action.sa_flags &= ~SA_SIGINFO;
  if ((disposition & kRunsOnce) != 0) action.sa_flags |= static_cast<int>(SA_RESETHAND);
  if (action.sa_handler == SIG_DFL) action.sa_flags &= ~SA_ONSTACK;
}

SyncRef DeliveryOf(int signal) {
  return {Space::kModel, Address(&dispositions[signal > 0 && signal < NSIG ? signal : 0])};
}

void LeaveSignalHandlers() {
  if (const Scope thread; thread)
    LeaveHandlers(*thread, 0, thread->GetWorkspace().handlers->interrupted);
}

Caller InterruptedAt(const ucontext_t& context) {
#if defined(__x86_64__)
  return Caller{static_cast<uintptr_t>(context.uc_mcontext.gregs[REG_RIP])};
#else
  return Caller{context.uc_mcontext.pc};
#endif
}

bool HandlesOutsideSignals() {
  for (int signal = 1; signal < NSIG; ++signal) {
    if ((dispositions[signal] & kHandlerBits) != 0 && signal != SIGABRT &&
        std::ranges::count(kFaults, signal) == 0)
      return true;
  }
  return false;
}

}  // namespace racegate::runtime
