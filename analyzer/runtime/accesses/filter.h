// The runtime's side of the same-epoch filter in abi.h. Only the stack context's own thread uses
// it. Each block also holds the log of its accesses, which a thread that stops the world may empty.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_FILTER_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_FILTER_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>

#include "analyzer/abi/abi.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/runtime/accesses/access_logs.h"

namespace racegate::runtime {

// Empty when it is zero bytes. Each function takes the entries that instrumented code reads.
class Filter {
 public:
  using Entries = abi::FilterEntry[abi::kFilterEntries];

  bool Empty() const { return used_ == 0; }
  // At 256 MiB. It should then start again, which costs only time.
  bool Full() const { return used_ >= (256 << 20) / abi::kFilterBlockBytes; }

  // Whether all the bytes have been announced. It may be called outside a Scope, and so leaves a
  // block that has lost its entry to another where it is.
  __attribute__((always_inline)) static bool Covers(const Entries& entries,
                                                    const engine::Region& bytes, bool writes) {
    return engine::ForEachLine(bytes, [&](uintptr_t line, uint64_t mask) {
      const abi::FilterEntry& entry = entries[IndexOf(line)];
      return entry.last_byte == LastByte(line) && (WordOf(entry, line, writes) & mask) == 0;
    });
  }

  // Gives the address's block its entry back, if another has taken that. Returns whether it did.
  static bool Restore(Entries& entries, uintptr_t address) {
    abi::FilterEntry& entry = entries[IndexOf(address)];
    return entry.last_byte != LastByte(address) && entry.last_byte != 0 &&
           MoveToFront(entry, address);
  }

  // A write stands for reads too. Returns whether any of the bytes was new.
  __attribute__((always_inline)) bool Add(Entries& entries, const engine::Region& bytes,
                                          bool writes) {
    uint64_t fresh = 0;
    const bool has_room = engine::ForEachLine(bytes, [&](uintptr_t line, uint64_t mask) {
      abi::FilterEntry& entry = entries[IndexOf(line)];
      if (entry.last_byte != LastByte(line)) [[unlikely]] {
        if (Full()) return false;
        FindOrAddBlock(entries, line);
      }
      fresh |= WordOf(entry, line, writes) & mask;
      WordOf(entry, line, /*writes=*/false) &= ~mask;
      WordOf(entry, line, writes) &= ~mask;
      return true;
    });
    return fresh != 0 || !has_room;
  }

  // The same with no call, and if a byte is new, the access goes to its log. Returns false, and
  // does nothing, unless it lies in one block that has its entry and room in its log.
  __attribute__((always_inline)) static bool TryAddAndLog(const Entries& entries, engine::Site site,
                                                          uintptr_t begin, uint64_t size,
                                                          bool writes) {
    const abi::FilterEntry entry = entries[IndexOf(begin)];
    if (size > abi::kMaxInlineSize || entry.last_byte != LastByte(begin + size - 1)) [[unlikely]]
      return false;
    AccessLog& log = BlockOf(entry).log;
    if (!log.HasRoom()) [[unlikely]]
      return false;
    const uint64_t mask = engine::BitRange(0, size) << begin % 8;
    const auto clear = [&](size_t bitmap) {
      auto* const bits = std::bit_cast<void*>(entry.bitmaps + begin / 8 + bitmap);
      uint64_t word = 0;
      std::memcpy(&word, bits, sizeof word);
      const uint64_t fresh = word & mask;
      word ^= fresh;
      std::memcpy(bits, &word, sizeof word);
      return fresh != 0;
    };
    bool fresh = clear(0);
    if (writes) fresh = clear(abi::kWriteBitmap);
    log.AppendIf(fresh, site, begin, size);
    return true;
  }

  // That of the address's block, which it adds if need be.
  AccessLog& LogOf(Entries& entries, uintptr_t address) {
    if (entries[IndexOf(address)].last_byte != LastByte(address)) FindOrAddBlock(entries, address);
    return BlockOf(entries[IndexOf(address)]).log;
  }
  void ForEachLog(Entries& entries, uintptr_t begin, uintptr_t end,
                  const std::function<void(AccessLog&)>& visit);

  void Remove(Entries& entries, uintptr_t begin, uintptr_t end);

  // No log may be listed. A probe that a signal has interrupted may still read its block, which
  // stays as it is.
  void Clear(Entries& entries);

  // For an empty filter. Gives back all but a little of its memory.
  void Shrink();

 private:
  // The blocks that share an entry form a list, and the entry points to the first.
  struct Block {
    AccessLog log;
    Block* next;
    uint64_t bitmaps[2 * abi::kWriteBitmap / sizeof(uint64_t)];
  };
  struct Slab;

  static size_t IndexOf(uintptr_t address) {
    return address / abi::kFilterBlockBytes % abi::kFilterEntries;
  }
  static uintptr_t LastByte(uintptr_t address) { return address | (abi::kFilterBlockBytes - 1); }
  static uint64_t& WordOf(const abi::FilterEntry& entry, uintptr_t line, bool writes) {
    return *std::bit_cast<uint64_t*>(entry.bitmaps + line / 8 + (writes ? abi::kWriteBitmap : 0));
  }

  static Block& BlockOf(const abi::FilterEntry& entry) {
    return *std::bit_cast<Block*>(entry.bitmaps + entry.last_byte / 8 + 1 -
                                  abi::kFilterBlockBytes / 8 - offsetof(Block, bitmaps));
  }
  static Block* FirstBlock(const abi::FilterEntry& entry) {
    return entry.last_byte != 0 ? &BlockOf(entry) : nullptr;
  }

  static void PutFirst(abi::FilterEntry& entry, Block& block);
  static bool MoveToFront(abi::FilterEntry& entry, uintptr_t address);
  void FindOrAddBlock(Entries& entries, uintptr_t address);
  template <typename Visitor>
  void ForEachBlock(const Visitor& visit);
  // Calls visit(block, piece) for each piece of [begin, end) that has a block.
  template <typename Visitor>
  void ForEachBlockIn(Entries& entries, uintptr_t begin, uintptr_t end, const Visitor& visit);

  Slab* first_slab_;
  Slab* slab_;  // That of the latest block.
  uint32_t used_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_FILTER_H_
