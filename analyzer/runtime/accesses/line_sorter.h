// Turns the entries of logs into one check for each line. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_LINE_SORTER_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_LINE_SORTER_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "analyzer/abi/abi.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/line_batch.h"
#include "analyzer/engine/shadow/stamp.h"

namespace racegate::runtime {

class Thread;

// An access that lies in one block of the filter.
struct LogEntry {
  uint16_t offset;
  uint16_t size;
  engine::Site site;
};

// Empty when it is zero bytes. Any function may check earlier entries.
class LineSorter {
 public:
  // Until EndBlock, all entries must be of the block at this address.
  void Add(Thread& thread, uintptr_t block, std::span<const LogEntry> entries);
  // Its lines then wait, while their history is on its way from memory.
  void EndBlock(Thread& thread, uintptr_t block);
  void CheckWaiting(Thread& thread);

 private:
  static constexpr uint32_t kLines = abi::kFilterBlockBytes / engine::kLineBytes;
  static constexpr uint32_t kRows = 2 * engine::LineBatch::kMostAccesses;
  static constexpr uint32_t kMostWaiting = 16;

  struct WaitingLine {
    uintptr_t address;
    size_t count;
    engine::LineAccess accesses[engine::LineBatch::kMostAccesses];
  };

  // Each site has a row, by open addressing, with its bytes in each line of the block. One word to
  // spare spreads the rows over the sets of the cache.
  uint32_t used_rows_;
  uint32_t used_lines_;  // One bit for each.
  engine::Site sites_[kRows];
  uint64_t masks_[kRows][kLines + 1];
  uint64_t rows_of_line_[kLines][kRows / 64];

  size_t line_count_;  // Since CheckWaiting.
  WaitingLine waiting_[kMostWaiting];
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_LINE_SORTER_H_
