// libgomp's locks and critical sections, and the lock for what no atomic instruction can do.

#include "analyzer/runtime/api/sync.h"
#include "annotations/libgomp/library.h"
#include "annotations/support/lock.h"
#include "annotations/support/signal.h"

namespace racegate::annotations::libgomp {
namespace {

// These stand for locks inside libgomp. Reports call them by their symbols.
constinit char unnamed_critical __asm__("omp_critical") = 0;
constinit char atomic_fallback __asm__("omp_atomic") = 0;

void Set(const auto& call, void* lock) {
  BeforeLock(call.caller, lock, runtime::Mode::kExclusive);
  call(lock);
  AfterLock(call.caller, lock, runtime::Mode::kExclusive);
}

// Its holder takes it again with no wait.
void SetNested(const auto& call, void* lock) {
  if (runtime::HoldCount(Modelled(lock)) == 0) return Set(call, lock);
  call(lock);
  AfterLock(call.caller, lock, runtime::Mode::kExclusive);
}

// Returns the depth of a nested lock.
int Test(const auto& call, void* lock) {
  const int depth = call(lock);
  AfterTryLock(call.caller, lock, runtime::Mode::kExclusive, depth != 0);
  return depth;
}

void Unset(const auto& call, void* lock) {
  BeforeUnlock(call.caller, lock);
  call(lock);
}

void InitializeOrDestroy(const auto& call, void* lock) {
  runtime::Forget(Modelled(lock));
  call(lock);
}

template <const char* kLock>
void Enter(const auto& call) {
  BeforeLock(call.caller, kLock, runtime::Mode::kExclusive);
  call();
  AfterLock(call.caller, kLock, runtime::Mode::kExclusive);
}

template <const char* kLock>
void Leave(const auto& call) {
  BeforeUnlock(call.caller, kLock);
  call();
}

}  // namespace

RACEGATE_LIBGOMP(GOMP_critical_start, "GOMP_1.0", Enter<&unnamed_critical>, void, (), ())
RACEGATE_LIBGOMP(GOMP_critical_end, "GOMP_1.0", Leave<&unnamed_critical>, void, (), ())
RACEGATE_LIBGOMP(GOMP_atomic_start, "GOMP_1.0", Enter<&atomic_fallback>, void, (), ())
RACEGATE_LIBGOMP(GOMP_atomic_end, "GOMP_1.0", Leave<&atomic_fallback>, void, (), ())
RACEGATE_LIBGOMP(GOMP_critical_name_start, "GOMP_1.0", Set, void, (void* lock), (lock))
RACEGATE_LIBGOMP(GOMP_critical_name_end, "GOMP_1.0", Unset, void, (void* lock), (lock))

// For C, and for Fortran.
#define RACEGATE_LOCK_CALL(symbol, model, result)                          \
  RACEGATE_LIBGOMP(symbol, "OMP_3.0", model, result, (void* lock), (lock)) \
  RACEGATE_LIBGOMP(symbol##_, "OMP_3.0", model, result, (void* lock), (lock))

RACEGATE_LOCK_CALL(omp_init_lock, InitializeOrDestroy, void)
RACEGATE_LOCK_CALL(omp_destroy_lock, InitializeOrDestroy, void)
RACEGATE_LOCK_CALL(omp_set_lock, Set, void)
RACEGATE_LOCK_CALL(omp_test_lock, Test, int)
RACEGATE_LOCK_CALL(omp_unset_lock, Unset, void)
RACEGATE_LOCK_CALL(omp_init_nest_lock, InitializeOrDestroy, void)
RACEGATE_LOCK_CALL(omp_destroy_nest_lock, InitializeOrDestroy, void)
RACEGATE_LOCK_CALL(omp_set_nest_lock, SetNested, void)
RACEGATE_LOCK_CALL(omp_test_nest_lock, Test, int)
RACEGATE_LOCK_CALL(omp_unset_nest_lock, Unset, void)

}  // namespace racegate::annotations::libgomp
