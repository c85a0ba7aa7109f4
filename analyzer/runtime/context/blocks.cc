#include "analyzer/runtime/context/blocks.h"

#include <algorithm>
#include <atomic>
#include <span>

#include "analyzer/base/address_map.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/shadow/geometry.h"

namespace racegate::runtime {

namespace {

using engine::kLineBytes;
using engine::kPageBytes;
using engine::Region;

constexpr uintptr_t kTagBytes = 16;

// With no size it is a mark, whose number stands in the place of the site.
struct BlockTag {
  engine::Site allocation;
  uint32_t size;
};

template <typename T, size_t kCount>
T* ArrayAt(std::atomic<T*>& pointer) {
  T* array = pointer.load(std::memory_order_acquire);
  if (array != nullptr) [[likely]]
    return array;
  T* made = new (base::Allocate(kCount * sizeof(T))) T[kCount]();
  if (pointer.compare_exchange_strong(array, made)) return made;
  base::Deallocate(made, kCount * sizeof(T));
  return array;
}

// Tags take no lock, and are relaxed: only the owner of the bytes writes one.
struct BlockPage {
  // Those at multiples of kTagBytes in [begin, end), which lies in the page.
  std::span<std::atomic<BlockTag>> Tags(uintptr_t begin, uintptr_t end) const {
    std::atomic<BlockTag>* all = tags.load(std::memory_order_acquire);
    if (all == nullptr) return {};
    const uintptr_t low = begin % kPageBytes + kTagBytes - 1;
    return {all + low / kTagBytes, all + (low + end - begin) / kTagBytes};
  }

  // Calls leaves(block, address) for each Block that starts in [begin, end). True removes it.
  template <typename Leaves>
  void SweepBlocks(uintptr_t begin, uintptr_t end, const Leaves& leaves) {
    engine::Attachments* all = blocks.load(std::memory_order_acquire);
    if (all == nullptr) return;
    for (uintptr_t line = engine::RoundDown(begin, kLineBytes); line < end; line += kLineBytes) {
      engine::Attachments& in_line = all[engine::LineIndex(line)];
      if (in_line.Empty()) continue;
      const std::lock_guard hold(lock);
      in_line.RemoveIf([&](engine::Attachment& block) {
        const uintptr_t address = line + block.offset;
        return address >= begin && address < end && leaves(static_cast<Block&>(block), address);
      });
    }
  }

  base::SpinLock lock;  // Guards the Blocks.
  std::atomic<uint32_t> mark;
  std::atomic<std::atomic<BlockTag>*> tags;  // Null, or one for every kTagBytes.
  std::atomic<engine::Attachments*> blocks;  // Null, or one list for each line.
};

struct BlockChunk {
  BlockPage pages[engine::kPagesPerChunk];
};

constinit base::AddressMap<BlockChunk> block_chunks;
constinit std::atomic<uint64_t> largest_block{0};

BlockPage& BlockPageAt(uintptr_t address) {
  return block_chunks.At(address).pages[engine::PageIndex(address)];
}

// Calls visit(page, low, high) for the parts of [begin, end) that may have blocks.
template <typename Visitor>
__attribute__((always_inline)) inline void ForEachBlockPage(uintptr_t begin, uintptr_t end,
                                                            const Visitor& visit) {
  block_chunks.ForEach(begin, end, [&](BlockChunk& chunk, uintptr_t low, uintptr_t high) {
    for (uintptr_t stop = 0; low < high; low = stop) {
      stop = std::min(high, engine::RoundDown(low, kPageBytes) + kPageBytes);
      visit(chunk.pages[engine::PageIndex(low)], low, stop);
    }
  });
}

// Calls visit(info) for each block that starts in [begin, end).
template <typename Visitor>
void ForEachBlock(uintptr_t begin, uintptr_t end, const Visitor& visit) {
  ForEachBlockPage(begin, end, [&](BlockPage& page, uintptr_t low, uintptr_t high) {
    uintptr_t address = engine::RoundDown(low + kTagBytes - 1, kTagBytes);
    for (const std::atomic<BlockTag>& word : page.Tags(low, high)) {
      if (const BlockTag tag = word.load(std::memory_order_relaxed); tag.size != 0)
        visit(BlockInfo{address, tag.size, tag.allocation, Origin::kHeap});
      address += kTagBytes;
    }
    page.SweepBlocks(low, high, [&](const Block& block, uintptr_t start) {
      visit(BlockInfo{start, block.size, block.allocation, block.origin});
      return false;
    });
  });
}

}  // namespace

void AddBlock(uintptr_t address, uint64_t size, engine::Site allocation, Origin origin,
              bool in_window) {
  // Relaxed: it only bounds a search for a block that the program has since shared.
  for (uint64_t largest = largest_block.load(std::memory_order_relaxed);
       largest < size && !largest_block.compare_exchange_weak(largest, size);) {
  }
  BlockPage& page = BlockPageAt(address);
  if (size - 1 < kLargestTagged && address % kTagBytes == 0 && origin == Origin::kHeap &&
      !in_window) {
    ArrayAt<std::atomic<BlockTag>, kPageBytes / kTagBytes>(
        page.tags)[address % kPageBytes / kTagBytes]
        .store({allocation, static_cast<uint32_t>(size)}, std::memory_order_relaxed);
    return;
  }
  Block& block = *base::New<Block>(engine::Attachment{}, 0, size, allocation, origin, in_window);
  block.offset = address % kLineBytes;
  engine::Attachments* lines = ArrayAt<engine::Attachments, engine::kLinesPerPage>(page.blocks);
  const std::lock_guard hold(page.lock);
  lines[engine::LineIndex(address)].Add(block);
}

void RemoveBlocks(uintptr_t begin, uintptr_t end, uint32_t mark) {
  const auto remove = [mark](BlockPage& page, uintptr_t low, uintptr_t high) {
    const std::span<std::atomic<BlockTag>> tags = page.Tags(low, high);
    for (std::atomic<BlockTag>& tag : tags)
      tag.store({engine::Site{mark}, 0}, std::memory_order_relaxed);
    if (mark != 0 && (tags.empty() || low % kTagBytes != 0))
      page.mark.store(mark, std::memory_order_relaxed);
    page.SweepBlocks(low, high, [](Block& block, uintptr_t) {
      base::Delete(&block);
      return true;
    });
  };
  if (mark == 0) return ForEachBlockPage(begin, end, remove);
  engine::ForEachPiece<kPageBytes>({begin, end - begin}, [&](const Region& part) {
    remove(BlockPageAt(part.begin), part.begin, part.End());
  });
}

bool HasMark(uintptr_t begin, uintptr_t end, uint32_t mark) {
  bool found = false;
  ForEachBlockPage(begin, end, [&](const BlockPage& page, uintptr_t low, uintptr_t high) {
    found |= page.mark.load(std::memory_order_relaxed) == mark;
    for (const std::atomic<BlockTag>& word : page.Tags(engine::RoundDown(low, kTagBytes), high)) {
      const BlockTag tag = word.load(std::memory_order_relaxed);
      found |= tag.size == 0 && tag.allocation == engine::Site{mark};
    }
  });
  return found;
}

uint64_t RecordedSize(uintptr_t address) {
  uint64_t size = 0;
  ForEachBlock(address, address + 1, [&](const BlockInfo& block) { size = block.size; });
  return size;
}

void VisitBlockAt(uintptr_t address, const std::function<void(Block&)>& visit) {
  if (address >= engine::kAddressLimit) return;
  ForEachBlockPage(address, address + 1, [&](BlockPage& page, uintptr_t low, uintptr_t high) {
    page.SweepBlocks(low, high, [&](Block& block, uintptr_t) {
      visit(block);
      return false;
    });
  });
}

std::optional<BlockInfo> FindBlock(uintptr_t address) {
  std::optional<BlockInfo> found;
  const uintptr_t lowest = address - std::min<uintptr_t>(address, largest_block);
  uintptr_t end = address + 1;
  for (uint64_t reach = kLineBytes; !found && end > lowest; reach *= 2) {
    const uintptr_t begin = end - std::min(reach, end - lowest);
    ForEachBlock(begin, end, [&](const BlockInfo& block) {
      if (address - block.address < block.size && (!found || block.address > found->address))
        found = block;
    });
    end = begin;
  }
  return found;
}

}  // namespace racegate::runtime
