// What libstdc++.so synchronizes with neither POSIX nor its headers. The offsets are part of its
// ABI.

#include <unwind.h>

#include <atomic>
#include <cstdint>
#include <utility>

#include "analyzer/runtime/api/process.h"
#include "annotations/standard_library/reference_count.h"
#include "annotations/support/interpose.h"

namespace racegate::annotations {

namespace {

constexpr uint64_t kPrimaryException = 0x474e5543432b2b00;  // "GNUCC++" and a zero.
constexpr uint64_t kRethrownException = kPrimaryException + 1;

std::atomic<int>& ReferencesTo(void* thrown) { return FieldAt<std::atomic<int>>(thrown, -128); }

void CleanUp(_Unwind_Exception* exception) {
  if (exception->exception_cleanup != nullptr) {
    exception->exception_cleanup(_URC_FOREIGN_EXCEPTION_CAUGHT, exception);
  }
}

// The control block of a shared_ptr, which instrumented code counts on too.
struct SharedCounts {
  struct Methods {
    void* destructors[2];
    void (*dispose)(SharedCounts*);
    void (*destroy)(SharedCounts*);
  };

  const Methods* methods;
  std::atomic<int> owners;
  std::atomic<int> watchers;  // The owners together count as one.
};

// __future_base::_State_baseV2::_Make_ready.
struct ReadyAtThreadExit {
  void* next;
  void (*callback)(void*);
  void* state;
  SharedCounts* counts;
};

constinit std::atomic<void (*)(void*)> make_ready{nullptr};

void DropWatcher(SharedCounts* counts) {
  if (!DropUnlessLast(counts->watchers)) counts->methods->destroy(counts);
}

// Holds references of its own meanwhile, so that the library's are never the last.
void MakeReady(void* argument) {
  constexpr ptrdiff_t kStatusOffset = 16;
  const auto& entry = *static_cast<ReadyAtThreadExit*>(argument);
  SharedCounts* counts = entry.counts;
  ++counts->watchers;
  int owners = counts->owners;
  while (owners != 0 && !counts->owners.compare_exchange_weak(owners, owners + 1)) {
  }
  if (owners != 0) runtime::Release(Atomic(&FieldAt<int>(entry.state, kStatusOffset)));
  make_ready.load()(argument);
  if (owners != 0 && !DropUnlessLast(counts->owners)) {
    counts->owners = 0;
    counts->methods->dispose(counts);
    DropWatcher(counts);
  }
  DropWatcher(counts);
}

}  // namespace

RACEGATE_INTERPOSE_VERSION("libstdc++", "_ZNSt15__exception_ptr13exception_ptr10_M_releaseEv",
                           "CXXABI_1.3.13", void, ReleaseExceptionPointer, (void** thrown)) {
  if (*thrown != nullptr && runtime::IsActive() && DropUnlessLast(ReferencesTo(*thrown))) return;
  real_ReleaseExceptionPointer(thrown);
}

// The end of a handler calls this.
RACEGATE_INTERPOSE_VERSION("libgcc_s", "_Unwind_DeleteException", "GCC_3.0", void, DeleteException,
                           (_Unwind_Exception * exception)) {
  constexpr ptrdiff_t kPrimaryOffset = -80;
  if (!runtime::IsActive() || (exception->exception_class | 1) != kRethrownException) {
    return real_DeleteException(exception);
  }
  void* thrown = exception + 1;
  if (exception->exception_class == kRethrownException) {
    thrown = FieldAt<void*>(exception, kPrimaryOffset);
    ++ReferencesTo(thrown);
    CleanUp(exception);
  }
  if (!DropUnlessLast(ReferencesTo(thrown))) CleanUp(static_cast<_Unwind_Exception*>(thrown) - 1);
}

RACEGATE_INTERPOSE_VERSION("libstdc++", "_ZNSt13__future_base13_State_baseV211_Make_ready6_M_setEv",
                           "GLIBCXX_3.4.21", void, SetReadyAtThreadExit,
                           (ReadyAtThreadExit * entry)) {
  real_SetReadyAtThreadExit(entry);
  if (runtime::IsActive()) make_ready = std::exchange(entry->callback, MakeReady);
}

// The last locale with a user's facet destroys it.
RACEGATE_INTERPOSE_VERSION("libstdc++", "_ZNSt6localeD1Ev", "GLIBCXX_3.4", void, DestroyLocale,
                           (std::atomic<int> * *locale)) {
  static constinit Original<std::atomic<int>* const*()> classic{"libstdc++",
                                                                "_ZNSt6locale7classicEv"};
  if (runtime::IsActive() && *locale != *classic() && DropUnlessLast(**locale)) return;
  real_DestroyLocale(locale);
}

}  // namespace racegate::annotations
