// The mutexes that live in the library: queuing_rw_mutex and the two speculative ones.

#include <atomic>
#include <cstdint>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "annotations/support/lock.h"
#include "annotations/support/scopes.h"
#include "annotations/tbb/fit.h"
#include "annotations/tbb/library.h"

namespace racegate::annotations::tbb {
namespace {

using runtime::Caller;
using runtime::Mode;

struct SpeculativeRwLock : ScopedLock {
  enum State : int32_t { kNone, kTransactingReader, kTransactingWriter, kReader, kWriter } state;
};

struct QueuingRwLock : ScopedLock {
  static constexpr uint8_t kWriter = 1;
  void* neighbours[2];
  std::atomic<uint8_t> state;
};

template <typename Real, typename... Arguments>
auto CallLibrary(Real& real, Arguments... arguments) {
  const AtScopeExit leave([was_inside = in_library] { in_library = was_inside; });
  in_library = true;
  return real(arguments...);
}

// The headers never pass `only_speculate`, with which the call could return without the lock.
template <typename Real>
void Lock(Caller caller, Real& real, void* mutex, ScopedLock* lock, bool argument, Mode mode) {
  BeforeLock(caller, mutex, mode);
  CallLibrary(real, mutex, lock, argument);
  AfterLock(caller, mutex, mode);
}

template <typename Real>
void Unlock(Caller caller, Real& real, ScopedLock* lock) {
  if (lock->mutex != nullptr) BeforeUnlock(caller, lock->mutex);
  CallLibrary(real, lock);
}

template <typename Real, typename Scoped>
bool Upgrade(Caller caller, Real& real, Scoped* lock, bool is_writer) {
  if (is_writer) return CallLibrary(real, lock);
  BeforeUpgrade(caller, lock->mutex);
  const bool kept = CallLibrary(real, lock);
  AfterLock(caller, lock->mutex, Mode::kExclusive);
  return kept;
}

}  // namespace

RACEGATE_TBB("7acquireERNS0_2d116queuing_rw_mutexERNS3_11scoped_lockEb", void, TbbQueuingLock,
             (void* mutex, ScopedLock* lock, bool write)) {
  Lock(RACEGATE_CALLER(), real_TbbQueuingLock, mutex, lock, write, ModeFor(write));
}

RACEGATE_TBB("11try_acquireERNS0_2d116queuing_rw_mutexERNS3_11scoped_lockEb", bool,
             TbbQueuingTryLock, (void* mutex, ScopedLock* lock, bool write)) {
  return AfterTryLock(RACEGATE_CALLER(), mutex, ModeFor(write),
                      CallLibrary(real_TbbQueuingTryLock, mutex, lock, write));
}

RACEGATE_TBB("7releaseERNS0_2d116queuing_rw_mutex11scoped_lockE", void, TbbQueuingUnlock,
             (ScopedLock * lock)) {
  Unlock(RACEGATE_CALLER(), real_TbbQueuingUnlock, lock);
}

RACEGATE_TBB("17upgrade_to_writerERNS0_2d116queuing_rw_mutex11scoped_lockE", bool,
             TbbQueuingUpgrade, (QueuingRwLock * lock)) {
  return Upgrade(RACEGATE_CALLER(), real_TbbQueuingUpgrade, lock,
                 lock->state == QueuingRwLock::kWriter);
}

RACEGATE_TBB("19downgrade_to_readerERNS0_2d116queuing_rw_mutex11scoped_lockE", bool,
             TbbQueuingDowngrade, (QueuingRwLock * lock)) {
  if (lock->state == QueuingRwLock::kWriter) BeforeDowngrade(lock->mutex);
  return CallLibrary(real_TbbQueuingDowngrade, lock);
}

RACEGATE_TBB("7acquireERNS0_2d19rtm_mutexERNS3_11scoped_lockEb", void, TbbSpeculativeLock,
             (void* mutex, ScopedLock* lock, bool only_speculate)) {
  Lock(RACEGATE_CALLER(), real_TbbSpeculativeLock, mutex, lock, only_speculate, Mode::kExclusive);
}

RACEGATE_TBB("11try_acquireERNS0_2d19rtm_mutexERNS3_11scoped_lockE", bool, TbbSpeculativeTryLock,
             (void* mutex, ScopedLock* lock)) {
  return AfterTryLock(RACEGATE_CALLER(), mutex, Mode::kExclusive,
                      real_TbbSpeculativeTryLock(mutex, lock));
}

RACEGATE_TBB("7releaseERNS0_2d19rtm_mutex11scoped_lockE", void, TbbSpeculativeUnlock,
             (ScopedLock * lock)) {
  Unlock(RACEGATE_CALLER(), real_TbbSpeculativeUnlock, lock);
}

RACEGATE_TBB("14acquire_writerERNS0_2d112rtm_rw_mutexERNS3_11scoped_lockEb", void,
             TbbSpeculativeWrite, (void* mutex, ScopedLock* lock, bool only_speculate)) {
  Lock(RACEGATE_CALLER(), real_TbbSpeculativeWrite, mutex, lock, only_speculate, Mode::kExclusive);
}

RACEGATE_TBB("14acquire_readerERNS0_2d112rtm_rw_mutexERNS3_11scoped_lockEb", void,
             TbbSpeculativeRead, (void* mutex, ScopedLock* lock, bool only_speculate)) {
  Lock(RACEGATE_CALLER(), real_TbbSpeculativeRead, mutex, lock, only_speculate, Mode::kShared);
}

RACEGATE_TBB("18try_acquire_writerERNS0_2d112rtm_rw_mutexERNS3_11scoped_lockE", bool,
             TbbSpeculativeTryWrite, (void* mutex, ScopedLock* lock)) {
  return AfterTryLock(RACEGATE_CALLER(), mutex, Mode::kExclusive,
                      real_TbbSpeculativeTryWrite(mutex, lock));
}

RACEGATE_TBB("18try_acquire_readerERNS0_2d112rtm_rw_mutexERNS3_11scoped_lockE", bool,
             TbbSpeculativeTryRead, (void* mutex, ScopedLock* lock)) {
  return AfterTryLock(RACEGATE_CALLER(), mutex, Mode::kShared,
                      real_TbbSpeculativeTryRead(mutex, lock));
}

RACEGATE_TBB("7releaseERNS0_2d112rtm_rw_mutex11scoped_lockE", void, TbbSpeculativeRwUnlock,
             (ScopedLock * lock)) {
  Unlock(RACEGATE_CALLER(), real_TbbSpeculativeRwUnlock, lock);
}

RACEGATE_TBB("7upgradeERNS0_2d112rtm_rw_mutex11scoped_lockE", bool, TbbSpeculativeUpgrade,
             (SpeculativeRwLock * lock)) {
  const bool is_writer = lock->state == SpeculativeRwLock::kTransactingWriter ||
                         lock->state == SpeculativeRwLock::kWriter;
  return Upgrade(RACEGATE_CALLER(), real_TbbSpeculativeUpgrade, lock, is_writer);
}

RACEGATE_TBB("9downgradeERNS0_2d112rtm_rw_mutex11scoped_lockE", bool, TbbSpeculativeDowngrade,
             (ScopedLock * lock)) {
  BeforeDowngrade(lock->mutex);
  return real_TbbSpeculativeDowngrade(lock);
}

}  // namespace racegate::annotations::tbb
