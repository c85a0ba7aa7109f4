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
#include "analyzer/runtime/deadlocks/standstill.h"
#include "analyzer/runtime/events/subscribers.h"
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
constinit uint32_t looks_with_all_asleep = 0;  // In a row. Only a stopped world changes it.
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

WaitGraph BuildWaitGraph(const base::Vector<OsThread*>& os_threads, uint64_t now, bool is_final) {
  WaitGraph graph;
  for (const OsThread* os_thread : os_threads) {
    Blocked& blocked = os_thread->thread->blocked;
    if (blocked.on == On::kNothing) continue;
    if (blocked.first_seen_ms == 0) blocked.first_seen_ms = now;
    if (blocked.on == On::kWake) continue;
    const bool may_cancel = blocked.on == On::kLock && blocked.space == Space::kAnnotation;
    const bool cannot_look = blocked.space != Space::kLibrary || blocked.keeps_readers_out;
    if (blocked.on == On::kLock && cannot_look && !os_thread->thread->held.empty())
      watcher_wanted = true;
    if (is_final ||
        now - blocked.first_seen_ms >= (may_cancel ? annotated_limit_ms : kRealLimitMs)) {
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

// Returns whether there is a deadlock. `none_can_run` says that no thread of the process will end
// another's wait.
bool RecordDeadlock(const base::Vector<OsThread*>& os_threads, uint64_t now, bool none_can_run) {
  // A program that hangs for another reason may well be killed before it next synchronizes.
  CheckAllPending(os_threads);
  base::Vector<Thread*> stuck = FindCycle(BuildWaitGraph(os_threads, now, none_can_run));
  const bool is_cycle = !stuck.empty();
  if (!AnythingChecked() || (!is_cycle && (!none_can_run || OutsideMayWake(os_threads))))
    return false;
  for (const OsThread* os_thread : os_threads) {
    if (!is_cycle && !os_thread->is_own) stuck.push_back(os_thread->thread);
  }
  Record record(records::Type::kDeadlock);
  record.Number(records::Tag::kStuck, !is_cycle);
  for (Thread* thread : stuck) {
    // In a cycle it is the mutex that keeps this thread, whatever becomes of the condition.
    if (is_cycle && thread->blocked.on == On::kCondition) thread->blocked.on = On::kLock;
    record.Nested(records::Tag::kState, DescribeState(*thread));
  }
  record.Write();
  last_look_ms = ~uint64_t{0} / 2;
  return true;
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
    // Under the scheduler, threads that only wait for their turn look the same.
    const bool all_wait = !has_scheduler && AllWait(os_threads);
    if (all_wait) watcher_wanted = true;
    // An emulator may put a thread to sleep for a moment, so once is no proof.
    looks_with_all_asleep =
        all_wait && AllSleepSince(os_threads, last) ? looks_with_all_asleep + 1 : 0;
    deadlocked = RecordDeadlock(os_threads, now, looks_with_all_asleep >= 2);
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
  const Muted real_time;
  timespec when{};
  clock_gettime(clock, &when);
  when.tv_nsec += kLookEveryMs * 1'000'000;
  when.tv_sec += when.tv_nsec / 1'000'000'000;
  when.tv_nsec %= 1'000'000'000;
  return when;
}

void LookForDeadlock() { Look(); }

void DeadlockCheck::NoThreadCanRun() {
  bool deadlocked = false;
  if (const Scope thread; thread) {
    deadlocked = RecordDeadlock(StopWorld(), NowMs(), /*none_can_run=*/true);
    ResumeWorld();
  }
  if (deadlocked) EndProcessEarly(records::Ending::kDeadlock);
}

void DeadlockCheck::WaitingUnseen() {
  if (!watcher_wanted) watcher_wanted = true;
  if (watcher_runs || watcher_runs.exchange(true)) return;
  if (!StartOwnThread(Watch)) watcher_runs = false;
}

void DeadlockCheck::Forked() { watcher_runs = false; }

}  // namespace racegate::runtime
