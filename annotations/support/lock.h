// The locks of a library's model. Each call is made outside the library's own.

#ifndef RACEGATE_ANNOTATIONS_SUPPORT_LOCK_H_
#define RACEGATE_ANNOTATIONS_SUPPORT_LOCK_H_

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "annotations/support/signal.h"

namespace racegate::annotations {

inline runtime::Mode ModeFor(bool write) {
  return write ? runtime::Mode::kExclusive : runtime::Mode::kShared;
}

inline void BeforeLock(runtime::Caller caller, const void* lock, runtime::Mode mode) {
  runtime::WaitBegan(caller, Modelled(lock), mode);
}

inline void AfterLock(runtime::Caller caller, const void* lock, runtime::Mode mode) {
  runtime::Locked(caller, Modelled(lock), mode, runtime::Wait::kBlocking);
}

inline bool AfterTryLock(runtime::Caller caller, const void* lock, runtime::Mode mode,
                         bool locked) {
  if (locked) runtime::Locked(caller, Modelled(lock), mode, runtime::Wait::kMayGiveUp);
  return locked;
}

// Some of these locks may be released by another thread than the one that took them.
inline void BeforeUnlock(runtime::Caller caller, const void* lock) {
  if (runtime::HoldCount(Modelled(lock)) == 0) return runtime::Release(Modelled(lock));
  runtime::Unlocking(caller, Modelled(lock));
}

inline void BeforeDowngrade(const void* lock) {
  runtime::ChangeMode(Modelled(lock), runtime::Mode::kShared);
}

// An upgrade may let go of the lock on its way. AfterLock follows.
inline void BeforeUpgrade(runtime::Caller caller, const void* lock) {
  BeforeUnlock(caller, lock);
  BeforeLock(caller, lock, runtime::Mode::kExclusive);
}

}  // namespace racegate::annotations

#endif  // RACEGATE_ANNOTATIONS_SUPPORT_LOCK_H_
