// Small accesses until they are checked. For use inside a Scope.
//
// Checking each as it comes would be a cache miss in the shadow, and a search of its line. So a
// long epoch has a log for each block of the filter, from which all those of one line take one
// search.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_ACCESS_LOGS_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_ACCESS_LOGS_H_

#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/base/debug.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/runtime/accesses/line_sorter.h"

namespace racegate::runtime {

class Thread;

struct LogPart {
  static constexpr size_t kEntries = 63;

  LogEntry entries[kEntries];
  LogPart* earlier;  // That one is full.
};

// The accesses to one block. Their sites are plain ones that may stand for others. It has no room
// when it is zero bytes, and none once it has been checked.
struct AccessLog {
  bool Empty() const { return end == nullptr; }
  LogPart* Latest() const {
    return Empty() ? nullptr : reinterpret_cast<LogPart*>(end - LogPart::kEntries);
  }
  bool HasRoom() const { return next != end; }
  // With no branch. There must be room, even if the entry is not wanted.
  void AppendIf(bool wanted, engine::Site site, uintptr_t address, uint64_t size) {
    LogEntry* const entry = next;
    *entry = {static_cast<uint16_t>(address % abi::kFilterBlockBytes), static_cast<uint16_t>(size),
              site};
    next = entry + (wanted ? 1 : 0);
  }

  LogEntry* next;
  LogEntry* end;           // That of the latest part.
  uintptr_t block;         // Its address.
  AccessLog* next_listed;  // Null unless it is listed. The last points to itself.
};

// Those of a stack context. Empty when it is zero bytes.
class AccessLogs {
 public:
  static constexpr uint32_t kMostUnsorted = 16;

  bool Empty() const { return listed_ == nullptr && unsorted_count_ == 0; }
  bool HasWrite() const;

  // For the first accesses of an epoch, which may be all that it has, and so get no block.
  void AddUnsorted(engine::Site site, uintptr_t address, uint32_t size) {
    RACEGATE_ASSERT(unsorted_count_ < kMostUnsorted);
    RACEGATE_COUNT("log: an access of a short epoch");
    unsorted_[unsorted_count_++] = {address, site, size};
  }

  // It may check earlier accesses for that.
  void MakeRoom(Thread& thread, AccessLog& log);

  void Check(Thread& thread, AccessLog& log);
  void CheckUnsorted(Thread& thread);
  void CheckAll(Thread& thread);

 private:
  struct Unsorted {
    uintptr_t address;
    engine::Site site;
    uint32_t size;
  };

  // It may leave some lines waiting in the sorter.
  void Take(Thread& thread, AccessLog& log);

  AccessLog* listed_;  // All that have had room since CheckAll.
  uint32_t part_count_;
  uint32_t unsorted_count_;
  Unsorted unsorted_[kMostUnsorted];
  LineSorter sorter_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_ACCESS_LOGS_H_
