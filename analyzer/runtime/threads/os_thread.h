// The runtime's side of an operating-system thread, and the door into the runtime.
//
// All state is touched inside a Scope. That gives three guarantees: the runtime never re-enters
// itself through an interceptor, signals wait until it leaves, and a thread that stops the world
// finds every structure consistent and every internal lock free.

#ifndef RACEGATE_ANALYZER_RUNTIME_THREADS_OS_THREAD_H_
#define RACEGATE_ANALYZER_RUNTIME_THREADS_OS_THREAD_H_

#include <sys/types.h>

#include <atomic>
#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/base/containers.h"

namespace racegate::runtime {

class Thread;

struct Workspace;

struct OsThread {
  enum class State : uint8_t {
    kUnknown,  // Not seen yet, or the runtime is passive.
    kOutside,
    kInside,
    kParked,  // Inside, but waiting for the world to resume, with nothing half done.
    kMuted,   // In the allocator or the like, whose own calls mean nothing to us.
    kEnded,
  };

  // Only its thread writes it. A thread that stops the world reads it.
  std::atomic<State> state;
  // One bit for each signal that is blocked until the thread leaves. Its handlers write it.
  // SIGKILL's bit is set while there is a watcher, so that it costs Leave no test of its own.
  std::atomic<uint64_t> deferred_signals;
  uintptr_t deepest_entry;
  bool in_atomic;
  bool is_own;  // It is the runtime's, and runs none of the program's code.
  bool announces_fibers;
  bool routine_has_returned;

  // The rest belongs to its thread, or to one that has stopped the world.
  Thread* thread;  // The fiber that it runs now.
  Thread* own_thread;
  abi::StackContext* stack_context;  // Null until instrumented code runs.
  Workspace* workspace;
  pid_t kernel_id;
  uintptr_t stack_begin;
  uintptr_t stack_end;
  OsThread* next;
  OsThread* previous;

  bool OnStack(uintptr_t address) const { return address - stack_begin < stack_end - stack_begin; }
  // Relaxed: for its own thread.
  State GetState() const { return state.load(std::memory_order_relaxed); }
};

extern constinit thread_local OsThread this_os_thread;

// Any of these makes a thread enter the slow way, which has a fence of its own.
inline constexpr uint8_t kWorldIsStopped = 1;
inline constexpr uint8_t kNoMembarrier = 2;
extern constinit std::atomic<uint8_t> entry_flags;

inline uintptr_t StackPointer() { return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)); }

namespace internal {
bool EnterUnusually();
void TouchStack(uintptr_t stack_pointer);
void Park();
__attribute__((preserve_most)) void LeaveUnusually();
}  // namespace internal

// Returns false if the call must be ignored.
__attribute__((always_inline)) inline bool Enter() {
  OsThread& os_thread = this_os_thread;
  if (os_thread.GetState() != OsThread::State::kOutside) [[unlikely]]
    return internal::EnterUnusually();
  if (StackPointer() < os_thread.deepest_entry) [[unlikely]]
    internal::TouchStack(StackPointer());
  // Relaxed, with no fence: StopWorld makes every thread run one, so either it sees this store or
  // the load below sees its flag.
  os_thread.state.store(OsThread::State::kInside, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (entry_flags.load(std::memory_order_acquire) != 0) [[unlikely]]
    internal::Park();
  return true;
}

__attribute__((always_inline)) inline void Leave() {
  OsThread& os_thread = this_os_thread;
  os_thread.state.store(OsThread::State::kOutside, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  // Relaxed: only this thread's handlers write it.
  if (os_thread.deferred_signals.load(std::memory_order_relaxed) != 0) [[unlikely]] {
    internal::LeaveUnusually();
  }
}

// For work that makes no call. Returns false unless Enter would have nothing else to do.
__attribute__((always_inline)) inline bool TryEnter() {
  OsThread& os_thread = this_os_thread;
  if (os_thread.GetState() != OsThread::State::kOutside) return false;
  // As in Enter.
  os_thread.state.store(OsThread::State::kInside, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (entry_flags.load(std::memory_order_acquire) == 0) [[likely]]
    return true;
  Leave();
  return false;
}

class Scope {
 public:
  __attribute__((always_inline)) Scope() : thread_(Enter() ? this_os_thread.thread : nullptr) {}
  __attribute__((always_inline)) ~Scope() {
    if (thread_ != nullptr) Leave();
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  explicit operator bool() const { return thread_ != nullptr; }
  Thread& operator*() const { return *thread_; }
  Thread* operator->() const { return thread_; }

 private:
  Thread* thread_;
};

// While it lives, this thread's calls to interceptors are only forwarded. Use it outside a Scope.
class Muted {
 public:
  Muted() : before_(this_os_thread.GetState()) {
    if (Changes()) Set(OsThread::State::kMuted);
  }
  ~Muted() {
    if (Changes()) Set(before_);
  }
  Muted(const Muted&) = delete;
  Muted& operator=(const Muted&) = delete;

 private:
  bool Changes() const { return before_ <= OsThread::State::kOutside; }
  static void Set(OsThread::State state) {
    // Release: a thread that stops the world may take this store as the end of the last Scope.
    this_os_thread.state.store(state, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  OsThread::State before_;
};

// From now on, a thread that enters unannounced is first given to `adopt`. Until then the runtime
// is passive.
void StartAdopting(void (*adopt)());

// Has `watcher` called, inside a Scope of its own, each time that a thread leaves the runtime. It
// must be set before the first thread is listed. Null ends that.
void WatchLeaving(void (*watcher)(Thread&));

// Whether stopping the world may have missed a thread.
bool HasLostMembarrier();

// Prepares for StopWorld, while no other thread is in the runtime. A sandbox may have been entered
// since, so it is worth repeating before a second thread starts.
void InitOsThreads();
// Lists this thread and enters, with no Thread yet. Unlisting leaves, for good.
void ListOsThread();
void UnlistOsThread();

bool IsOnlyOsThread();

// Inside a Scope and holding no lock: waits until no other thread is inside, and keeps them out.
// They go on running the program's own code. Returns every OS thread, this one included.
base::Vector<OsThread*> StopWorld();
void ResumeWorld();
// In the child of a fork.
void ForgetOtherOsThreads();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_THREADS_OS_THREAD_H_
