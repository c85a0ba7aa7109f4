// What an arena calls on threads of its own choice: the function given to task_arena::execute,
// which a worker runs if the arena is full, and scheduler observers.

#include <pthread.h>

#include <atomic>
#include <cstdint>

#include "analyzer/base/allocator.h"
#include "annotations/support/scopes.h"
#include "annotations/support/signal.h"
#include "annotations/tbb/library.h"
#include "annotations/tbb/running_task.h"

namespace racegate::annotations::tbb {
namespace {

struct Delegate {
  struct Vtable {
    bool (*call)(const Delegate*);
  };
  const Vtable* vtable;
};

struct WatchedDelegate : Delegate {
  const Delegate* real;
  pthread_t caller = pthread_self();
  ForkJoinSignal called{};
  ForkJoinSignal returned{};
};

bool CallDelegate(const Delegate* delegate) {
  const auto& watched = *static_cast<const WatchedDelegate*>(delegate);
  watched.called.Acquire();
  const runtime::Window* outer = runtime::InnermostWindow();
  const AtScopeExit release([&] {
    // A worker goes back to the library.
    if (pthread_self() != watched.caller) runtime::EndContinuationsAbove(outer);
    watched.returned.Release();
  });
  return watched.real->vtable->call(watched.real);
}

constexpr Delegate::Vtable kDelegateVtable = {CallDelegate};

struct Observer {
  struct Vtable {
    void (*on_entry)(Observer*, bool is_worker);
    void (*on_exit)(Observer*, bool is_worker);
  };
  const Vtable* vtable = nullptr;
  // The library's record of an active observer. The program's observer has its stand-in here.
  std::atomic<void*> proxy{nullptr};
  std::atomic<intptr_t> busy{0};
  Arena* arena = nullptr;
};

struct WatchedObserver : Observer {
  Observer* real = nullptr;
  Signal enabled;
  Signal called;
};

template <auto kMethod>
void CallObserver(Observer* observer, bool is_worker) {
  const auto& watched = *static_cast<WatchedObserver*>(observer);
  watched.enabled.Acquire();
  (watched.real->vtable->*kMethod)(watched.real, is_worker);
  watched.called.Release();
}

constexpr Observer::Vtable kObserverVtable = {CallObserver<&Observer::Vtable::on_entry>,
                                              CallObserver<&Observer::Vtable::on_exit>};

}  // namespace

RACEGATE_TBB("7executeERNS0_2d115task_arena_baseERNS2_13delegate_baseE", void, TbbExecute,
             (Arena * arena, const Delegate* delegate)) {
  const WatchedDelegate watched{{&kDelegateVtable}, delegate};
  watched.called.Release();
  const AtScopeExit acquire([&] { watched.returned.Acquire(); });
  real_TbbExecute(arena, &watched);
}

RACEGATE_TBB("7observeERNS0_2d123task_scheduler_observerEb", void, TbbObserve,
             (Observer * observer, bool enable)) {
  auto* watched = static_cast<WatchedObserver*>(enable ? observer->proxy.load()
                                                       : observer->proxy.exchange(nullptr));
  if (enable) {
    if (watched == nullptr) {
      watched = base::New<WatchedObserver>();
      watched->vtable = &kObserverVtable;
      watched->arena = observer->arena;
      watched->real = observer;
      observer->proxy = watched;
    }
    watched->enabled.Release();
    real_TbbObserve(watched, true);
  } else if (watched != nullptr) {
    real_TbbObserve(watched, false);  // Waits for the calls in progress.
    watched->called.Acquire();
    base::Delete(watched);
  }
}

}  // namespace racegate::annotations::tbb
