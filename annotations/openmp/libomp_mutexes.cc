// OpenMP's locks, critical sections and ordered regions.

#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "annotations/openmp/ompt.h"
#include "annotations/openmp/task.h"
#include "annotations/support/lock.h"
#include "annotations/support/signal.h"

namespace racegate::annotations::openmp {
namespace {

using runtime::Caller;
using runtime::Mode;

// A release is announced after the real unlock, so the next owner may announce itself first. It
// waits until the lock has left this set.
class AnnouncedLocks {
 public:
  void Enter(const void* lock) {
    for (base::Backoff backoff; !TryEnter(lock);) backoff.Pause();
  }

  void Leave(const void* lock) {
    Shard& shard = ShardOf(lock);
    const std::lock_guard guard(shard.lock);
    shard.held->erase(lock);
  }

 private:
  static constexpr size_t kShards = 64;

  struct alignas(64) Shard {
    base::SpinLock lock;
    base::Lazy<base::HashSet<const void*>> held;
  };

  Shard& ShardOf(const void* lock) {
    return shards_[base::Mix(0, runtime::Address(lock)) % kShards];
  }

  bool TryEnter(const void* lock) {
    Shard& shard = ShardOf(lock);
    const std::lock_guard guard(shard.lock);
    return shard.held->insert(lock).second;
  }

  Shard shards_[kShards];
};

constinit AnnouncedLocks announced;

bool IsTest(MutexKind kind) {
  return kind == MutexKind::kTestLock || kind == MutexKind::kTestNestLock;
}

// libomp names one lock for all the loops of a team, at the start of a cache line of its own.
runtime::SyncRef OrderedOf(const void* lock) {
  const Task* task = CurrentTask();
  return Modelled(static_cast<const char*>(lock) +
                  (task != nullptr ? task->loops % kOrderedLoops : 0));
}

// Also sent when a nested lock is taken again, which nothing follows.
void OnAcquire(MutexKind kind, unsigned, unsigned, const void* lock, Caller caller) {
  if (IsTest(kind) || kind == MutexKind::kOrdered) return;
  if (kind == MutexKind::kNestLock && runtime::HoldCount(Modelled(lock)) > 0) return;
  BeforeLock(caller, lock, Mode::kExclusive);
}

void OnAcquired(MutexKind kind, const void* lock, Caller caller) {
  announced.Enter(lock);
  if (kind == MutexKind::kOrdered) {
    runtime::Acquire(OrderedOf(lock));
  } else if (IsTest(kind)) {
    AfterTryLock(caller, lock, Mode::kExclusive, true);
  } else {
    AfterLock(caller, lock, Mode::kExclusive);
  }
}

void OnReleased(MutexKind kind, const void* lock, Caller caller) {
  kind == MutexKind::kOrdered ? runtime::Release(OrderedOf(lock)) : BeforeUnlock(caller, lock);
  announced.Leave(lock);
}

void OnDestroy(MutexKind, const void* lock, Caller) {
  runtime::Forget(Modelled(lock));
  announced.Leave(lock);
}

void OnInit(MutexKind kind, unsigned, unsigned, const void* lock, Caller caller) {
  OnDestroy(kind, lock, caller);
}

}  // namespace

void ListenToMutexes(const Ompt& ompt) {
  ompt.Listen(Event::kLockInit, OnInit);
  ompt.Listen(Event::kLockDestroy, OnDestroy);
  ompt.Listen(Event::kMutexAcquire, OnAcquire);
  ompt.Listen(Event::kMutexAcquired, OnAcquired);
  ompt.Listen(Event::kMutexReleased, OnReleased);
}

}  // namespace racegate::annotations::openmp
