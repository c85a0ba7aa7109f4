// Containers that only grow, and that any thread may read with no lock. Their writers provide the
// locking among themselves. Both are empty when they are zero bytes.

#ifndef RACEGATE_ANALYZER_BASE_LOCK_FREE_READING_H_
#define RACEGATE_ANALYZER_BASE_LOCK_FREE_READING_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "analyzer/base/allocator.h"
#include "analyzer/base/containers.h"

namespace racegate::base {

// Numbers its elements from 1 up, below 2^28. Element 0 must not be read.
template <typename T>
class NumberedList {
 public:
  // Whoever learned the number is ordered after the element was added.
  T& operator[](uint32_t number) const { return blocks_[number / kPerBlock][number % kPerBlock]; }

  uint32_t Add(const T& element) {
    const uint32_t number = ++last_;
    if (number == kPerBlock * kBlocks) OutOfMemory();
    T*& block = blocks_[number / kPerBlock];
    if (block == nullptr) block = static_cast<T*>(MapPages(kPerBlock * sizeof(T)));
    new (&block[number % kPerBlock]) T(element);
    return number;
  }

 private:
  static constexpr uint32_t kPerBlock = 1 << 14;
  static constexpr uint32_t kBlocks = 1 << 14;

  uint32_t last_ = 0;
  T* blocks_[kBlocks] = {};
};

// From two words to a number.
class NumberMap {
 public:
  struct Key {
    uint64_t first;  // Never zero.
    uint64_t second;
  };

  // May miss an entry that is being added.
  __attribute__((always_inline)) std::optional<uint32_t> Find(Key key) const {
    const Table* table = table_.load(std::memory_order_acquire);
    if (table == nullptr) return std::nullopt;
    const Entry& entry = table->Search(key);
    // The entry that ended the search may since have been filled, for another key.
    if (entry.first.load(std::memory_order_acquire) != key.first || entry.second != key.second)
      return std::nullopt;
    return entry.number;
  }

  // The key must be new.
  void Add(Key key, uint32_t number) {
    Table* table = table_.load(std::memory_order_relaxed);
    if (table == nullptr || 2 * ++size_ > table->mask) table = Grow(table);
    table->Put(key, number);
  }

 private:
  struct Entry {
    std::atomic<uint64_t> first;
    uint64_t second;
    uint32_t number;
  };

  // Open addressing. The entries follow it.
  struct Table {
    size_t mask;

    Entry* Entries() const { return reinterpret_cast<Entry*>(const_cast<Table*>(this) + 1); }

    // Returns the key's entry, or a vacant one.
    __attribute__((always_inline)) Entry& Search(Key key) const {
      for (size_t i = Mix(key.second * kHashMultiplier, key.first);; ++i) {
        Entry& entry = Entries()[i & mask];
        const uint64_t first = entry.first.load(std::memory_order_acquire);
        if (first == key.first ? entry.second == key.second : first == 0) return entry;
      }
    }

    void Put(Key key, uint32_t number) const {
      Entry& entry = Search(key);
      entry.second = key.second;
      entry.number = number;
      entry.first.store(key.first, std::memory_order_release);
    }
  };

  // Readers may still be in the old table, so it stays.
  Table* Grow(const Table* old) {
    const size_t count = old != nullptr ? 2 * (old->mask + 1) : 1024;
    auto* table = new (MapPages(sizeof(Table) + count * sizeof(Entry))) Table{count - 1};
    for (size_t i = 0; old != nullptr && i <= old->mask; ++i) {
      const Entry& entry = old->Entries()[i];
      if (entry.first != 0) table->Put({entry.first, entry.second}, entry.number);
    }
    table_.store(table, std::memory_order_release);
    return table;
  }

  std::atomic<Table*> table_{nullptr};
  size_t size_ = 0;
};

}  // namespace racegate::base

#endif  // RACEGATE_ANALYZER_BASE_LOCK_FREE_READING_H_
