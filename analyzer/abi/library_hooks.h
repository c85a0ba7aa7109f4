// Calls that the pass puts around functions of header-only libraries, whose meaning their atomics
// do not show: a spin lock is a lock, a chunk of a loop is a window.

#ifndef RACEGATE_ANALYZER_ABI_LIBRARY_HOOKS_H_
#define RACEGATE_ANALYZER_ABI_LIBRARY_HOOKS_H_

#include <cstdint>

namespace racegate::abi {

// All are oneTBB's, and the two that try a mutex are libc++'s too. Beside each, the function's
// arguments and result.
enum class Hook : uint32_t {
  kConstructMutex,  // (mutex)
  kLock,            // (mutex)
  kLockShared,      // (mutex)
  kTryLock,         // (mutex) -> locked
  kTryLockShared,   // (mutex) -> locked
  kUnlock,          // (mutex)
  kScopedLock,      // (scoped lock, mutex[, write])
  kScopedTryLock,   // (scoped lock, mutex[, write]) -> locked
  kScopedUnlock,    // (scoped lock)
  kUpgrade,         // (scoped lock)
  kDowngrade,       // (scoped lock)
  kLocal,           // (thread-specific storage, whether it existed) -> this thread's element
  kLocalTable,      // (thread-specific storage, log2 of the slots) -> a table of its threads
  kLoop,            // parallel_for begins.
  kReduction,       // parallel_reduce begins.
  kGroupRun,        // A task_group is given a task.
  kLoopChunk,       // (task, range, the task's size)
  kReductionChunk,  // (body, range, the body's size)
  kGroupFunction,   // (function)
  kTaskWait,        // A thread waits for one task of a task_group.
};

// The standard library's barriers and latches. Their atomics order accesses, but do not show that
// the code on one side can never wait for a lock of the other's.
enum class Phase : uint32_t { kArrive, kDepart, kCountDown, kPassLatch };

// What a static OpenMP loop does that its pieces must mind.
inline constexpr uint32_t kCarriesState = 1;  // An iteration reads a private that another wrote.
inline constexpr uint32_t kSumsInLanes = 2;   // Its rounding may depend on where it is cut.

constexpr bool IsMutexHook(Hook hook) { return hook < Hook::kLocal; }

// Stands for an argument that the function does not have.
inline constexpr uintptr_t kAbsentArgument = ~uintptr_t{0};

}  // namespace racegate::abi

#pragma GCC visibility push(default)
extern "C" {

void __racegate_hook_before(racegate::abi::Hook hook, uintptr_t first, uintptr_t second,
                            uintptr_t third);

// Not called if the function throws. `referent_size` is that of a result that is a reference.
void __racegate_hook_after(racegate::abi::Hook hook, uintptr_t first, uintptr_t second,
                           uintptr_t third, uintptr_t result, uint64_t referent_size);

void __racegate_phase(racegate::abi::Phase phase, uintptr_t object);

// An OpenMP loop with a static schedule has finished a chunk, and looks for its next.
void __racegate_next_static_chunk();

// Where a thread has one chunk, these may narrow its bounds, which are `width` bytes each, to one
// piece after another. The second returns whether there is another piece.
void __racegate_begin_static_pieces(void* lower, void* upper, uint32_t width, uint32_t traits);
uint32_t __racegate_next_static_piece(void* lower, void* upper, uint32_t width);

// The program itself has chosen one thread for its next OpenMP region, if it asks for one.
void __racegate_may_choose_one_thread();

// The program has asked which thread it runs on.
void __racegate_identify_worker();

// Around a call of pthreadpool, which is given __racegate_run_tile in place of `task`, and what
// the first returns in place of `context`.
void* __racegate_tiles_begin(void* task, void* context, uint32_t tells_thread);
void __racegate_tiles_end(void* tiles);
// At the entry of such a function of pthreadpool, if that is instrumented too.
void __racegate_tiles_instrumented();

}  // extern "C"
#pragma GCC visibility pop

#endif  // RACEGATE_ANALYZER_ABI_LIBRARY_HOOKS_H_
