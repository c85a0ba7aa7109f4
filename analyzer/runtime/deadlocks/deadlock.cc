#include "analyzer/runtime/deadlocks/deadlock.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>

#include "analyzer/base/containers.h"
#include "analyzer/base/system_call.h"
#include "analyzer/engine/lock_order/components.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/process/ending.h"
#include "analyzer/runtime/process/thread_life.h"
#include "analyzer/runtime/records/describe.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

using On = Blocked::On;

constexpr uint64_t kLookEveryMs = 200;
// A real wait in a cycle is already proof. Seeing it twice covers a thread on its way out of one.
constexpr uint64_t kRealLimitMs = 100;

constinit uint64_t annotated_limit_ms = 5000;
constinit std::atomic<uint64_t> last_look_ms{0};
constinit std::atomic<bool> watcher_runs{false};
constinit std::atomic<bool> watcher_wanted{false};

uint64_t NowMs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

bool StillHolds(const HeldLock& held) {
  const LockedObject locked({held.space, held.use.address});
  const SyncObject* object = locked.Find();
  return object != nullptr && object->id == held.use.id && object->holders > 0;
}

// The threads that have waited long enough, and for each, those among them that it waits for.
struct WaitGraph {
  base::Vector<Thread*> threads;
  base::Vector<base::Vector<uint32_t>> waits_for;
};

WaitGraph BuildWaitGraph(const base::Vector<OsThread*>& os_threads, uint64_t now) {
  WaitGraph graph;
  for (const OsThread* os_thread : os_threads) {
    Blocked& blocked = os_thread->thread->blocked;
    if (blocked.on == On::kNothing) continue;
    if (blocked.first_seen_ms == 0) blocked.first_seen_ms = now;
    const bool may_cancel = blocked.on == On::kLock && blocked.space == Space::kAnnotation;
    const bool cannot_look = blocked.space != Space::kLibrary || blocked.keeps_readers_out;
    if (blocked.on == On::kLock && cannot_look && !os_thread->thread->held.empty())
      watcher_wanted = true;
    if (now - blocked.first_seen_ms >= (may_cancel ? annotated_limit_ms : kRealLimitMs)) {
      graph.threads.push_back(os_thread->thread);
    }
  }
  base::HashMap<uint64_t, base::Vector<uint32_t>> waiters;  // By lock address, or by thread id.
  for (uint32_t i = 0; i < graph.threads.size(); ++i) {
    const Blocked& blocked = graph.threads[i]->blocked;
    waiters[blocked.on == On::kJoin ? static_cast<uint64_t>(blocked.joined) : blocked.lock.address]
        .push_back(i);
  }
  graph.waits_for.resize(graph.threads.size());
  for (uint32_t i = 0; i < graph.threads.size(); ++i) {
    const Thread& thread = *graph.threads[i];
    for (const uint32_t waiter : waiters[static_cast<uint64_t>(thread.life->id)]) {
      if (graph.threads[waiter]->blocked.on == On::kJoin) graph.waits_for[waiter].push_back(i);
    }
    if (thread.blocked.keeps_readers_out) {
      for (const uint32_t waiter : waiters[thread.blocked.lock.address]) {
        if (graph.threads[waiter]->blocked.lock.shared) graph.waits_for[waiter].push_back(i);
      }
    }
    for (const HeldLock& held : thread.held) {
      for (const uint32_t waiter : waiters[held.use.address]) {
        const Blocked& blocked = graph.threads[waiter]->blocked;
        if (blocked.on != On::kJoin && blocked.space == held.space &&
            !(blocked.lock.shared && held.use.shared) && StillHolds(held)) {
          graph.waits_for[waiter].push_back(i);
        }
      }
    }
  }
  return graph;
}

// Empty if there is none.
base::Vector<Thread*> FindCycle(const WaitGraph& graph) {
  const base::Vector<uint32_t> component = engine::Components(graph.waits_for);
  const auto next_in_cycle = [&](uint32_t at) {
    return std::ranges::find_if(graph.waits_for[at],
                                [&](uint32_t next) { return component[next] == component[at]; });
  };
  for (uint32_t at = 0; at < graph.threads.size(); ++at) {
    if (next_in_cycle(at) == graph.waits_for[at].end()) continue;
    base::Vector<Thread*> path;
    for (; std::ranges::count(path, graph.threads[at]) == 0; at = *next_in_cycle(at))
      path.push_back(graph.threads[at]);
    path.erase(path.begin(), std::ranges::find(path, graph.threads[at]));
    return path;
  }
  return {};
}

// Returns whether it looked.
bool Look() {
  bool deadlocked = false;
  if (const Scope thread; thread) {
    const uint64_t now = NowMs();
    uint64_t last = last_look_ms;
    if (now < last + kLookEveryMs / 2 || !last_look_ms.compare_exchange_strong(last, now))
      return false;
    const base::Vector<OsThread*> os_threads = StopWorld();
    // A program that hangs for another reason may well be killed before it next synchronizes.
    CheckAllPending(os_threads);
    const base::Vector<Thread*> cycle = FindCycle(BuildWaitGraph(os_threads, now));
    deadlocked = !cycle.empty() && AnythingChecked();
    if (deadlocked) {
      Record record(records::Type::kDeadlock);
      for (Thread* stuck : cycle) {
        // It is the mutex that keeps this thread, whatever becomes of the condition.
        if (stuck->blocked.on == On::kCondition) stuck->blocked.on = On::kLock;
        record.Nested(records::Tag::kState, DescribeState(*stuck));
      }
      record.Write();
      last_look_ms = ~uint64_t{0} / 2;
    }
    ResumeWorld();
  }
  if (deadlocked) EndProcessEarly(records::Ending::kDeadlock);
  return true;
}

void* Watch(void*) {
  AdoptOwnThread();
  do {
    watcher_wanted = false;
    const timespec pause{.tv_sec = 0, .tv_nsec = kLookEveryMs * 1'000'000};
    do {
      base::SystemCall(SYS_nanosleep, &pause, nullptr);
    } while (!Look());
    watcher_runs = false;
  } while (watcher_wanted && !watcher_runs.exchange(true));
  return nullptr;
}

}  // namespace

void DeadlockCheck::ProcessStarted() {
  if (const char* limit = std::getenv(records::kAnnotatedDeadlockVariable)) {
    annotated_limit_ms = std::strtoull(limit, nullptr, 10);
  }
}

timespec NextLook(clockid_t clock) {
  timespec when{};
  clock_gettime(clock, &when);
  when.tv_nsec += kLookEveryMs * 1'000'000;
  when.tv_sec += when.tv_nsec / 1'000'000'000;
  when.tv_nsec %= 1'000'000'000;
  return when;
}

void LookForDeadlock() { Look(); }

void DeadlockCheck::WaitingUnseen() {
  if (!watcher_wanted) watcher_wanted = true;
  if (watcher_runs || watcher_runs.exchange(true)) return;
  const Muted muted;
  const int saved_errno = errno;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  sigset_t all;
  sigfillset(&all);
  pthread_attr_setsigmask_np(&attributes, &all);
  pthread_t watcher;
  if (RACEGATE_REAL(pthread_create)(&watcher, &attributes, Watch, nullptr) != 0)
    watcher_runs = false;
  pthread_attr_destroy(&attributes);
  errno = saved_errno;
}

void DeadlockCheck::Forked() { watcher_runs = false; }

}  // namespace racegate::runtime
