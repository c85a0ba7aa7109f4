// The small accesses of a long epoch, sorted by page until they are checked. For use inside a
// Scope.
//
// Checking each as it comes would be a cache miss in the shadow, and a search of its line. From a
// log, all those of one line take one search, and the lines of a page come in order.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_PAGE_LOGS_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_PAGE_LOGS_H_

#include <algorithm>
#include <cstdint>

#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/line.h"
#include "analyzer/engine/shadow/stamp.h"

namespace racegate::runtime {

class Thread;

// Empty when it is zero bytes.
class PageLogs {
 public:
  bool Empty() const { return used_count_ == 0; }

  // For a plain access whose site may stand for others. It may check earlier ones to make room.
  __attribute__((always_inline)) void Add(Thread& thread, engine::Site site, uintptr_t begin,
                                          uintptr_t end) {
    do {
      const uintptr_t limit = LimitOf(begin);
      if (!HasRoom(begin)) [[unlikely]]
        MakeRoom(thread, LogOf(begin), limit);
      Append(site, begin, std::min(end, limit) - begin);
      begin = limit;
    } while (begin < end);
  }

  bool HasRoom(uintptr_t address) {
    const Log& log = LogOf(address);
    return log.limit == LimitOf(address) && log.size != log.capacity;
  }
  // As Add, for bytes in one page whose log has room.
  void Append(engine::Site site, uintptr_t begin, uint64_t size) {
    Log& log = LogOf(begin);
    log.entries[log.size++] = {site, static_cast<uint16_t>(begin % engine::kPageBytes),
                               static_cast<uint16_t>(size)};
  }

  // Checks at least the accesses to [begin, end).
  void Drain(Thread& thread, uintptr_t begin = 0, uintptr_t end = engine::kAddressLimit);

 private:
  struct Entry {
    engine::Site site;
    uint16_t offset;
    uint16_t size;
  };

  struct Log {
    uintptr_t limit;  // The end of its page, or 0.
    Entry* entries;
    uint32_t size;
    uint32_t capacity;
  };

  static constexpr uint32_t kLogs = 4096;
  static constexpr uint32_t kMostSites = engine::LineBatch::kMostAccesses;

  static uintptr_t LimitOf(uintptr_t address) { return (address | (engine::kPageBytes - 1)) + 1; }
  Log& LogOf(uintptr_t address) { return logs_[address / engine::kPageBytes % kLogs]; }

  void MakeRoom(Thread& thread, Log& log, uintptr_t limit);
  void Check(Thread& thread, Log& log);
  void CheckByLines(Thread& thread, const Log& log);

  Log logs_[kLogs];
  bool listed_[kLogs];
  uint16_t used_[kLogs];  // The logs that are listed.
  uint32_t used_count_;
  uint32_t total_capacity_;
  // For CheckByLines, which leaves it zero: each site's bytes in each line, and one word to spare.
  uint64_t masks_[kMostSites][engine::kLinesPerPage + 1];
  uint8_t hints_[256];  // By a site's place, its likely row.
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_PAGE_LOGS_H_
