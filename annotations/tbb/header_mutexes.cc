// The atomics inside these calls are skipped. They would order one reader after another, which the
// mutexes do not promise.

#include "annotations/tbb/header_mutexes.h"

#include <utility>

#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/sync.h"
#include "annotations/support/lock.h"
#include "annotations/support/scopes.h"
#include "annotations/tbb/library.h"

namespace racegate::annotations::tbb {
namespace {

using abi::Hook;
using runtime::Mode;

struct RwScopedLock : ScopedLock {
  bool is_writer;
};

constinit thread_local bool upgrading = false;

const RwScopedLock& ScopedLockOf(const HookedCall& call) {
  return *reinterpret_cast<const RwScopedLock*>(call.first);
}

// The mutex that a locking call takes.
const void* MutexOf(const HookedCall& call) {
  const bool scoped = call.hook == Hook::kScopedLock || call.hook == Hook::kScopedTryLock;
  return reinterpret_cast<const void*>(scoped ? call.second : call.first);
}

Mode ModeOf(const HookedCall& call) {
  return ModeFor(call.hook != Hook::kLockShared && call.hook != Hook::kTryLockShared &&
                 call.third != 0);
}

}  // namespace

void BeforeMutexCall(const HookedCall& call) {
  switch (call.hook) {
    case Hook::kConstructMutex:
      return runtime::Forget(Modelled(MutexOf(call)));
    case Hook::kLock:
    case Hook::kLockShared:
    case Hook::kScopedLock:
      BeforeLock(call.caller, MutexOf(call), ModeOf(call));
      break;
    case Hook::kUnlock:
      BeforeUnlock(call.caller, MutexOf(call));
      break;
    case Hook::kScopedUnlock:
      if (const void* mutex = ScopedLockOf(call).mutex) BeforeUnlock(call.caller, mutex);
      break;
    case Hook::kUpgrade:
      upgrading = !ScopedLockOf(call).is_writer;
      if (upgrading) BeforeUpgrade(call.caller, ScopedLockOf(call).mutex);
      break;
    case Hook::kDowngrade:
      if (ScopedLockOf(call).is_writer) BeforeDowngrade(ScopedLockOf(call).mutex);
      break;
    default:
      break;
  }
  BeginIgnoringAccesses();
  runtime::BeginIgnoringSync();
}

void AfterMutexCall(const HookedCall& call, bool result) {
  if (call.hook == Hook::kConstructMutex) return;
  runtime::EndIgnoringSync();
  EndIgnoringAccesses();
  switch (call.hook) {
    case Hook::kLock:
    case Hook::kLockShared:
    case Hook::kScopedLock:
      AfterLock(call.caller, MutexOf(call), ModeOf(call));
      break;
    case Hook::kTryLock:
    case Hook::kTryLockShared:
    case Hook::kScopedTryLock:
      AfterTryLock(call.caller, MutexOf(call), ModeOf(call), result);
      break;
    case Hook::kUpgrade:
      if (std::exchange(upgrading, false))
        AfterLock(call.caller, ScopedLockOf(call).mutex, Mode::kExclusive);
      break;
    default:
      break;
  }
}

}  // namespace racegate::annotations::tbb
