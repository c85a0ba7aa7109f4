// The calls with which programs describe their synchronization to ThreadSanitizer.
//
// They neither activate the runtime nor make a run count as checked: they announce no accesses.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/sync.h"

namespace racegate::annotations::tsan {
namespace {

using runtime::Address;
using runtime::Caller;
using runtime::Ignored;
using runtime::Mode;
using runtime::Wait;
using Pointer = const volatile void*;

constexpr unsigned kLinkerInitialized = 1 << 0;
constexpr unsigned kReadLock = 1 << 3;
constexpr unsigned kTryLock = 1 << 4;
constexpr unsigned kTryLockFailed = 1 << 5;
constexpr unsigned kRecursiveLock = 1 << 6;
constexpr unsigned kRecursiveUnlock = 1 << 7;
constexpr unsigned kSwitchWithoutEdge = 1 << 0;

runtime::SyncRef Annotated(Pointer object) {
  return {runtime::Space::kAnnotation, Address(object)};
}

Mode ModeOf(unsigned flags) { return (flags & kReadLock) != 0 ? Mode::kShared : Mode::kExclusive; }

Mode ModeIf(long is_writer) { return is_writer != 0 ? Mode::kExclusive : Mode::kShared; }

void BeginLockCode(Caller caller) { runtime::BeginIgnoreRegion(caller, Ignored::kLockCode); }
void EndLockCode() { runtime::EndIgnoreRegion(Ignored::kLockCode); }

// One that the linker has initialized may be in use already.
void CreateMutex(Caller caller, Pointer mutex, unsigned flags) {
  if ((flags & kLinkerInitialized) == 0) runtime::Initialize(caller, Annotated(mutex));
  runtime::Create(Annotated(mutex), runtime::Role::kMutex, "");
  if ((flags & kLinkerInitialized) != 0) runtime::DeclareStatic(Annotated(mutex));
}

// The next mutex at this address need not announce its creation, so its use is no misuse.
void DestroyMutex(Caller caller, Pointer mutex) {
  if (runtime::IsStatic(Annotated(mutex))) return;
  runtime::Destroy(caller, Annotated(mutex));
  runtime::Forget(Annotated(mutex));
}

// The address stands for a whole object of a library that is not instrumented.
void AccessExternal(Caller caller, void* object, void* user_pc, abi::Access access) {
  if (user_pc != nullptr) caller = Caller{Address(user_pc)};
  runtime::Access(caller, Address(object), 1, access);
}

}  // namespace

RACEGATE_EXPORT void __tsan_acquire(void* object) { runtime::Acquire(Annotated(object)); }

RACEGATE_EXPORT void __tsan_release(void* object) { runtime::Release(Annotated(object)); }

// A mutex's own accesses, between `pre` and `post`, are skipped. Its atomics still give their
// edges, against which the annotation is checked.

RACEGATE_EXPORT void __tsan_mutex_create(void* mutex, unsigned flags) {
  CreateMutex(RACEGATE_CALLER(), mutex, flags);
}

RACEGATE_EXPORT void __tsan_mutex_destroy(void* mutex, unsigned flags) {
  if ((flags & kLinkerInitialized) == 0) DestroyMutex(RACEGATE_CALLER(), mutex);
}

RACEGATE_EXPORT void __tsan_mutex_pre_lock(void* mutex, unsigned flags) {
  if ((flags & kLinkerInitialized) != 0) runtime::DeclareStatic(Annotated(mutex));
  if ((flags & kTryLock) == 0 && runtime::HoldCount(Annotated(mutex)) == 0) {
    runtime::WaitBegan(RACEGATE_CALLER(), Annotated(mutex), ModeOf(flags));
  }
  BeginLockCode(RACEGATE_CALLER());
}

RACEGATE_EXPORT void __tsan_mutex_post_lock(void* mutex, unsigned flags, int recursion) {
  EndLockCode();
  if ((flags & kTryLockFailed) != 0) return runtime::WaitCancelled(Annotated(mutex));
  const Wait wait = (flags & kTryLock) != 0 ? Wait::kMayGiveUp : Wait::kBlocking;
  for (int left = (flags & kRecursiveLock) != 0 ? recursion : 1; left > 0; --left) {
    runtime::Locked(RACEGATE_CALLER(), Annotated(mutex), ModeOf(flags), wait);
  }
}

// Returns how many levels were released.
RACEGATE_EXPORT int __tsan_mutex_pre_unlock(void* mutex, unsigned flags) {
  runtime::CheckHeldAs(RACEGATE_CALLER(), Annotated(mutex), ModeOf(flags));
  int levels = 0;
  do {
    runtime::Unlocking(RACEGATE_CALLER(), Annotated(mutex));
    ++levels;
  } while ((flags & kRecursiveUnlock) != 0 && runtime::HoldCount(Annotated(mutex)) > 0);
  BeginLockCode(RACEGATE_CALLER());
  return levels;
}

RACEGATE_EXPORT void __tsan_mutex_post_unlock(void*, unsigned) { EndLockCode(); }
RACEGATE_EXPORT void __tsan_mutex_pre_signal(void*, unsigned) { BeginLockCode(RACEGATE_CALLER()); }
RACEGATE_EXPORT void __tsan_mutex_post_signal(void*, unsigned) { EndLockCode(); }
RACEGATE_EXPORT void __tsan_mutex_pre_divert(void*, unsigned) { EndLockCode(); }
RACEGATE_EXPORT void __tsan_mutex_post_divert(void*, unsigned) { BeginLockCode(RACEGATE_CALLER()); }

RACEGATE_EXPORT void* __tsan_get_current_fiber() { return runtime::CurrentFiber(); }

RACEGATE_EXPORT void* __tsan_create_fiber(unsigned) {
  return runtime::CreateFiber(RACEGATE_CALLER());
}

RACEGATE_EXPORT void __tsan_destroy_fiber(runtime::Thread* fiber) { runtime::DestroyFiber(fiber); }

RACEGATE_EXPORT void __tsan_switch_to_fiber(runtime::Thread* fiber, unsigned flags) {
  runtime::SwitchToFiber(fiber, /*ordered=*/(flags & kSwitchWithoutEdge) == 0);
}

RACEGATE_EXPORT void __tsan_set_fiber_name(runtime::Thread* fiber, const char* name) {
  if (name != nullptr) runtime::NameFiber(fiber, name);
}

RACEGATE_EXPORT void __tsan_external_read(void* object, void* user_pc, void*) {
  AccessExternal(RACEGATE_CALLER(), object, user_pc, abi::Access::kRead);
}

RACEGATE_EXPORT void __tsan_external_write(void* object, void* user_pc, void*) {
  AccessExternal(RACEGATE_CALLER(), object, user_pc, abi::Access::kWrite);
}

RACEGATE_EXPORT const void* __tsan_external_register_tag(const char* type) { return type; }

RACEGATE_EXPORT void __tsan_ignore_thread_begin() {
  runtime::BeginIgnoreRegion(RACEGATE_CALLER(), Ignored::kAccesses);
}

RACEGATE_EXPORT void __tsan_ignore_thread_end() { runtime::EndIgnoreRegion(Ignored::kAccesses); }

// The older calls. Each begins with a file and a line, which the stack already tells.

#define RACEGATE_ANNOTATION(name, ...) \
  RACEGATE_EXPORT void name(const char*, int __VA_OPT__(, ) __VA_ARGS__)

RACEGATE_ANNOTATION(AnnotateHappensBefore, Pointer object) { runtime::Release(Annotated(object)); }
RACEGATE_ANNOTATION(AnnotateHappensAfter, Pointer object) { runtime::Acquire(Annotated(object)); }
RACEGATE_ANNOTATION(WTFAnnotateHappensBefore, Pointer object) {
  runtime::Release(Annotated(object));
}
RACEGATE_ANNOTATION(WTFAnnotateHappensAfter, Pointer object) {
  runtime::Acquire(Annotated(object));
}

RACEGATE_ANNOTATION(AnnotateRWLockCreate, Pointer lock) { CreateMutex(RACEGATE_CALLER(), lock, 0); }
RACEGATE_ANNOTATION(AnnotateRWLockCreateStatic, Pointer lock) {
  CreateMutex(RACEGATE_CALLER(), lock, kLinkerInitialized);
}
RACEGATE_ANNOTATION(AnnotateRWLockDestroy, Pointer lock) { DestroyMutex(RACEGATE_CALLER(), lock); }

RACEGATE_ANNOTATION(AnnotateRWLockAcquired, Pointer lock, long is_writer) {
  runtime::Locked(RACEGATE_CALLER(), Annotated(lock), ModeIf(is_writer), Wait::kBlocking);
}

RACEGATE_ANNOTATION(AnnotateRWLockReleased, Pointer lock, long is_writer) {
  runtime::CheckHeldAs(RACEGATE_CALLER(), Annotated(lock), ModeIf(is_writer));
  runtime::Unlocking(RACEGATE_CALLER(), Annotated(lock));
}

RACEGATE_ANNOTATION(AnnotateIgnoreReadsBegin) {
  runtime::BeginIgnoreRegion(RACEGATE_CALLER(), Ignored::kReads);
}
RACEGATE_ANNOTATION(AnnotateIgnoreReadsEnd) { runtime::EndIgnoreRegion(Ignored::kReads); }
RACEGATE_ANNOTATION(AnnotateIgnoreWritesBegin) {
  runtime::BeginIgnoreRegion(RACEGATE_CALLER(), Ignored::kWrites);
}
RACEGATE_ANNOTATION(AnnotateIgnoreWritesEnd) { runtime::EndIgnoreRegion(Ignored::kWrites); }
RACEGATE_ANNOTATION(AnnotateIgnoreSyncBegin) {
  runtime::BeginIgnoreRegion(RACEGATE_CALLER(), Ignored::kSync);
}
RACEGATE_ANNOTATION(AnnotateIgnoreSyncEnd) { runtime::EndIgnoreRegion(Ignored::kSync); }

RACEGATE_ANNOTATION(AnnotateBenignRace, Pointer address, const char*) {
  runtime::MarkBenign(Address(address), 1, /*exception=*/false);
}

RACEGATE_ANNOTATION(AnnotateBenignRaceSized, Pointer address, size_t size, const char*) {
  runtime::MarkBenign(Address(address), size, /*exception=*/false);
}

RACEGATE_ANNOTATION(WTFAnnotateBenignRaceSized, Pointer address, size_t size, const char*) {
  runtime::MarkBenign(Address(address), size, /*exception=*/false);
}

RACEGATE_ANNOTATION(AnnotateNewMemory, Pointer address, size_t size) {
  runtime::ForgetMemory(Address(address), size);
}

RACEGATE_ANNOTATION(AnnotateThreadName, const char* name) {
  if (name != nullptr) runtime::NameThread(name);
}

// These must link, but have no effect on races in ThreadSanitizer either.

#define RACEGATE_NO_EFFECT(name) \
  RACEGATE_EXPORT void name() {}

// clang-format off
RACEGATE_NO_EFFECT(__tsan_check_no_mutexes_held)
RACEGATE_NO_EFFECT(__tsan_external_assign_tag)
RACEGATE_NO_EFFECT(__tsan_external_register_header)
RACEGATE_NO_EFFECT(__tsan_flush_memory)
RACEGATE_NO_EFFECT(AnnotateCondVarSignal)
RACEGATE_NO_EFFECT(AnnotateCondVarSignalAll)
RACEGATE_NO_EFFECT(AnnotateCondVarWait)
RACEGATE_NO_EFFECT(AnnotateEnableRaceDetection)
RACEGATE_NO_EFFECT(AnnotateExpectRace)
RACEGATE_NO_EFFECT(AnnotateFlushExpectedRaces)
RACEGATE_NO_EFFECT(AnnotateFlushState)
RACEGATE_NO_EFFECT(AnnotateMemoryIsInitialized)
RACEGATE_NO_EFFECT(AnnotateMemoryIsUninitialized)
RACEGATE_NO_EFFECT(AnnotateMutexIsNotPHB)
RACEGATE_NO_EFFECT(AnnotateMutexIsUsedAsCondVar)
RACEGATE_NO_EFFECT(AnnotateNoOp)
RACEGATE_NO_EFFECT(AnnotatePCQCreate)
RACEGATE_NO_EFFECT(AnnotatePCQDestroy)
RACEGATE_NO_EFFECT(AnnotatePCQGet)
RACEGATE_NO_EFFECT(AnnotatePCQPut)
RACEGATE_NO_EFFECT(AnnotatePublishMemoryRange)
RACEGATE_NO_EFFECT(AnnotateTraceMemory)
RACEGATE_NO_EFFECT(AnnotateUnpublishMemoryRange)
// clang-format on

// These describe the report that a callback has been given. racegate makes none in the process.

#define RACEGATE_NO_REPORT(name) \
  RACEGATE_EXPORT uintptr_t name() { return 0; }

// clang-format off
RACEGATE_NO_REPORT(__tsan_get_current_report)
RACEGATE_NO_REPORT(__tsan_get_report_data)
RACEGATE_NO_REPORT(__tsan_get_report_loc)
RACEGATE_NO_REPORT(__tsan_get_report_mop)
RACEGATE_NO_REPORT(__tsan_get_report_mutex)
RACEGATE_NO_REPORT(__tsan_get_report_stack)
RACEGATE_NO_REPORT(__tsan_get_report_thread)
RACEGATE_NO_REPORT(__tsan_get_report_unique_tid)
// clang-format on

RACEGATE_EXPORT const char* ThreadSanitizerQuery(const char* query) {
  return std::string_view(query) == "pure_happens_before" ? "1" : "0";
}

RACEGATE_EXPORT int RunningOnValgrind() { return 0; }
RACEGATE_EXPORT double ValgrindSlowdown() { return 1; }

}  // namespace racegate::annotations::tsan
