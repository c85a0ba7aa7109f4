#include "analyzer/runtime/accesses/access_logs.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/runtime/accesses/checks.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

// A few odd bytes must not turn a page of a large buffer into lines, nor must the rows of tiles.
bool CallsForLines(std::span<const LogEntry> entries) {
  constexpr ptrdiff_t kFew = 6;
  return std::ranges::count_if(entries, [](const LogEntry& entry) {
           return entry.size < 2 * engine::kLineBytes;
         }) > kFew;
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
  sorter_.CheckWaiting(thread);
}

void AccessLogs::Check(Thread& thread, AccessLog& log) {
  Take(thread, log);
  sorter_.CheckWaiting(thread);
}

void AccessLogs::Take(Thread& thread, AccessLog& log) {
  if (log.Empty()) return;
  const bool by_lines = shadow.HasLines(log.block) || log.Latest()->earlier != nullptr ||
                        CallsForLines({log.Latest()->entries, log.next});
  ForEachPart(log, [&](LogPart& part, std::span<const LogEntry> entries) {
    if (by_lines) {
      sorter_.Add(thread, log.block, entries);
    } else {
      for (const auto [offset, size, site] : entries)
        CheckNow(thread, site, {log.block + offset, size});
    }
    base::Delete(&part);
    --part_count_;
  });
  if (by_lines) sorter_.EndBlock(thread, log.block);
  log.next = log.end = nullptr;
}

}  // namespace racegate::runtime
