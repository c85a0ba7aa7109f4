#include "analyzer/runtime/process/thread_life.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "analyzer/base/system_call.h"
#include "analyzer/engine/clocks/timeline.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/accesses/ignore_regions.h"
#include "analyzer/runtime/accesses/stack_context.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/memory/heap.h"
#include "analyzer/runtime/memory/reuse.h"
#include "analyzer/runtime/modules/glibc.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/process/last_destructor.h"
#include "analyzer/runtime/sync/asymmetric_fences.h"
#include "analyzer/runtime/sync/locks.h"
#include "analyzer/runtime/sync/waits.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/workspace.h"

extern "C" void* __libc_stack_end;

namespace racegate::runtime {

namespace {

bool IsMainThread() { return base::SystemCall(SYS_gettid) == base::SystemCall(SYS_getpid); }

void MeasureStack(OsThread& os_thread, bool is_main) {
  const Muted muted;
  if (is_main) {
    // pthread_getattr_np would read all of /proc/self/maps.
    constexpr rlim_t kUnlimited = rlim_t{1} << 30;
    rlimit limit{};
    getrlimit(RLIMIT_STACK, &limit);
    os_thread.stack_end = Address(__libc_stack_end);
    os_thread.stack_begin = os_thread.stack_end - std::min(limit.rlim_cur, kUnlimited);
  } else if (pthread_attr_t attributes; pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void* begin = nullptr;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &begin, &size);
    pthread_attr_destroy(&attributes);
    os_thread.stack_begin = Address(begin);
    os_thread.stack_end = os_thread.stack_begin + size;
  }
  // A small stack cannot spare the margin that TouchStack takes.
  constexpr uintptr_t kRoomyStack = uintptr_t{256} << 10;
  if (os_thread.stack_end - os_thread.stack_begin >= kRoomyStack)
    os_thread.deepest_entry = os_thread.stack_end;
}

// Leaves a stack that the program set alone.
void ReplaceSignalStack(void* expected, const stack_t& replacement) {
  stack_t current{};
  base::SystemCall(SYS_sigaltstack, nullptr, &current);
  if (current.ss_sp == expected) base::SystemCall(SYS_sigaltstack, &replacement, nullptr);
}

void Board(Thread* announced, ThreadSort sort) {
  const int saved_errno = errno;
  OsThread& os_thread = this_os_thread;
  const bool is_main = sort == ThreadSort::kMain;
  if (!is_main) EndSingleThreaded();
  os_thread.is_own = sort == ThreadSort::kOwn;
  os_thread.kernel_id = static_cast<pid_t>(base::SystemCall(SYS_gettid));
  MeasureStack(os_thread, is_main);
  ListOsThread();
  Thread& thread = announced != nullptr ? *announced : NewThread(nullptr, 0, sort);
  thread.os_thread = &os_thread;
  os_thread.thread = os_thread.own_thread = &thread;
  RegisterOsThread(os_thread);
  ReplaceSignalStack(nullptr, {.ss_sp = os_thread.workspace->signal_stack,
                               .ss_flags = 0,
                               .ss_size = sizeof os_thread.workspace->signal_stack});
  const pthread_t handle = pthread_self();
  SetHandle(thread.life, &handle);

  // An adopted thread may already have shared the frames above this one.
  const uintptr_t fresh_end = announced != nullptr ? os_thread.stack_end : StackPointer();
  if (!is_main && os_thread.OnStack(fresh_end - 1))
    TakeOverStack(thread, os_thread.stack_begin, fresh_end);
  CallAfterKeyDestructors();
  errno = saved_errno;
  Leave();
}

void Dispose(Thread& thread) {
  if (thread.parked_stack_context != nullptr) ReturnStackContext(*thread.parked_stack_context);
  DeleteThread(thread);
}

void EndThisThread() {
  ReleaseDeclined();
  events::AboutTo({records::Operation::kEnd});
  if (!this_os_thread.is_own) WatchIfAllWait(1);
  if (!Enter()) return;
  OsThread& os_thread = this_os_thread;
  Thread& thread = *os_thread.thread;
  Flush(thread);
  CheckLocksAtThreadEnd(thread);
  CheckRegionsAtThreadEnd(thread);
  RetireLightFences(thread);

  ReturnStackContextsOf(os_thread);
  ReplaceSignalStack(os_thread.workspace->signal_stack,
                     {.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0});
  Thread& own = *os_thread.own_thread;
  if (&own != &thread) own.timeline.Acquire(thread.timeline.Knowledge());
  own.timeline.ReleaseForkJoin(own.life->at_end);
  own.life->has_ended = true;
  events::ThreadEnding();
  Dispose(own);
  UnregisterOsThread(os_thread);
  os_thread.thread = nullptr;
  UnlistOsThread();
}

}  // namespace

void InitThreads() { InitLastDestructor(EndThisThread); }

void AdoptThisThread() { Board(nullptr, IsMainThread() ? ThreadSort::kMain : ThreadSort::kOther); }

void AdoptOwnThread() { Board(nullptr, ThreadSort::kOwn); }

bool StartOwnThread(void* (*routine)(void*)) {
  const Muted muted;
  const int saved_errno = errno;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  sigset_t all;
  sigset_t mine;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mine);
  pthread_t handle;
  const int error = RACEGATE_REAL(pthread_create)(&handle, &attributes, routine, nullptr);
  pthread_sigmask(SIG_SETMASK, &mine, nullptr);
  pthread_attr_destroy(&attributes);
  errno = saved_errno;
  return error == 0;
}

void StartThisThread(Thread& thread) {
  if (this_os_thread.GetState() == OsThread::State::kUnknown)
    return Board(&thread, ThreadSort::kOther);
  // Its attributes let a signal through, and the handler had the thread adopted.
  if (const Scope adopted; adopted) {
    Flush(*adopted);
    adopted->timeline.AcquireForkJoin({thread.timeline.Knowledge(), *thread.timeline.ForkJoin()});
    adopted->life = thread.life;
    const pthread_t handle = pthread_self();
    thread.life->has_handle = false;
    SetHandle(thread.life, &handle);
    ForgetBytes(*adopted, this_os_thread.stack_begin, this_os_thread.stack_end);
    RetireThread(thread);
  }
}

Thread& CreateThread(Thread& creator, uint32_t stack) {
  Flush(creator);
  Thread& thread = NewThread(&creator.timeline, stack, ThreadSort::kOther);
  engine::ForkJoinClock at_creation;
  creator.timeline.ReleaseForkJoin(at_creation);
  thread.timeline.AcquireForkJoin(at_creation);
  return thread;
}

void RetireThread(Thread& thread) {
  --unjoined_threads;
  Dispose(thread);
}

void Joined(Thread& joiner, const std::shared_ptr<Life>& life, pthread_t handle) {
  Flush(joiner);
  joiner.timeline.AcquireForkJoin(life->at_end);
  NoteJoined(life, handle);
}

}  // namespace racegate::runtime
