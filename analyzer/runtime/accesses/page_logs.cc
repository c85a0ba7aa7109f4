#include "analyzer/runtime/accesses/page_logs.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <span>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/base/debug.h"
#include "analyzer/runtime/accesses/checks.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

using engine::kLineBytes;
using engine::kPageBytes;

void PageLogs::MakeRoom(Thread& thread, Log& log, uintptr_t limit) {
  constexpr uint32_t kFirstCapacity = 32;
  constexpr uint32_t kMostInLog = 2048;
  constexpr uint32_t kMostInAll = 512 << 10;
  if (total_capacity_ >= kMostInAll) Drain(thread);
  if (log.limit != 0 && (log.limit != limit || log.capacity == kMostInLog)) Check(thread, log);
  const uint32_t capacity = std::max(4 * log.capacity, kFirstCapacity);
  auto* entries = static_cast<Entry*>(base::Allocate(capacity * sizeof(Entry)));
  if (log.limit != 0) {
    std::copy_n(log.entries, log.size, entries);
    base::Deallocate(log.entries, log.capacity * sizeof(Entry));
  }
  total_capacity_ += capacity - log.capacity;
  log = {limit, entries, log.size, capacity};
  if (!std::exchange(listed_[&log - logs_], true)) used_[used_count_++] = &log - logs_;
}

void PageLogs::Drain(Thread& thread, uintptr_t begin, uintptr_t end) {
  if ((end - begin) / kPageBytes < used_count_) {
    for (uintptr_t page = begin / kPageBytes; page * kPageBytes < end; ++page) {
      if (Log& log = logs_[page % kLogs]; log.limit != 0) Check(thread, log);
    }
    return;
  }
  for (const uint16_t index : std::span(used_, std::exchange(used_count_, 0))) {
    if (logs_[index].limit != 0) Check(thread, logs_[index]);
    listed_[index] = false;
  }
}

void PageLogs::Check(Thread& thread, Log& log) {
  // A few odd bytes must not turn a page of a large buffer into lines.
  constexpr uint32_t kFew = 8;
  if (log.size <= kFew) {
    for (const Entry& entry : std::span(log.entries, log.size))
      CheckNow(thread, entry.site, {log.limit - kPageBytes + entry.offset, entry.size});
  } else {
    CheckByLines(thread, log);
  }
  base::Deallocate(log.entries, log.capacity * sizeof(Entry));
  total_capacity_ -= log.capacity;
  log = {};
}

void PageLogs::CheckByLines(Thread& thread, const Log& log) {
  RACEGATE_COUNT("log: a page is checked by lines");
  const uintptr_t page = log.limit - kPageBytes;
  const Entry* entry = log.entries;
  for (const Entry* const end = entry + log.size; entry != end;) {
    engine::Site sites[kMostSites];
    uint32_t site_count = 0;
    uint64_t lines = 0;
    for (; entry != end; ++entry) {
      RACEGATE_COUNT("log: an entry");
      uint8_t& hint = hints_[engine::PlaceOf(entry->site) % std::size(hints_)];
      if (hint >= site_count || sites[hint] != entry->site) [[unlikely]] {
        const uint32_t found = std::find(sites, sites + site_count, entry->site) - sites;
        if (found == kMostSites) break;
        hint = found;
        if (found == site_count) sites[site_count++] = entry->site;
      }
      uint64_t* const masks = masks_[hint];
      uint32_t at = entry->offset;
      const uint32_t stop = at + entry->size;
      for (; stop - at > kLineBytes; at = engine::RoundDown(at, kLineBytes) + kLineBytes)
        masks[at / kLineBytes] |= engine::LineMask(at, stop);
      const auto [first, second] = engine::TwoLineMasks(at, stop - at);
      masks[at / kLineBytes] |= first;
      masks[at / kLineBytes + 1] |= second;
      lines |= engine::BitRange(entry->offset / kLineBytes, (stop - 1) / kLineBytes + 1);
    }
    shadow.PrefetchLines(page, lines);
    for (; lines != 0; lines &= lines - 1) {
      const uint32_t line = std::countr_zero(lines);
      engine::LineAccess accesses[kMostSites];
      size_t count = 0;
      for (uint32_t row = 0; row < site_count; ++row) {
        const uint64_t mask = std::exchange(masks_[row][line], 0);
        accesses[count] = {mask, sites[row]};
        count += mask != 0 ? 1 : 0;
      }
      CheckNow(thread, page + line * kLineBytes, {accesses, count});
    }
  }
}

}  // namespace racegate::runtime
