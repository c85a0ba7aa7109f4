// dlopen and dlclose.
//
// The loader runs constructors and destructors under one lock. That gives these edges, unless those
// functions neither access checked memory nor synchronize:
//
//   - from a library's constructors to the return of each dlopen of it;
//   - from each dlclose to the destructors that a later one runs;
//   - from the constructors and destructors of one call to those of the next.
//
// The loader's lock is hidden inside the real calls. So these take a lock of their own around it,
// under which the edges are made in the order of the real calls.

#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <optional>
#include <tuple>
#include <utility>

#include "analyzer/base/backports/loaded_objects.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/engine/clocks/clock.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/clocks/timeline.h"
#include "analyzer/records/libraries.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/interceptors/blocking.h"
#include "analyzer/runtime/memory/heap.h"
#include "analyzer/runtime/modules/deep_binding.h"
#include "analyzer/runtime/modules/find_object.h"
#include "analyzer/runtime/modules/library_search.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/process/libraries.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"
#include "analyzer/runtime/unchecked_calls/unchecked_calls.h"

namespace racegate::runtime {

namespace {

// Its address names the sync object of its constructors.
struct Library {
  bool was_loaded = false;  // By a dlopen, so that a dlclose may unload it.
  uint32_t opens = 0;       // The program's, that it has not closed.
  uint32_t own_opens = 0;   // They end with the program's last.
};

constinit base::SpinLock libraries_lock;
constinit base::Lazy<base::OrderedMap<const void*, Library>> libraries;  // By handle.

template <typename Change>
auto ChangeLibrary(const void* handle, const Change& change) {
  const Scope if_possible;
  const std::lock_guard hold(libraries_lock);
  return change((*libraries)[handle]);
}

SyncRef ConstructorsOf(const Library& library) { return {Space::kModel, Address(&library)}; }

constinit char loader_objects[2];
SyncRef LoaderRuns() { return {Space::kModel, Address(&loader_objects[0])}; }
SyncRef LibraryCloses() { return {Space::kModel, Address(&loader_objects[1])}; }

// It changes with anything that the thread does which an edge could order.
using Activity = std::tuple<engine::Epoch, uint64_t, uint64_t, uint64_t>;

Activity ActivitySoFar() {
  const Scope thread;
  if (!thread) return {};
  Flush(*thread);
  return {thread->timeline.Now(), thread->timeline.ForkJoinEdges(), thread->totals.accesses,
          thread->totals.syncs};
}

void CopyEdges(SyncRef from, SyncRef to) {
  const Scope thread;
  if (!thread) return;
  const engine::Clock released = LockedObject(from).Get().clock;
  LockedObject(to).Get().clock = released;
}

// For a dlclose that may run destructors. Whether it will is known only afterwards.
template <typename RealClose>
int CloseAfterOthers(const RealClose& real_close) {
  std::optional<engine::Timeline> before;
  if (const Scope thread; thread) before = thread->timeline;
  Acquire(LibraryCloses());
  Acquire(LoaderRuns());
  const Activity activity = ActivitySoFar();
  const int result = real_close();
  const bool ran_destructors = ActivitySoFar() != activity;
  if (ran_destructors) Release(LoaderRuns());
  if (const Scope thread; thread && before) {
    if (!ran_destructors && before->Now() == thread->timeline.Now()) thread->timeline = *before;
    before.reset();
  }
  return result;
}

// The process of the thread that holds the lock, so that it is free in the child of a fork.
constinit std::atomic<uint32_t> loader_lock_holder{0};

class LoaderCall;
constinit thread_local LoaderCall* current_loader_call = nullptr;

// A call of the program. One from a constructor or destructor is nested in another.
class LoaderCall {
 public:
  explicit LoaderCall(Caller caller)
      : caller_(caller), outer_(std::exchange(current_loader_call, this)) {
    Lock();
  }
  ~LoaderCall() {
    current_loader_call = outer_;
    if (!holds_lock_) return;
    loader_lock_holder = 0;
    FutexWake(caller_, &loader_lock_holder, FUTEX_WAKE_PRIVATE, INT32_MAX, FUTEX_BITSET_MATCH_ANY);
  }
  LoaderCall(const LoaderCall&) = delete;
  LoaderCall& operator=(const LoaderCall&) = delete;

  void* Open(const char* name, int mode) {
    name_ = name;
    binds_deep_ = (mode & RTLD_DEEPBIND) != 0;
    void* handle = RACEGATE_REAL(dlopen)(name, mode);
    Lock();
    if (handle == nullptr) return nullptr;
    const bool ran_constructors = !loaded_.empty() && ActivitySoFar() != before_constructors_;
    if (ran_constructors) Release(LoaderRuns());
    for (const link_map* module : loaded_) {
      const SyncRef constructors = ChangeLibrary(module, [](Library& library) {
        library.was_loaded = true;
        return ConstructorsOf(library);
      });
      Forget(constructors);
      // The constructors of the libraries that it needs may have run in an earlier call.
      ran_constructors ? Release(constructors) : CopyEdges(LoaderRuns(), constructors);
    }
    Acquire(ChangeLibrary(handle, [](Library& library) {
      ++library.opens;
      return ConstructorsOf(library);
    }));
    return handle;
  }

  // The loader has relocated all that this call loads, and now runs this module's constructors.
  void Initializing(uintptr_t address) {
    link_map* module = LinkMapAt(address);
    if (name_ == nullptr || module == nullptr) return;
    if (loaded_.empty()) {
      Lock();
      if (binds_deep_) RebindAllLoaded(module);
      Acquire(LoaderRuns());
      before_constructors_ = ActivitySoFar();
    }
    const Scope if_possible;
    loaded_.push_back(module);
  }

  int Close(void* handle) {
    const auto [may_unload, own_opens] = ChangeLibrary(handle, [](Library& library) {
      library.opens -= library.opens != 0 ? 1 : 0;
      const bool is_last = library.opens == 0;
      return std::pair(is_last && library.was_loaded,
                       is_last ? std::exchange(library.own_opens, 0) : 0);
    });
    Release(LibraryCloses());
    if (const Scope thread; thread) CheckLazyCalls();
    const auto real_close = [&] {
      for (uint32_t i = 0; i < own_opens; ++i) RACEGATE_REAL(dlclose)(handle);
      return RACEGATE_REAL(dlclose)(handle);
    };
    const int result = may_unload ? CloseAfterOthers(real_close) : real_close();
    RefreshLoadedObjects();
    if (const Scope thread; thread) {
      Flush(*thread);
      for (const Module* module : DropUnloadedModules())
        ForgetBytes(*thread, module->begin, module->end);
    }
    return result;
  }

 private:
  // It gives up in the end, and is then tried again later. This thread may hold the loader's own
  // lock, in a constructor of a library that libc has loaded, while the holder waits for that.
  void Lock() {
    constexpr timespec kPatience{.tv_sec = 1, .tv_nsec = 0};
    for (const LoaderCall* call = this; call != nullptr; call = call->outer_) {
      if (call->holds_lock_) return;
    }
    const auto process = static_cast<uint32_t>(base::SystemCall(SYS_getpid));
    while (loader_lock_holder.exchange(process) == process) {
      if (FutexWait(caller_, &loader_lock_holder, FUTEX_WAIT_PRIVATE, process, &kPatience,
                    FUTEX_BITSET_MATCH_ANY) == -ETIMEDOUT) {
        return;
      }
    }
    holds_lock_ = true;
  }

  // The loader has appended the library that was asked for to its list, and then its dependencies.
  void RebindAllLoaded(link_map* one_of_them) const {
    link_map* opened = one_of_them;
    while (opened != nullptr && records::FileNameOf(opened->l_name) != records::FileNameOf(name_))
      opened = opened->l_prev;
    for (const link_map* module = opened; module != nullptr; module = module->l_next)
      RestoreInterception(*module, *opened);
  }

  Caller caller_;
  LoaderCall* outer_;
  bool holds_lock_ = false;
  const char* name_ = nullptr;
  bool binds_deep_ = false;
  Activity before_constructors_;
  base::Vector<link_map*> loaded_;
};

bool IsRuntimesCall(Caller caller) {
  return LinkMapAt(static_cast<uintptr_t>(caller)) == base::OwnLinkMap();
}

// Opens the library that the program's own call is about to, so that this only finds it loaded.
void OpenAhead(Caller caller, const char* name, int mode) {
  LoaderCall call(caller);
  void* handle = std::strchr(name, '/') == nullptr ? call.Open(name, mode | RTLD_NOLOAD) : nullptr;
  if (handle == nullptr) {
    if (const std::optional<base::String> seen = AsSeenBy(caller, name))
      handle = call.Open(seen->c_str(), mode);
  }
  if (handle != nullptr) ChangeLibrary(handle, [](Library& library) { ++library.own_opens; });
}

}  // namespace

// The start files of every module call this, if it exists, after relocation and before the module's
// constructors.
RACEGATE_EXPORT void __gmon_start__() {
  RefreshLoadedObjects();
  if (current_loader_call != nullptr)
    current_loader_call->Initializing(static_cast<uintptr_t>(RACEGATE_CALLER()));
  ExamineNewModules();
}

RACEGATE_INTERCEPTOR(void*, dlopen, const char* name, int mode) {
  const Caller caller = RACEGATE_CALLER();
  if (name != nullptr && !IsRuntimesCall(caller)) {
    if (!DependsOnCaller(name)) return LoaderCall(caller).Open(name, mode);
    OpenAhead(caller, name, mode);
  }
  // The loader must see the program's own return address.
  const auto real = RACEGATE_REAL_AS(decltype(&Intercept_dlopen), dlopen);
  [[clang::musttail]] return real(name, mode);
}

RACEGATE_INTERCEPTOR(int, dlclose, void* handle) {
  const Caller caller = RACEGATE_CALLER();
  return IsRuntimesCall(caller) ? RACEGATE_REAL(dlclose)(handle) : LoaderCall(caller).Close(handle);
}

}  // namespace racegate::runtime
