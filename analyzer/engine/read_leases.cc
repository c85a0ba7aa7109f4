#include "analyzer/engine/read_leases.h"

namespace racegate::engine {

void ReadLeases::Open(PageTable& shadow, Lease& lease, Stamp stamp) {
  stamp.site = lease.site;
  Page& page = shadow.Lock(lease.line);
  page.SpillSpans(kLineBytes);
  // On a page that has raced, each read is counted.
  if (page.lines != nullptr && !page.raced) {
    const Line& line = page.lines[OffsetOf(lease.line) / kLineBytes];
    for (uint32_t i = 0; i < line.Capacity(); ++i) {
      if (line.Masks()[i] != lease.mask || line.Stamps()[i] != stamp) continue;
      lease.Open(line.Stamps()[i]);
      lease.streak = kStreak;
      page.has_leases = true;
      break;
    }
  }
  page.lock.unlock();
}

void ReadLeases::Close(PageTable& shadow, const Lease& lease) {
  Page& page = shadow.Lock(lease.line);
  if (page.lines != nullptr) page.lines[OffsetOf(lease.line) / kLineBytes].SettleLeases(lease.mask);
  page.lock.unlock();
}

}  // namespace racegate::engine
