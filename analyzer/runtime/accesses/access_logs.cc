#include "analyzer/runtime/accesses/access_logs.h"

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

namespace {

// A few odd bytes must not turn a page of a large buffer into lines, nor must the rows of tiles.
bool CallsForLines(std::span<const LogEntry> entries) {
  constexpr ptrdiff_t kFew = 6;
  return std::ranges::count_if(
             entries, [](const LogEntry& entry) { return entry.size < 2 * kLineBytes; }) > kFew;
}

void Prefetch(const LogPart* part, const LogEntry* end) {
  if (part == nullptr) return;
  __builtin_prefetch(&part->earlier);
  for (const LogEntry* entry = part->entries; entry < end; entry += 8) __builtin_prefetch(entry);
}

// Calls visit(part, its entries) for each part, the latest first. It may free the part.
template <typename Visitor>
void ForEachPart(const AccessLog& log, const Visitor& visit) {
  for (LogPart *part = log.Latest(), *earlier = nullptr; part != nullptr; part = earlier) {
    earlier = part->earlier;
    if (earlier != nullptr) Prefetch(earlier, std::end(earlier->entries));
    visit(*part,
          std::span(part->entries, part == log.Latest() ? log.next : std::end(part->entries)));
  }
}

AccessLog* NextListed(const AccessLog& log) {
  return log.next_listed != &log ? log.next_listed : nullptr;
}

}  // namespace

bool AccessLogs::HasWrite() const {
  bool found =
      std::ranges::any_of(unsorted_, unsorted_ + unsorted_count_, engine::Writes, &Unsorted::site);
  for (const AccessLog* log = listed_; log != nullptr && !found; log = NextListed(*log)) {
    ForEachPart(*log, [&](const LogPart&, std::span<const LogEntry> entries) {
      found = found || std::ranges::any_of(entries, engine::Writes, &LogEntry::site);
    });
  }
  return found;
}

void AccessLogs::MakeRoom(Thread& thread, AccessLog& log) {
  constexpr size_t kMostParts = (4 << 20) / sizeof(LogPart);
  if (part_count_ == kMostParts) CheckAll(thread);
  ++part_count_;
  auto* part = new (base::Allocate(sizeof(LogPart))) LogPart;
  part->earlier = log.Latest();
  log.next = std::begin(part->entries);
  log.end = std::end(part->entries);
  if (log.next_listed != nullptr) return;
  log.next_listed = listed_ != nullptr ? listed_ : &log;
  listed_ = &log;
}

void AccessLogs::CheckUnsorted(Thread& thread) {
  const std::span all(unsorted_, std::exchange(unsorted_count_, 0));
  // Their lines have been prefetched, so now their overflows can be, all at once.
  for (const Unsorted& access : all) shadow.PrefetchOverflow(access.address);
  for (const auto [address, site, size] : all) CheckNow(thread, site, {address, size});
}

void AccessLogs::CheckAll(Thread& thread) {
  CheckUnsorted(thread);
  while (AccessLog* log = listed_) {
    listed_ = NextListed(*log);
    log->next_listed = nullptr;
    if (listed_ != nullptr) {
      __builtin_prefetch(listed_->next_listed);
      Prefetch(listed_->Latest(), listed_->next);
    }
    Take(thread, *log);
  }
  CheckWaiting(thread);
}

void AccessLogs::Check(Thread& thread, AccessLog& log) {
  Take(thread, log);
  CheckWaiting(thread);
}

void AccessLogs::Take(Thread& thread, AccessLog& log) {
  if (log.Empty()) return;
  const bool by_lines = shadow.HasLines(log.block) || log.Latest()->earlier != nullptr ||
                        CallsForLines({log.Latest()->entries, log.next});
  ForEachPart(log, [&](LogPart& part, std::span<const LogEntry> entries) {
    if (by_lines) {
      Sort(thread, log.block, entries);
    } else {
      for (const auto [offset, size, site] : entries)
        CheckNow(thread, site, {log.block + offset, size});
    }
    base::Delete(&part);
    --part_count_;
  });
  if (by_lines) TakeRows(thread, log.block);
  log.next = log.end = nullptr;
}

void AccessLogs::Sort(Thread& thread, uintptr_t block, std::span<const LogEntry> entries) {
  uint32_t used = used_rows_;
  uint32_t lines = used_lines_;
  for (const auto [offset, size, site] : entries) {
    RACEGATE_COUNT("log: an entry");
    if (used == engine::LineBatch::kMostAccesses) [[unlikely]] {
      used_lines_ = lines;
      TakeRows(thread, block);
      used = lines = 0;
    }
    size_t row = engine::PlaceOf(site) % kRows;
    // One test for both, since a branch on whether the site is new could not be predicted.
    const auto is_taken = [&](engine::Site owner) {
      return std::min(static_cast<uint32_t>(owner),
                      static_cast<uint32_t>(owner) ^ static_cast<uint32_t>(site)) != 0;
    };
    while (is_taken(sites_[row])) [[unlikely]]
      row = (row + 37) % kRows;
    used += std::exchange(sites_[row], site) != site ? 1 : 0;
    const auto add = [&](size_t line, uint64_t mask) {
      masks_[row][line] |= mask;
      lines |= uint32_t{1} << line;
      rows_of_line_[line][row / 64] |= uint64_t{1} << row % 64;
    };
    if (offset % kLineBytes + size <= kLineBytes) [[likely]] {
      add(offset / kLineBytes, engine::BitRange(0, size) << offset % kLineBytes);
      continue;
    }
    for (size_t at = offset; at < offset + size;
         at = engine::RoundDown(at, kLineBytes) + kLineBytes)
      add(at / kLineBytes, engine::LineMask(at, offset + size));
  }
  used_rows_ = used;
  used_lines_ = lines;
}

void AccessLogs::TakeRows(Thread& thread, uintptr_t block) {
  RACEGATE_COUNT("log: a block is checked by lines");
  for (uint32_t lines = std::exchange(used_lines_, 0); lines != 0; lines &= lines - 1) {
    const size_t line = std::countr_zero(lines);
    shadow.Prefetch(block + line * kLineBytes);
    if (line_count_ >= kMostWaiting / 2)
      shadow.PrefetchOverflow(waiting_[(line_count_ - kMostWaiting / 2) % kMostWaiting].address);
    WaitingLine& waiting = waiting_[line_count_ % kMostWaiting];
    if (line_count_++ >= kMostWaiting)
      CheckNow(thread, waiting.address, {waiting.accesses, waiting.count});
    size_t count = 0;
    for (size_t first = 0; first < kRows; first += 64) {
      for (uint64_t rows = std::exchange(rows_of_line_[line][first / 64], 0); rows != 0;
           rows &= rows - 1) {
        const size_t row = first + std::countr_zero(rows);
        waiting.accesses[count++] = {std::exchange(masks_[row][line], 0), sites_[row]};
      }
    }
    waiting.address = block + line * kLineBytes;
    waiting.count = count;
  }
  std::ranges::fill(sites_, engine::Site{});
  used_rows_ = 0;
}

void AccessLogs::CheckWaiting(Thread& thread) {
  const size_t end = std::exchange(line_count_, 0);
  for (size_t i = end - std::min<size_t>(end, kMostWaiting / 2); i < end; ++i)
    shadow.PrefetchOverflow(waiting_[i % kMostWaiting].address);
  for (size_t i = end - std::min<size_t>(end, kMostWaiting); i < end; ++i) {
    const WaitingLine& waiting = waiting_[i % kMostWaiting];
    CheckNow(thread, waiting.address, {waiting.accesses, waiting.count});
  }
}

}  // namespace racegate::runtime
