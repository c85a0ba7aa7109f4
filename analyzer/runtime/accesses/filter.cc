#include "analyzer/runtime/accesses/filter.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/base/debug.h"
#include "analyzer/runtime/context/blocks.h"

namespace racegate::runtime {

struct Filter::Slab {
  static constexpr uint32_t kBlocks = ((32 << 10) - sizeof(Slab*)) / sizeof(Block);

  Block blocks[kBlocks];
  Slab* next;
};

void Filter::PutFirst(abi::FilterEntry& entry, Block& block) {
  block.next = FirstBlock(entry);
  entry = {LastByte(block.log.block),
           std::bit_cast<uintptr_t>(&block.bitmaps) - block.log.block / 8};
}

bool Filter::MoveToFront(abi::FilterEntry& entry, uintptr_t address) {
  for (Block* before = FirstBlock(entry); before != nullptr && before->next != nullptr;
       before = before->next) {
    Block& block = *before->next;
    if (LastByte(block.log.block) != LastByte(address)) continue;
    RACEGATE_COUNT("filter: a block takes its entry back");
    before->next = block.next;
    PutFirst(entry, block);
    return true;
  }
  return false;
}

void Filter::FindOrAddBlock(Entries& entries, uintptr_t address) {
  if (Restore(entries, address)) return;
  RACEGATE_COUNT("filter: a new block");
  if (used_ % Slab::kBlocks == 0) {
    Slab*& next = used_ == 0 ? first_slab_ : slab_->next;
    if (next == nullptr) {
      next = static_cast<Slab*>(base::Allocate(sizeof(Slab)));
      next->next = nullptr;
    }
    slab_ = next;
  }
  Block& block = slab_->blocks[used_++ % Slab::kBlocks];
  std::memset(block.bitmaps, 0xff, sizeof block.bitmaps);
  block.log = {nullptr, nullptr, engine::RoundDown(address, abi::kFilterBlockBytes), nullptr};
  PutFirst(entries[IndexOf(address)], block);
}

template <typename Visitor>
void Filter::ForEachBlock(const Visitor& visit) {
  Slab* slab = first_slab_;
  for (uint32_t left = used_; left != 0; slab = slab->next) {
    const uint32_t count = std::min(left, Slab::kBlocks);
    for (Block& block : std::span(slab->blocks, count)) visit(block);
    left -= count;
  }
}

template <typename Visitor>
void Filter::ForEachBlockIn(Entries& entries, uintptr_t begin, uintptr_t end,
                            const Visitor& visit) {
  if ((end - begin) / abi::kFilterBlockBytes >= used_) {
    return ForEachBlock([&](Block& block) {
      const uintptr_t low = std::max(begin, block.log.block);
      const uintptr_t high = std::min(end, block.log.block + abi::kFilterBlockBytes);
      if (low < high) visit(block, {low, high - low});
    });
  }
  if (begin == end) return;
  engine::ForEachPiece<abi::kFilterBlockBytes>({begin, end - begin}, [&](const auto& piece) {
    Restore(entries, piece.begin);
    const abi::FilterEntry& entry = entries[IndexOf(piece.begin)];
    if (entry.last_byte == LastByte(piece.begin)) visit(BlockOf(entry), piece);
  });
}

void Filter::ForEachLog(Entries& entries, uintptr_t begin, uintptr_t end,
                        const std::function<void(AccessLog&)>& visit) {
  ForEachBlockIn(entries, begin, end,
                 [&](Block& block, const engine::Region&) { visit(block.log); });
}

void Filter::Remove(Entries& entries, uintptr_t begin, uintptr_t end) {
  ForEachBlockIn(entries, begin, end, [](Block& block, const engine::Region& piece) {
    engine::ForEachLine(piece, [&](uintptr_t line, uint64_t mask) {
      const size_t index = line % abi::kFilterBlockBytes / engine::kLineBytes;
      block.bitmaps[index] |= mask;
      block.bitmaps[index + abi::kWriteBitmap / sizeof mask] |= mask;
      return true;
    });
  });
}

void Filter::Clear(Entries& entries) {
  ForEachBlock([&](const Block& block) {
    RACEGATE_ASSERT(block.log.next_listed == nullptr);
    entries[IndexOf(block.log.block)].last_byte = 0;
  });
  used_ = 0;
}

void Filter::Shrink() {
  RACEGATE_ASSERT(Empty());
  if (first_slab_ == nullptr) return;
  for (Slab* slab = std::exchange(first_slab_->next, nullptr); slab != nullptr;)
    base::Deallocate(std::exchange(slab, slab->next), sizeof(Slab));
}

}  // namespace racegate::runtime
