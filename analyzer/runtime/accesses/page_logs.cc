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
  uint8_t counts[engine::kLinesPerPage] = {};
  uint64_t lines = 0;
  const auto check = [&](uint32_t line) {
    CheckNow(thread, page + line * kLineBytes, {by_line_[line], std::exchange(counts[line], 0)});
  };
  const auto add = [&](engine::Site site, uint32_t line, uint64_t mask) {
    lines |= uint64_t{1} << line;
    if (counts[line] == kMostSitesInLine) [[unlikely]]
      check(line);
    // No branch depends on whether the site is new to the line. A wrong hint costs only a record.
    uint8_t& hint = hints_[line][engine::PlaceOf(site) % std::size(hints_[line])];
    const bool known = (hint < counts[line]) & (by_line_[line][hint].site == site);
    hint = known ? hint : counts[line];
    counts[line] += known ? 0 : 1;
    engine::LineAccess& access = by_line_[line][hint];
    access = {(known ? access.mask : 0) | mask, site};
  };
  for (const Entry& entry : std::span(log.entries, log.size)) {
    RACEGATE_COUNT("log: an entry");
    uintptr_t at = entry.offset;
    do {
      add(entry.site, at / kLineBytes, engine::LineMask(at, entry.offset + entry.size));
      at = engine::RoundDown(at, kLineBytes) + kLineBytes;
    } while (at < entry.offset + entry.size);
  }
  shadow.PrefetchLines(page, lines);
  for (; lines != 0; lines &= lines - 1) check(std::countr_zero(lines));
}

}  // namespace racegate::runtime
