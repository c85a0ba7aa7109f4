// What libc++.so and libc++abi.so synchronize with neither POSIX nor their headers. The offsets are
// part of their ABI.

#include "annotations/standard_library/libcxx.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unwind.h>

#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "analyzer/runtime/api/loader.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/windows.h"
#include "annotations/standard_library/reference_count.h"
#include "annotations/support/interpose.h"
#include "annotations/support/scopes.h"

namespace racegate::annotations {

namespace {

std::atomic<long>& OwnersOfException(void* thrown) {
  return FieldAt<std::atomic<long>>(thrown, -120);
}

// What ends a handler, in one copy of a C++ library.
struct Handlers {
  static Handlers In(void* handle) {
    const runtime::OwnLoaderCalls own_calls;
    return {dlsym(handle, "__cxa_end_catch"), dlsym(handle, "__cxa_current_primary_exception")};
  }

  void* end_catch;
  void* share_current;  // Null in libstdc++.
};

bool IsHandling(void* handle) {
  void* current_type = dlsym(handle, "__cxa_current_exception_type");
  return current_type != nullptr && reinterpret_cast<void* (*)()>(current_type)() != nullptr;
}

void Close(void* handle) {
  if (handle != nullptr) dlclose(handle);
}

// Plug-ins may each bring a copy. After a tail call the caller says nothing of which is meant.
Handlers FindPrivateHandlers(runtime::Caller caller) {
  const runtime::OwnLoaderCalls own_calls;
  Dl_info module;
  void* handle = dladdr(std::bit_cast<void*>(caller), &module) != 0
                     ? dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                     : nullptr;
  if (handle == nullptr || !IsHandling(handle)) {
    if (void* handling = OpenLoadedLibrary(IsHandling))
      std::swap(handle, handling), Close(handling);
  }
  const Handlers found = handle != nullptr ? Handlers::In(handle) : Handlers{};
  Close(handle);
  return found;
}

// __shared_count, the base of a future's state and of a locale's facets.
struct Counted {
  struct Methods {
    void* destructors[2];
    void (*on_last_release)(Counted*);
  };

  const Methods* methods;
  std::atomic<long> other_owners;
};

// A reference of ours to a promise's state, which outlasts the one that libc++ drops at thread
// exit.
struct KeptState {
  Counted* state;
  KeptState* next;
  bool library_is_done;
};

constinit pthread_key_t kept_states;

// libc++'s own key may come after this one, so the first round of destructors is let pass.
void DropKeptStates(void* first) {
  auto* kept = static_cast<KeptState*>(first);
  if (!std::exchange(kept->library_is_done, true))
    return void(pthread_setspecific(kept_states, kept));
  for (; kept != nullptr; std::free(std::exchange(kept, kept->next))) {
    if (DropUnlessLast(kept->state->other_owners, 0L)) continue;
    kept->state->methods->on_last_release(kept->state);
  }
}

struct OnceRoutine {
  runtime::SyncRef flag;
  void (*routine)(void*);
  void* argument;
  OnceRoutine* outer;
};

constinit thread_local OnceRoutine* running_once = nullptr;

void EndOnceRoutine() {
  runtime::Release(running_once->flag);
  runtime::EndSharedWork();
  running_once = running_once->outer;
}

// Stands in for a destructor, which would need to know whose unwinder is at work.
extern "C" __attribute__((used)) _Unwind_Reason_Code
RacegateLibcxxOncePersonality(int, _Unwind_Action actions, uint64_t, void*, void*) {
  if ((actions & _UA_CLEANUP_PHASE) != 0) EndOnceRoutine();
  return _URC_CONTINUE_UNWIND;
}

// Called inside WithoutEdges, which an exception leaves as well.
__attribute__((noinline)) void RunOnce(void* data) {
  asm(".cfi_personality 0x1b, RacegateLibcxxOncePersonality");
  auto& once = *static_cast<OnceRoutine*>(data);
  once.outer = std::exchange(running_once, &once);
  runtime::EndIgnoringSync();
  runtime::BeginSharedWork();
  runtime::Acquire(once.flag);
  once.routine(once.argument);
  EndOnceRoutine();
  runtime::BeginIgnoringSync();
}

}  // namespace

RACEGATE_INTERPOSE_LIBCXX("__cxa_decrement_exception_refcount", void, DropException,
                          (void* thrown)) {
  if (thrown != nullptr && runtime::IsActive() && DropUnlessLast(OwnersOfException(thrown))) return;
  real_DropException(thrown);
}

RACEGATE_INTERPOSE_LIBCXX("__cxa_end_catch", void, EndCatch, ()) {
  static constinit std::atomic<void*> global_end{nullptr};
  static constinit std::atomic<void*> global_share{nullptr};
  Handlers handlers{global_end, global_share};
  if (handlers.end_catch == nullptr) {
    handlers = Handlers::In(RTLD_DEFAULT);
    global_share = handlers.share_current;
    global_end = handlers.end_catch;
  }
  if (handlers.end_catch == nullptr) handlers = FindPrivateHandlers(RACEGATE_CALLER());
  if (handlers.end_catch == nullptr) return real_EndCatch();

  // This takes a reference. If others share the exception, it outlasts the handler's.
  void* thrown = handlers.share_current != nullptr && runtime::IsActive()
                     ? reinterpret_cast<void* (*)()>(handlers.share_current)()
                     : nullptr;
  if (thrown != nullptr && OwnersOfException(thrown) == 2) {
    runtime::Acquire(Atomic(&OwnersOfException(thrown)));
    --OwnersOfException(std::exchange(thrown, nullptr));
  }
  reinterpret_cast<void (*)()>(handlers.end_catch)();
  if (thrown != nullptr) __racegate_DropException(thrown);
}

// Its counts are one less than the references.
RACEGATE_INTERPOSE_LIBCXX("_ZNSt3__119__shared_weak_count14__release_weakEv", void, ReleaseWeak,
                          (void* counts)) {
  if (runtime::IsActive() && DropUnlessLast(FieldAt<std::atomic<long>>(counts, 16), 0L)) return;
  real_ReleaseWeak(counts);
}

RACEGATE_INTERPOSE_LIBCXX("_ZNSt3__119__shared_weak_count4lockEv", void*, LockWeak,
                          (void* counts)) {
  void* locked = real_LockWeak(counts);
  if (locked != nullptr) runtime::Acquire(Atomic(&FieldAt<long>(counts, 8)));
  return locked;
}

RACEGATE_INTERPOSE_LIBCXX("_ZNSt3__16localeD1Ev", void, DestroyLibcxxLocale, (Counted * *locale)) {
  if (runtime::IsActive() && DropUnlessLast((*locale)->other_owners, 0L)) return;
  real_DestroyLibcxxLocale(locale);
}

RACEGATE_INTERPOSE_LIBCXX(
    "_ZNSt3__115__thread_struct27__make_ready_at_thread_exitEPNS_17__assoc_sub_stateE", void,
    MakeReadyAtThreadExit, (void* thread, Counted* state)) {
  real_MakeReadyAtThreadExit(thread, state);
  auto* kept =
      runtime::IsActive() ? static_cast<KeptState*>(std::malloc(sizeof(KeptState))) : nullptr;
  if (kept == nullptr) return;
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  WithoutEdges(
      [] { pthread_once(&once, [] { pthread_key_create(&kept_states, DropKeptStates); }); });
  ++state->other_owners;
  *kept = {state, static_cast<KeptState*>(pthread_getspecific(kept_states)), false};
  pthread_setspecific(kept_states, kept);
}

RACEGATE_INTERPOSE_LIBCXX("_ZNSt3__111__call_onceERVmPvPFvS2_E", void, CallOnce,
                          (void* flag, void* argument, void (*routine)(void*))) {
  OnceRoutine once{Atomic(flag), routine, argument, nullptr};
  WithoutEdges([&] { real_CallOnce(flag, &once, RunOnce); });
  runtime::Acquire(once.flag);
}

// True for the last to arrive, which then tells the others through an atomic in the header.
RACEGATE_INTERPOSE_LIBCXX(
    "_ZNSt3__131__arrive_barrier_algorithm_baseEPNS_24__barrier_algorithm_baseEh", bool,
    ArriveAtBarrier, (void* barrier, uint8_t phase)) {
  runtime::Release(Modelled(barrier));
  const bool last = real_ArriveAtBarrier(barrier, phase);
  if (last) runtime::Acquire(Modelled(barrier));
  return last;
}

}  // namespace racegate::annotations
