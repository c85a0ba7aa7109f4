// From an address to an entry for its 256 KiB chunk. It has two levels that are filled on demand
// and never emptied, with no fixed address and no large reservation. A look-up takes no lock.

#ifndef RACEGATE_ANALYZER_BASE_ADDRESS_MAP_H_
#define RACEGATE_ANALYZER_BASE_ADDRESS_MAP_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "analyzer/base/allocator.h"
#include "analyzer/base/spin_lock.h"

namespace racegate::base {

inline constexpr int kAddressBits = 48;
inline constexpr uintptr_t kAddressLimit = uintptr_t{1} << kAddressBits;
inline constexpr int kChunkBits = 18;
inline constexpr uintptr_t kChunkBytes = uintptr_t{1} << kChunkBits;

// An entry starts as zero bytes. Addresses must be below kAddressLimit.
template <typename Entry>
class AddressMap {
 public:
  Entry* Find(uintptr_t address) const {
    const Branch* branch = FindBranch(address);
    return branch != nullptr ? branch->entries[IndexOf(address)].load(std::memory_order_acquire)
                             : nullptr;
  }

  Entry& At(uintptr_t address) {
    Entry* entry = Find(address);
    return entry != nullptr ? *entry : Make(address, [](const Entry&) {});
  }

  // If the entry is new, prepare(entry) runs before any other thread can find it.
  template <typename Prepare>
  __attribute__((noinline)) Entry& Make(uintptr_t address, const Prepare& prepare) {
    constexpr size_t kEntriesPerMapping = 256;
    const std::lock_guard hold(growth_lock_);
    if (Entry* entry = Find(address)) return *entry;
    Branch* branch = FindBranch(address);
    if (branch == nullptr) {
      branch = static_cast<Branch*>(MapPages(sizeof(Branch)));
      branches_[address >> kBranchBits].store(branch, std::memory_order_release);
    }
    if (spare_count_ == 0) {
      spares_ = static_cast<Entry*>(MapPages(kEntriesPerMapping * sizeof(Entry)));
      spare_count_ = kEntriesPerMapping;
    }
    Entry* entry = &spares_[--spare_count_];
    prepare(*entry);
    branch->entries[IndexOf(address)].store(entry, std::memory_order_release);
    return *entry;
  }

  // Calls visit(entry, low, high) for each part of [begin, end) that has an entry.
  template <typename Visitor>
  void ForEach(uintptr_t begin, uintptr_t end, const Visitor& visit) const {
    while (begin < end) {
      const int bits = FindBranch(begin) != nullptr ? kChunkBits : kBranchBits;
      const uintptr_t stop = std::min(end, ((begin >> bits) + 1) << bits);
      if (Entry* entry = Find(begin)) visit(*entry, begin, stop);
      begin = stop;
    }
  }

 private:
  static constexpr int kBranchBits = 34;
  static constexpr size_t kBranchEntries = size_t{1} << (kBranchBits - kChunkBits);

  struct Branch {
    std::atomic<Entry*> entries[kBranchEntries];
  };

  static size_t IndexOf(uintptr_t address) { return (address >> kChunkBits) % kBranchEntries; }

  Branch* FindBranch(uintptr_t address) const {
    return branches_[address >> kBranchBits].load(std::memory_order_acquire);
  }

  std::atomic<Branch*> branches_[size_t{1} << (kAddressBits - kBranchBits)] = {};
  SpinLock growth_lock_;
  Entry* spares_ = nullptr;
  size_t spare_count_ = 0;
};

}  // namespace racegate::base

#endif  // RACEGATE_ANALYZER_BASE_ADDRESS_MAP_H_
