#include "analyzer/runtime/reservations.h"

#include <atomic>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/sync_object.h"

namespace racegate::runtime {

namespace {

// Whole pages.
struct Reservation {
  uintptr_t begin;
  engine::Stamp stamp;
};

constinit base::SpinLock reservations_lock;  // Comes after a page's.
constinit base::Lazy<base::OrderedMap<uintptr_t, Reservation>> reservations;  // By their ends.
constinit std::atomic<bool> any_reservation{false};

uintptr_t PageFloor(uintptr_t address) { return address - engine::OffsetOf(address); }
uintptr_t PageCeiling(uintptr_t address) { return PageFloor(address + engine::kPageBytes - 1); }

// Puts the pages that the bytes cover only in part into use.
void UseEdgePages(uintptr_t begin, uintptr_t end) {
  for (const uintptr_t edge : {begin, end}) {
    if (engine::OffsetOf(edge) != 0) shadow.Lock(edge).lock.unlock();
  }
}

void RecordReservation(engine::Page& page, uintptr_t address) {
  const std::lock_guard hold(reservations_lock);
  const auto found = reservations->upper_bound(address);
  if (found != reservations->end() && found->second.begin <= address)
    page.Replace(address, 0, engine::kPageBytes, found->second.stamp);
}

}  // namespace

void Reserve(uintptr_t begin, uintptr_t end, const engine::Stamp& stamp) {
  UseEdgePages(begin, end);
  shadow.Sweep(begin, end, [&](engine::Page& page, uintptr_t address, uint32_t low, uint32_t high) {
    page.Replace(address, low, high, stamp);
  });
  if (PageCeiling(begin) >= PageFloor(end)) return;
  const std::lock_guard hold(reservations_lock);
  (*reservations)[PageFloor(end)] = {PageCeiling(begin), stamp};
  any_reservation = true;
  shadow.OnFirstUse(RecordReservation);
}

void EndReservations(uintptr_t begin, uintptr_t end) {
  // Relaxed: the making of memory is ordered before its reuse by the program's own edges.
  if (!any_reservation.load(std::memory_order_relaxed)) return;
  UseEdgePages(begin, end);
  begin = PageCeiling(begin);
  end = PageFloor(end);
  if (begin >= end) return;
  const std::lock_guard hold(reservations_lock);
  for (auto at = reservations->upper_bound(begin);
       at != reservations->end() && at->second.begin < end;) {
    if (at->second.begin < begin) (*reservations)[begin] = at->second;
    at->second.begin = end;
    if (at->first <= end) at = reservations->erase(at);
  }
  any_reservation = !reservations->empty();
}

}  // namespace racegate::runtime
