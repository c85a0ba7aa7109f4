// oneTBB's headers test a wait's condition with relaxed loads. No wake-up is lost, because the
// library fences both before it looks for waiters and before it lets one test the condition.

#include <cstddef>
#include <cstdint>

#include "analyzer/runtime/api/process.h"
#include "annotations/tbb/library.h"

namespace racegate::annotations::tbb {

RACEGATE_TBB("14notify_waitersEm", void, TbbNotifyWaiters, (uintptr_t context)) {
  runtime::NoteUnseenFence();
  real_TbbNotifyWaiters(context);
}

RACEGATE_TBB("17notify_by_addressEPvm", void, TbbNotifyByContext,
             (void* address, uintptr_t context)) {
  runtime::NoteUnseenFence();
  real_TbbNotifyByContext(address, context);
}

RACEGATE_TBB("21notify_by_address_allEPv", void, TbbNotifyAll, (void* address)) {
  runtime::NoteUnseenFence();
  real_TbbNotifyAll(address);
}

RACEGATE_TBB("21notify_by_address_oneEPv", void, TbbNotifyOne, (void* address)) {
  runtime::NoteUnseenFence();
  real_TbbNotifyOne(address);
}

RACEGATE_TBB("28abort_bounded_queue_monitorsEPNS1_18concurrent_monitorE", void, TbbAbortQueueWaits,
             (void* monitors)) {
  runtime::NoteUnseenFence();
  real_TbbAbortQueueWaits(monitors);
}

RACEGATE_TBB("28notify_bounded_queue_monitorEPNS1_18concurrent_monitorEmm", void, TbbNotifyQueue,
             (void* monitors, size_t which, size_t ticket)) {
  runtime::NoteUnseenFence();
  real_TbbNotifyQueue(monitors, which, ticket);
}

}  // namespace racegate::annotations::tbb
