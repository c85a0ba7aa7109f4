#include "analyzer/runtime/accesses/filter.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/base/debug.h"
#include "analyzer/runtime/context/blocks.h"

namespace racegate::runtime {

// The blocks that share an entry form a list, and the entry points to the first.
struct Filter::Block {
  uint64_t bitmaps[2 * abi::kWriteBitmap / sizeof(uint64_t)];
  uintptr_t last_byte;
  Block* next;
};

struct Filter::Slab {
  static constexpr uint32_t kBlocks = ((32 << 10) - sizeof(Slab*)) / sizeof(Block);

  Block blocks[kBlocks];
  Slab* next;
};

Filter::Block* Filter::FirstBlock(const abi::FilterEntry& entry) {
  if (entry.last_byte == 0) return nullptr;
  return std::bit_cast<Block*>(entry.bitmaps + (entry.last_byte + 1 - abi::kFilterBlockBytes) / 8);
}

void Filter::PutFirst(abi::FilterEntry& entry, Block& block) {
  block.next = FirstBlock(entry);
  entry = {block.last_byte,
           std::bit_cast<uintptr_t>(&block) - (block.last_byte + 1 - abi::kFilterBlockBytes) / 8};
}

bool Filter::MoveToFront(abi::FilterEntry& entry, uintptr_t address) {
  for (Block* before = FirstBlock(entry); before != nullptr && before->next != nullptr;
       before = before->next) {
    Block& block = *before->next;
    if (block.last_byte != LastByte(address)) continue;
    RACEGATE_COUNT("filter: a block takes its entry back");
    before->next = block.next;
    PutFirst(entry, block);
    return true;
  }
  return false;
}

void Filter::FindOrAddBlock(Entries& entries, uintptr_t address) {
  // Enough for 256 MiB. Past that it starts again, which costs only time.
  constexpr uint32_t kMostBlocks = (256 << 20) / abi::kFilterBlockBytes;
  if (Restore(entries, address)) return;
  RACEGATE_COUNT("filter: a new block");
  if (used_ == kMostBlocks) Clear(entries);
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
  block.last_byte = LastByte(address);
  PutFirst(entries[IndexOf(address)], block);
}

void Filter::Remove(Entries& entries, uintptr_t begin, uintptr_t end) {
  if ((end - begin) / abi::kFilterBlockBytes >= used_) return Clear(entries);
  engine::ForEachPiece<abi::kFilterBlockBytes>({begin, end - begin}, [&](const auto& piece) {
    Restore(entries, piece.begin);
    const abi::FilterEntry& entry = entries[IndexOf(piece.begin)];
    if (entry.last_byte != LastByte(piece.begin)) return;
    engine::ForEachLine(piece, [&](uintptr_t line, uint64_t mask) {
      WordOf(entry, line, /*writes=*/false) |= mask;
      WordOf(entry, line, /*writes=*/true) |= mask;
      return true;
    });
  });
}

void Filter::Clear(Entries& entries) {
  for (const Slab* slab = first_slab_; used_ != 0; slab = slab->next) {
    const uint32_t count = std::min(used_, Slab::kBlocks);
    for (uint32_t i = 0; i < count; ++i) entries[IndexOf(slab->blocks[i].last_byte)].last_byte = 0;
    used_ -= count;
  }
}

void Filter::Shrink() {
  RACEGATE_ASSERT(Empty());
  if (first_slab_ == nullptr) return;
  for (Slab* slab = std::exchange(first_slab_->next, nullptr); slab != nullptr;)
    base::Deallocate(std::exchange(slab, slab->next), sizeof(Slab));
}

}  // namespace racegate::runtime
