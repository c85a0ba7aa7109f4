#include "analyzer/runtime/accesses/line_sorter.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "analyzer/base/debug.h"
#include "analyzer/runtime/accesses/checks.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

using engine::kLineBytes;

void LineSorter::Add(Thread& thread, uintptr_t block, std::span<const LogEntry> entries) {
  uint32_t used = used_rows_;
  uint32_t lines = used_lines_;
  for (const auto [offset, size, site] : entries) {
    RACEGATE_COUNT("log: an entry");
    if (used == engine::LineBatch::kMostAccesses) [[unlikely]] {
      used_lines_ = lines;
      EndBlock(thread, block);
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

void LineSorter::EndBlock(Thread& thread, uintptr_t block) {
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

void LineSorter::CheckWaiting(Thread& thread) {
  const size_t end = std::exchange(line_count_, 0);
  for (size_t i = end - std::min<size_t>(end, kMostWaiting / 2); i < end; ++i)
    shadow.PrefetchOverflow(waiting_[i % kMostWaiting].address);
  for (size_t i = end - std::min<size_t>(end, kMostWaiting); i < end; ++i) {
    const WaitingLine& waiting = waiting_[i % kMostWaiting];
    CheckNow(thread, waiting.address, {waiting.accesses, waiting.count});
  }
}

}  // namespace racegate::runtime
