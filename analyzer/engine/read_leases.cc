#include "analyzer/engine/read_leases.h"

namespace racegate::engine {

void ReadLeases::Open(PageTable& shadow, Stamp stamp) {
  Lease& lease = LeaseFor(stamp.site);
  Page& page = shadow.Lock(lease.line);
  // The read has just been checked, so anything that has since written these bytes has raced. On a
  // page that has, each read is counted.
  if (!page.raced) {
    Line& line = page.UseLine(OffsetOf(lease.line) / kLineBytes);
    const uint32_t place = line.Vacate(stamp, lease.mask);
    lease.Open(stamp);
    line.Put(place, stamp, lease.mask);
    page.has_leases = true;
  }
  page.lock.unlock();
}

void ReadLeases::Close(PageTable& shadow, const Lease& lease) {
  Page& page = shadow.Lock(lease.line);
  if (page.lines != nullptr) page.lines[OffsetOf(lease.line) / kLineBytes].SettleLeases(lease.mask);
  page.lock.unlock();
}

}  // namespace racegate::engine
