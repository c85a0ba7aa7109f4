// Synchronization: signals, locks and barriers.

#ifndef RACEGATE_ANALYZER_RUNTIME_API_SYNC_H_
#define RACEGATE_ANALYZER_RUNTIME_API_SYNC_H_

#include <cstdint>
#include <string_view>

#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

// One address can be an object in each space, as when a user annotates a lock built on an atomic.
// An object ends when its bytes are freed; one in kAtomic or kLibrary also when they are written.
enum class Space : uint8_t {
  kAtomic,      // The clock of the atomic variable at the address.
  kLibrary,     // POSIX objects.
  kModel,       // What we know of a library that is not instrumented.
  kAnnotation,  // What a user claims. Its edges are checked against the other spaces'.
  kAsymmetric,  // What relaxed writes to the atomic variable carry from asymmetric fences.
};

struct SyncRef {
  Space space;
  uintptr_t address;
};

inline SyncRef Posix(const volatile void* object) { return {Space::kLibrary, Address(object)}; }

// Releases accumulate, and an acquire takes them all. A fork-join edge also rules out deadlock
// between the code on its two sides.
enum class Edge : uint8_t { kSignal, kForkJoin };
void Release(SyncRef object, Edge edge = Edge::kSignal);
void Acquire(SyncRef object, Edge edge = Edge::kSignal);

// Ends the object, with no check for misuse: the address's next use makes a new one.
void Forget(SyncRef object);
// The same for the user's own calls, which report a lock that is held. In instrumented code they
// race with the uses of a POSIX object. After Destroy, any use before Create is reported.
void Initialize(Caller caller, SyncRef object);
void Destroy(Caller caller, SyncRef object);

// A static lock is valid before its constructor has run and after its destructor has.
void DeclareStatic(SyncRef lock);
bool IsStatic(SyncRef lock);

enum class Role : uint8_t { kUnknown, kMutex, kBarrier };
// Declares an object, and keeps its clock. An empty name leaves the name as it is.
void Create(SyncRef object, Role role, std::string_view name);
void Rename(SyncRef object, std::string_view name);

enum class Mode : uint8_t { kExclusive, kShared };
enum class Wait : uint8_t { kBlocking, kMayGiveUp };

// A blocking wait for a lock begins; it ends with Locked or WaitCancelled. Optional: it is what
// lets a real deadlock be found.
void WaitBegan(Caller caller, SyncRef lock, Mode mode);
void WaitCancelled(SyncRef lock);
// After the real acquire. Taking a lock that the thread holds is recursion.
void Locked(Caller caller, SyncRef lock, Mode mode, Wait wait);
// Before the real release, in the mode in which the lock is held.
void Unlocking(Caller caller, SyncRef lock);
// Before a release that names its mode: reports it if this thread holds the lock in the other.
void CheckHeldAs(Caller caller, SyncRef lock, Mode mode);
// A held lock was upgraded, or is about to be downgraded.
void ChangeMode(SyncRef lock, Mode mode);
// How many times this thread holds the lock.
uint32_t HoldCount(SyncRef lock);

// A barrier in generations; both are fork-join edges. `participants` is 0 if unknown.
void CreateBarrier(SyncRef barrier, uint32_t participants);
void Arrive(SyncRef barrier);
void Depart(SyncRef barrier);
// Waits for those that the real barrier has let go to depart, so that it can be destroyed.
void AwaitDepartures(SyncRef barrier);

// ITT's four calls, on an object of Space::kAnnotation whose role was declared or is inferred from
// its use: a barrier, a mutex, or a signal.
void NotifyPrepare(Caller caller, uintptr_t address);
void NotifyCancel(Caller caller, uintptr_t address);
void NotifyAcquired(Caller caller, uintptr_t address);
void NotifyReleasing(Caller caller, uintptr_t address);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_API_SYNC_H_
