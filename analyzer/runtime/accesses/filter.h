// The runtime's side of the same-epoch filter in abi.h. Only the stack context's own thread uses
// it.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_FILTER_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_FILTER_H_

#include <bit>
#include <cstddef>
#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/region.h"

namespace racegate::runtime {

// Empty when it is zero bytes. Each function takes the entries that instrumented code reads.
class Filter {
 public:
  using Entries = abi::FilterEntry[abi::kFilterEntries];

  bool Empty() const { return used_ == 0; }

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

  // A write stands for reads too.
  __attribute__((always_inline)) void Add(Entries& entries, const engine::Region& bytes,
                                          bool writes) {
    engine::ForEachLine(bytes, [&](uintptr_t line, uint64_t mask) {
      abi::FilterEntry& entry = entries[IndexOf(line)];
      if (entry.last_byte != LastByte(line)) [[unlikely]]
        FindOrAddBlock(entries, line);
      WordOf(entry, line, /*writes=*/false) &= ~mask;
      if (writes) WordOf(entry, line, /*writes=*/true) &= ~mask;
      return true;
    });
  }

  // The same for at most a line's worth of bytes, with no call. Returns false, and does nothing,
  // unless they lie in one block that has its entry.
  __attribute__((always_inline)) static bool TryAdd(const Entries& entries, uintptr_t begin,
                                                    uint64_t size, bool writes) {
    const abi::FilterEntry& entry = entries[IndexOf(begin)];
    if (entry.last_byte != LastByte(begin + size - 1)) return false;
    const auto [first, second] = engine::TwoLineMasks(begin, size);
    const auto clear = [&](bool in_writes) __attribute__((always_inline)) {
      uint64_t* words = &WordOf(entry, engine::RoundDown(begin, engine::kLineBytes), in_writes);
      words[0] &= ~first;
      words[1] &= ~second;  // At worst the word after the bitmap, which stays as it is.
    };
    clear(/*in_writes=*/false);
    if (writes) clear(/*in_writes=*/true);
    return true;
  }

  void Remove(Entries& entries, uintptr_t begin, uintptr_t end);

  // A probe that a signal has interrupted may still read its block, which stays as it is.
  void Clear(Entries& entries);

  // For an empty filter. Gives back all but a little of its memory.
  void Shrink();

 private:
  struct Block;
  struct Slab;

  static size_t IndexOf(uintptr_t address) {
    return address / abi::kFilterBlockBytes % abi::kFilterEntries;
  }
  static uintptr_t LastByte(uintptr_t address) { return address | (abi::kFilterBlockBytes - 1); }
  static uint64_t& WordOf(const abi::FilterEntry& entry, uintptr_t line, bool writes) {
    return *std::bit_cast<uint64_t*>(entry.bitmaps + line / 8 + (writes ? abi::kWriteBitmap : 0));
  }

  static Block* FirstBlock(const abi::FilterEntry& entry);
  static void PutFirst(abi::FilterEntry& entry, Block& block);
  static bool MoveToFront(abi::FilterEntry& entry, uintptr_t address);
  void FindOrAddBlock(Entries& entries, uintptr_t address);

  Slab* first_slab_;
  Slab* slab_;  // That of the latest block.
  uint32_t used_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_FILTER_H_
