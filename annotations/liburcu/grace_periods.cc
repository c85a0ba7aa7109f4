// liburcu's grace periods. A read-side critical section either ends before a grace period does, or
// begins after that has begun. In the QSBR flavor, a section lasts from one quiescent state to the
// next.

#include <cstddef>
#include <iterator>

#include "analyzer/abi/liburcu.h"
#include "analyzer/base/allocator.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/sync.h"
#include "annotations/support/interpose.h"
#include "annotations/support/signal.h"

namespace racegate::annotations {
namespace {

using abi::RcuFlavor;
using runtime::Acquire;
using runtime::Release;

// Only the addresses are used.
struct Flavor {
  char sections_ended;
  char periods_begun;
  char callbacks_ended;
  char deferred_calls_ended;
};
constinit Flavor flavors[std::size(abi::kRcuFlavorNames)] = {};

Flavor& StateOf(RcuFlavor flavor) { return flavors[static_cast<size_t>(flavor)]; }

void EnterSection(RcuFlavor flavor) { Acquire(Modelled(&StateOf(flavor).periods_begun)); }
void LeaveSection(RcuFlavor flavor) { Release(Modelled(&StateOf(flavor).sections_ended)); }
void AfterGracePeriod(RcuFlavor flavor) { Acquire(Modelled(&StateOf(flavor).sections_ended)); }

// For a call that waits for readers. A QSBR reader that makes it is quiescent meanwhile.
template <typename Real>
void WhileQuiescent(RcuFlavor flavor, Real& real) {
  if (flavor == RcuFlavor::kQsbr) LeaveSection(flavor);
  real();
  if (flavor == RcuFlavor::kQsbr) EnterSection(flavor);
}

// What the library is given in place of the program's function and argument.
struct Callback {
  void* head[2];  // As a `struct rcu_head`.
  RcuFlavor flavor;
  const char* ended;
  void (*function)(void*);
  void* argument;
};

void RunCallback(void* head) {
  auto* given = static_cast<Callback*>(head);
  const Callback callback = *given;
  Acquire(Modelled(given));
  runtime::Forget(Modelled(given));
  base::Delete(given);
  AfterGracePeriod(callback.flavor);
  callback.function(callback.argument);
  Release(Modelled(callback.ended));
}

Callback* MakeCallback(RcuFlavor flavor, const char* ended, void (*function)(void*),
                       void* argument) {
  auto* callback = base::New<Callback>(Callback{{}, flavor, ended, function, argument});
  Release(Modelled(callback));
  // No reader that begins after the grace period may load an older pointer.
  runtime::NoteUnseenFence();
  return callback;
}

}  // namespace

#define RACEGATE_RCU(name, parameters) RACEGATE_INTERPOSE("liburcu", #name, void, name, parameters)

#define RACEGATE_RCU_ENTERS(name, flavor) \
  RACEGATE_RCU(name, ()) {                \
    real_##name();                        \
    EnterSection(RcuFlavor::flavor);      \
  }
#define RACEGATE_RCU_LEAVES(name, flavor) \
  RACEGATE_RCU(name, ()) {                \
    LeaveSection(RcuFlavor::flavor);      \
    real_##name();                        \
  }
#define RACEGATE_RCU_AWAITS(name, flavor, ended)          \
  RACEGATE_RCU(name, ()) {                                \
    WhileQuiescent(RcuFlavor::flavor, real_##name);       \
    Acquire(Modelled(&StateOf(RcuFlavor::flavor).ended)); \
  }

#define RACEGATE_RCU_UPDATE_SIDE(prefix, flavor)                                                   \
  RACEGATE_RCU(prefix##_synchronize_rcu, ()) {                                                     \
    Release(Modelled(&StateOf(RcuFlavor::flavor).periods_begun));                                  \
    WhileQuiescent(RcuFlavor::flavor, real_##prefix##_synchronize_rcu);                            \
    AfterGracePeriod(RcuFlavor::flavor);                                                           \
  }                                                                                                \
  RACEGATE_RCU(prefix##_call_rcu, (void* head, void (*function)(void*))) {                         \
    const char* ended = &StateOf(RcuFlavor::flavor).callbacks_ended;                               \
    real_##prefix##_call_rcu(MakeCallback(RcuFlavor::flavor, ended, function, head), RunCallback); \
  }                                                                                                \
  RACEGATE_RCU(prefix##_defer_rcu, (void (*function)(void*), void* data)) {                        \
    const char* ended = &StateOf(RcuFlavor::flavor).deferred_calls_ended;                          \
    real_##prefix##_defer_rcu(RunCallback,                                                         \
                              MakeCallback(RcuFlavor::flavor, ended, function, data));             \
  }                                                                                                \
  RACEGATE_RCU_AWAITS(prefix##_barrier, flavor, callbacks_ended)                                   \
  RACEGATE_RCU_AWAITS(prefix##_defer_barrier, flavor, deferred_calls_ended)                        \
  RACEGATE_RCU_AWAITS(prefix##_defer_barrier_thread, flavor, deferred_calls_ended)

#define RACEGATE_RCU_FLAVOR(prefix, flavor)       \
  RACEGATE_RCU_UPDATE_SIDE(prefix, flavor)        \
  RACEGATE_RCU_ENTERS(prefix##_read_lock, flavor) \
  RACEGATE_RCU_LEAVES(prefix##_read_unlock, flavor)

RACEGATE_RCU_FLAVOR(urcu_memb, kMemb)
RACEGATE_RCU_FLAVOR(urcu_mb, kMb)
RACEGATE_RCU_FLAVOR(urcu_signal, kSignal)
RACEGATE_RCU_FLAVOR(urcu_bp, kBp)

RACEGATE_RCU_UPDATE_SIDE(urcu_qsbr, kQsbr)
RACEGATE_RCU_ENTERS(urcu_qsbr_register_thread, kQsbr)
RACEGATE_RCU_ENTERS(urcu_qsbr_thread_online, kQsbr)
RACEGATE_RCU_LEAVES(urcu_qsbr_thread_offline, kQsbr)
RACEGATE_RCU_LEAVES(urcu_qsbr_unregister_thread, kQsbr)
RACEGATE_RCU(urcu_qsbr_quiescent_state, ()) {
  WhileQuiescent(RcuFlavor::kQsbr, real_urcu_qsbr_quiescent_state);
}

}  // namespace racegate::annotations

void __racegate_rcu_enter(racegate::abi::RcuFlavor flavor) {
  racegate::annotations::EnterSection(flavor);
}

void __racegate_rcu_leave(racegate::abi::RcuFlavor flavor) {
  racegate::annotations::LeaveSection(flavor);
}
