// Signal dispositions, signals that a process sends itself, and jumps out of handlers.

#include "analyzer/runtime/process/signals.h"

#include <pthread.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>

#include "analyzer/records/format.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/process/ending.h"
#include "analyzer/runtime/records/record_file.h"

namespace racegate::runtime {

namespace {

sighandler_t AfterSignal(int signal, sighandler_t previous) {
  if (previous == SIG_ERR || !IsActive()) return previous;
  struct sigaction action{};
  action.sa_handler = previous;
  UnwrapDisposition(signal, action);
  if (OwnsRecordFile()) WrapDisposition(signal);
  return action.sa_handler;
}

void BeforeSending(int signal, bool to_self) {
  if (!to_self || signal == 0) return;
  // SIGKILL runs no handler.
  signal == SIGKILL ? Finish(records::Ending::kSignal, signal) : Release(DeliveryOf(signal));
  events::SignalSent();
}

int AfterWaitingFor(int signal) {
  if (signal > 0) Acquire(DeliveryOf(signal));
  return signal;
}

}  // namespace

RACEGATE_INTERCEPTOR(int, sigaction, int signal, const struct sigaction* action,
                     struct sigaction* previous) {
  if (action != nullptr && IsActive() && OwnsRecordFile()) Release(DeliveryOf(signal));
  const int result = RACEGATE_REAL(sigaction)(signal, action, previous);
  if (result != 0 || !IsActive()) return result;
  if (previous != nullptr) UnwrapDisposition(signal, *previous);
  if (action != nullptr && OwnsRecordFile()) WrapDisposition(signal);
  return result;
}

#define RACEGATE_INTERCEPT_SIGNAL(name)                                                        \
  RACEGATE_INTERCEPTOR(sighandler_t, name, int number, sighandler_t handler) {                 \
    if (IsActive() && OwnsRecordFile()) Release(DeliveryOf(number));                           \
    return AfterSignal(                                                                        \
        number, RACEGATE_REAL_AS(sighandler_t (*)(int, sighandler_t), name)(number, handler)); \
  }

RACEGATE_INTERCEPT_SIGNAL(signal)
RACEGATE_INTERCEPT_SIGNAL(bsd_signal)
RACEGATE_INTERCEPT_SIGNAL(sysv_signal)
RACEGATE_INTERCEPT_SIGNAL(__sysv_signal)
RACEGATE_INTERCEPT_SIGNAL(sigset)

RACEGATE_INTERCEPTOR(int, kill, pid_t process, int signal) {
  BeforeSending(signal, process == getpid() || process == 0 || process == -getpgrp());
  return RACEGATE_REAL(kill)(process, signal);
}

RACEGATE_INTERCEPTOR(int, killpg, pid_t group, int signal) {
  BeforeSending(signal, group == 0 || group == getpgrp());
  return RACEGATE_REAL(killpg)(group, signal);
}

RACEGATE_INTERCEPTOR(int, sigqueue, pid_t process, int signal, sigval value) {
  BeforeSending(signal, process == getpid());
  return RACEGATE_REAL(sigqueue)(process, signal, value);
}

RACEGATE_INTERCEPTOR(int, tgkill, pid_t process, pid_t thread, int signal) {
  BeforeSending(signal, process == getpid());
  return RACEGATE_REAL(tgkill)(process, thread, signal);
}

RACEGATE_INTERCEPTOR(int, raise, int signal) {
  // Any other signal stays on this thread, and needs no edge.
  BeforeSending(signal, signal == SIGKILL);
  if (signal == SIGABRT) program_sent_abort = true;
  return RACEGATE_REAL(raise)(signal);
}

RACEGATE_INTERCEPTOR(int, pthread_kill, pthread_t thread, int signal) {
  BeforeSending(signal, true);
  if (signal == SIGABRT) program_sent_abort = true;
  return RACEGATE_REAL(pthread_kill)(thread, signal);
}
RACEGATE_VERSION(pthread_kill, "GLIBC_2.34")
RACEGATE_LAST_VERSION(pthread_kill, "RACEGATE")

// For a program that was linked before glibc 2.34, it fails if the thread has ended.
RACEGATE_EXPORT int __racegate_first_pthread_kill(pthread_t thread, int signal) {
  BeforeSending(signal, true);
  if (signal == SIGABRT) program_sent_abort = true;
  void* real = FindNextVersion("pthread_kill", RACEGATE_FIRST_GLIBC);
  return reinterpret_cast<decltype(&pthread_kill)>(real)(thread, signal);
}
__asm__(".symver __racegate_first_pthread_kill, pthread_kill@" RACEGATE_FIRST_GLIBC ", remove");

RACEGATE_INTERCEPTOR(int, pthread_sigqueue, pthread_t thread, int signal, sigval value) {
  BeforeSending(signal, true);
  return RACEGATE_REAL(pthread_sigqueue)(thread, signal, value);
}

RACEGATE_INTERCEPTOR(int, sigwait, const sigset_t* wanted, int* signal) {
  const int result = RACEGATE_REAL(sigwait)(wanted, signal);
  if (result == 0) AfterWaitingFor(*signal);
  return result;
}

RACEGATE_INTERCEPTOR(int, sigwaitinfo, const sigset_t* wanted, siginfo_t* info) {
  return AfterWaitingFor(RACEGATE_REAL(sigwaitinfo)(wanted, info));
}

RACEGATE_INTERCEPTOR(int, sigtimedwait, const sigset_t* wanted, siginfo_t* info,
                     const timespec* limit) {
  return AfterWaitingFor(RACEGATE_REAL(sigtimedwait)(wanted, info, limit));
}

#define RACEGATE_INTERCEPT_LONGJMP(name)                          \
  RACEGATE_INTERCEPTOR(void, name, void* landing, int value) {    \
    LeaveSignalHandlers();                                        \
    RACEGATE_REAL_AS(void (*)(void*, int), name)(landing, value); \
  }

RACEGATE_INTERCEPT_LONGJMP(longjmp)
RACEGATE_INTERCEPT_LONGJMP(_longjmp)
RACEGATE_INTERCEPT_LONGJMP(siglongjmp)
RACEGATE_INTERCEPT_LONGJMP(__longjmp_chk)

}  // namespace racegate::runtime
