// Creating, joining and naming threads.

#include <pthread.h>
#include <sys/prctl.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <memory>

#include "analyzer/base/allocator.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/loader.h"
#include "analyzer/runtime/context/blocks.h"
#include "analyzer/runtime/deadlocks/deadlock.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/interceptors/blocking.h"
#include "analyzer/runtime/interceptors/results.h"
#include "analyzer/runtime/modules/glibc.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/process/process.h"
#include "analyzer/runtime/process/thread_life.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/sync/waits.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/registry.h"
#include "analyzer/runtime/threads/step.h"
#include "analyzer/runtime/threads/thread.h"
#include "analyzer/runtime/unchecked_calls/unchecked_calls.h"

namespace racegate::runtime {

namespace {

// On the heap of the runtime, until the thread has started.
struct ThreadStart {
  Thread* thread;
  void* (*routine)(void*);
  void* argument;
  Participant* participant;
  sigset_t signal_mask{};
};

void* RunThread(void* announced) {
  auto* start = static_cast<ThreadStart*>(announced);
  const auto [thread, routine, argument, participant, mask] = *start;
  events::ThreadStarting(participant);
  StartThisThread(*thread);
  if (const Scope inside; inside) base::Delete(start);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  void* result = routine(argument);
  this_os_thread.routine_has_returned = true;
  return result;
}

// Returns false if the attributes have none, as is always so before glibc 2.32.
bool GetSignalMask(const pthread_attr_t* attributes, sigset_t& mask) {
  if (attributes == nullptr) return false;
  auto* get = reinterpret_cast<decltype(&pthread_attr_getsigmask_np)>(
      FindNext("pthread_attr_getsigmask_np"));
  return get != nullptr && get(attributes, &mask) == 0;
}

// A life may only be copied or dropped inside a Scope, since that may free it.
class LifeRef {
 public:
  LifeRef() = default;
  LifeRef(const LifeRef&) = delete;
  LifeRef& operator=(const LifeRef&) = delete;
  ~LifeRef() { Drop(); }

  void Drop() {
    if (life == nullptr) return;
    const Scope if_possible;
    life.reset();
  }

  std::shared_ptr<Life> life;
};

// `join` is given the thread's life, or null if that is unknown.
template <typename Join>
int JoinThread(Caller caller, pthread_t handle, void** value, const Join& join) {
  // Once the join returns, the handle may be another thread's.
  LifeRef joined;
  if (const Scope joiner; joiner) joined.life = FindLife(handle);
  const int result = Cancellable([&] { return join(joined.life.get()); },
                                 [&] {
                                   WaitEnded();
                                   joined.Drop();
                                 });
  if (const Scope joiner; joiner && result == 0) {
    if (joined.life == nullptr) joined.life = FindLife(handle);
    if (joined.life != nullptr) Joined(*joiner, joined.life, handle);
  }
  if (result == 0) WritesResult(caller, value);
  return result;
}

bool JoinsInTurn(const Life* life, const timespec* until) {
  return life != nullptr && events::IsScheduled() && IsValidTime(until);
}

int JoinInTurn(Caller caller, pthread_t handle, void** value, const Life& life, Moment deadline) {
  const Step step{records::Operation::kJoin, caller, handle};
  events::AboutTo(step);
  while (!life.has_ended) {
    // This says if the thread cannot be joined, and is a cancellation point.
    const int result = RACEGATE_REAL(pthread_timedjoin_np)(handle, value, &kLongAgo);
    if (result != ETIMEDOUT) return result;
    pthread_testcancel();
    if (deadline == kNever) JoinBegan(caller, life.id);
    const Woken woken = events::Block({step, deadline});
    WaitEnded();
    if (woken == Woken::kByDeadline) return ETIMEDOUT;
  }
  return RACEGATE_REAL(pthread_join)(handle, value);
}

}  // namespace

RACEGATE_INTERCEPTOR(int, pthread_create, pthread_t* handle, const pthread_attr_t* attributes,
                     void* (*routine)(void*), void* argument) {
  // glibc stores it before the thread starts, so that thread may read it.
  WritesResult(RACEGATE_CALLER(), handle);
  EndSingleThreaded();
  ThreadStart* start = nullptr;
  Participant* participant = nullptr;
  LifeRef created;
  if (const Scope creator; creator) {
    if (IsOnlyOsThread()) InitOsThreads();
    CheckThreadStart(*creator, RACEGATE_CALLER(), reinterpret_cast<uintptr_t>(routine));
    Thread& thread = CreateThread(*creator, StackAt(*creator->os_thread, RACEGATE_CALLER()));
    participant = events::ThreadCreating(thread);
    start = base::New<ThreadStart>(&thread, routine, argument, participant);
    created.life = thread.life;
  }
  if (start == nullptr) return RACEGATE_REAL(pthread_create)(handle, attributes, routine, argument);
  int result = 0;
  {
    // No handler may run on the new thread before the runtime knows it.
    const Muted muted;
    sigset_t all;
    sigset_t mine;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mine);
    if (!GetSignalMask(attributes, start->signal_mask)) start->signal_mask = mine;
    result = RACEGATE_REAL(pthread_create)(handle, attributes, RunThread, start);
    pthread_sigmask(SIG_SETMASK, &mine, nullptr);
  }
  if (const Scope creator; creator) {
    if (result != 0) {
      RetireThread(*start->thread);
      base::Delete(start);
    } else {
      SetHandle(created.life, handle);
    }
  }
  events::ThreadCreated(participant, result == 0);
  events::AboutTo({records::Operation::kCreated, RACEGATE_CALLER()});
  return result;
}

RACEGATE_INTERCEPTOR(int, __register_atfork, void (*prepare)(), void (*parent)(), void (*child)(),
                     void* module) {
  RegisterForkHandlers();
  return RACEGATE_REAL_AS(decltype(&Intercept___register_atfork), __register_atfork)(
      prepare, parent, child, module);
}

RACEGATE_INTERCEPTOR(int, pthread_join, pthread_t handle, void** value) {
  const Caller caller = RACEGATE_CALLER();
  return JoinThread(caller, handle, value, [&](const Life* life) {
    if (life == nullptr) return RACEGATE_REAL(pthread_join)(handle, value);
    if (JoinsInTurn(life, nullptr)) return JoinInTurn(caller, handle, value, *life, kNever);
    JoinBegan(caller, life->id);
    int result = 0;
    for (timespec until = NextLook(CLOCK_REALTIME);
         (result = RACEGATE_REAL(pthread_timedjoin_np)(handle, value, &until)) == ETIMEDOUT;
         until = NextLook(CLOCK_REALTIME)) {
      LookForDeadlock();
    }
    WaitEnded();
    return result;
  });
}

RACEGATE_INTERCEPTOR(int, pthread_tryjoin_np, pthread_t handle, void** value) {
  events::AboutTo({records::Operation::kYield, RACEGATE_CALLER()});
  return JoinThread(RACEGATE_CALLER(), handle, value,
                    [&](const Life*) { return RACEGATE_REAL(pthread_tryjoin_np)(handle, value); });
}

RACEGATE_INTERCEPTOR(int, pthread_timedjoin_np, pthread_t handle, void** value,
                     const timespec* until) {
  const Caller caller = RACEGATE_CALLER();
  return JoinThread(caller, handle, value, [&](const Life* life) {
    if (JoinsInTurn(life, until))
      return JoinInTurn(caller, handle, value, *life, events::DeadlineAt(CLOCK_REALTIME, until));
    return RACEGATE_REAL(pthread_timedjoin_np)(handle, value, until);
  });
}

RACEGATE_INTERCEPTOR(int, pthread_clockjoin_np, pthread_t handle, void** value, clockid_t clock,
                     const timespec* until) {
  const Caller caller = RACEGATE_CALLER();
  return JoinThread(caller, handle, value, [&](const Life* life) {
    if (JoinsInTurn(life, until))
      return JoinInTurn(caller, handle, value, *life, events::DeadlineAt(clock, until));
    return RACEGATE_REAL(pthread_clockjoin_np)(handle, value, clock, until);
  });
}

RACEGATE_INTERCEPTOR(int, pthread_cancel, pthread_t handle) {
  const int result = RACEGATE_REAL(pthread_cancel)(handle);
  events::Cancelled(handle);
  return result;
}

RACEGATE_INTERCEPTOR(int, pthread_setname_np, pthread_t handle, const char* name) {
  const int result = RACEGATE_REAL(pthread_setname_np)(handle, name);
  if (const Scope thread; thread && result == 0) {
    if (const std::shared_ptr<Life> life = FindLife(handle)) SetName(life->id, InternText(name));
  }
  return result;
}

RACEGATE_INTERCEPTOR(int, prctl, int option, ...) {
  constexpr size_t kLongestName = 15;
  va_list rest;
  va_start(rest, option);
  const char* const words[] = {va_arg(rest, char*), va_arg(rest, char*), va_arg(rest, char*),
                               va_arg(rest, char*)};
  va_end(rest);
  const int result = RACEGATE_REAL(prctl)(option, words[0], words[1], words[2], words[3]);
  if (option == PR_SET_NAME && result == 0) NameThread({words[0], strnlen(words[0], kLongestName)});
  return result;
}

}  // namespace racegate::runtime
