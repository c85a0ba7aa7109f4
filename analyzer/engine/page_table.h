// From an address to its page of history: three levels, filled on demand and never emptied, with no
// fixed address and no large reservation. Any thread may use it; a look-up takes no lock.

#ifndef RACEGATE_ANALYZER_ENGINE_PAGE_TABLE_H_
#define RACEGATE_ANALYZER_ENGINE_PAGE_TABLE_H_

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>

#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/page.h"

namespace racegate::engine {

inline constexpr int kAddressBits = 48;
inline constexpr uintptr_t kAddressLimit = uintptr_t{1} << kAddressBits;

constexpr uint32_t OffsetOf(uintptr_t address) { return address % kPageBytes; }

// Addresses must be below kAddressLimit.
class PageTable {
 public:
  // Null if nothing near the address was ever used.
  Page* Find(uintptr_t address) const {
    Leaf* leaf = FindLeaf(address);
    return leaf != nullptr ? &leaf->pages[PageIndex(address)] : nullptr;
  }

  // With no lock, for whoever owns the bytes.
  uint64_t PeekTag(uintptr_t address) const {
    const Page* page = Find(address);
    const uint64_t* tags =
        page != nullptr ? __atomic_load_n(&page->tags, __ATOMIC_ACQUIRE) : nullptr;
    return tags != nullptr ? __atomic_load_n(tags + OffsetOf(address) / kTagBytes, __ATOMIC_RELAXED)
                           : 0;
  }

  // With no lock, and for any address. See Sheet::IsFresh.
  __attribute__((always_inline)) bool IsFresh(Epoch epoch, uintptr_t address, uint32_t size) const {
    const Page* page = address < kAddressLimit ? Find(address) : nullptr;
    return page != nullptr && page->sheet.IsFresh(epoch, OffsetOf(address), size);
  }

  // Whether it is known, with no lock, that a plain access of this epoch would change nothing.
  __attribute__((always_inline)) bool Saw(Epoch epoch, uintptr_t address, uint64_t size,
                                          bool writes) const {
    const Page* page = Find(address);
    const uint32_t begin = OffsetOf(address);
    return page != nullptr && begin + size <= kPageBytes &&
           page->sheet.Saw(epoch, begin, begin + size, writes) &&
           !(writes && (page->WatchedLines() & Shape::Run(begin, begin + size).Lines()) != 0);
  }

  // Relaxed: whoever must see a page in use is ordered after that use by the program's own edges.
  bool IsUnused() const { return !used_.load(std::memory_order_relaxed); }

  // Whether the pages on one side of this one, which is at `address`, are used piecemeal for a good
  // way.
  static bool IsInBulk(const Page& page, uintptr_t address) {
    const uint32_t index = PageIndex(address);
    const auto all_beside = [&](uint32_t reach, const auto& test) {
      return (index >= reach && std::all_of(&page - reach, &page, test)) ||
             (index + reach < kLeafPages && std::all_of(&page + 1, &page + 1 + reach, test));
    };
    return all_beside(4, [](const Page& other) { return other.IsLean(); }) ||
           all_beside(16, [](const Page& other) { return other.IsLean() || other.IsDense(); });
  }

  // The caller unlocks it.
  Page& Lock(uintptr_t address) {
    Leaf* leaf = FindLeaf(address);
    if (leaf == nullptr) [[unlikely]]
      leaf = MakeLeaf(address);
    const uint32_t index = PageIndex(address);
    Page& page = leaf->pages[index];
    page.lock.lock();
    if (!page.listed) [[unlikely]] {
      page.listed = true;
      // Relaxed: a sweep that must see this page is ordered after it by the program's own edges.
      leaf->listed[index / 64].fetch_or(uint64_t{1} << index % 64, std::memory_order_relaxed);
      if (const FirstUse prepare = first_use_.load()) prepare(page, address - OffsetOf(address));
    }
    return page;
  }

  // From now on, it is called with each page that is locked for the first time, and its address.
  using FirstUse = void (*)(Page& page, uintptr_t address);
  void OnFirstUse(FirstUse prepare) { first_use_ = prepare; }

  // Calls visit(page, page's address, begin offset, end offset), under the page's lock, for each
  // page of [begin, end) that was ever used.
  template <typename Visitor>
  void Sweep(uintptr_t begin, uintptr_t end, const Visitor& visit) {
    constexpr uintptr_t kWordBytes = uintptr_t{64} * kPageBytes;
    if (IsUnused()) return;
    for (uintptr_t at = begin; at < end;) {
      Leaf* leaf = FindLeaf(at);
      const uintptr_t stop =
          std::min(end, (at | ((leaf != nullptr ? kWordBytes : Hole(at)) - 1)) + 1);
      if (leaf != nullptr) {
        const uint32_t word = PageIndex(at) / 64;
        uint64_t rest = leaf->listed[word].load(std::memory_order_relaxed) &
                        BitRange(PageIndex(at) % 64, PageIndex(stop - 1) % 64 + 1);
        for (; rest != 0; rest &= rest - 1) {
          const uint32_t bit = std::countr_zero(rest);
          const uintptr_t address = at / kWordBytes * kWordBytes + uintptr_t{bit} * kPageBytes;
          Page& page = leaf->pages[word * 64 + bit];
          const std::lock_guard hold(page.lock);
          visit(page, address, static_cast<uint32_t>(std::max(begin, address) - address),
                static_cast<uint32_t>(std::min<uintptr_t>(end - address, kPageBytes)));
        }
      }
      at = stop;
    }
  }

 private:
  static constexpr int kLeafShift = 21;
  static constexpr int kBranchShift = 35;
  static constexpr uint32_t kLeafPages = (1 << kLeafShift) / kPageBytes;
  static constexpr uint32_t kBranchLeaves = 1 << (kBranchShift - kLeafShift);

  struct Leaf {
    std::atomic<uint64_t> listed[kLeafPages / 64];
    Page pages[kLeafPages];
  };
  struct Branch {
    std::atomic<Leaf*> leaves[kBranchLeaves];
  };

  static uint32_t PageIndex(uintptr_t address) { return address / kPageBytes % kLeafPages; }

  Branch* FindBranch(uintptr_t address) const {
    return branches_[address >> kBranchShift].load(std::memory_order_acquire);
  }

  Leaf* FindLeaf(uintptr_t address) const {
    const Branch* branch = FindBranch(address);
    if (branch == nullptr) return nullptr;
    return branch->leaves[(address >> kLeafShift) % kBranchLeaves].load(std::memory_order_acquire);
  }

  // The size of the aligned, unused stretch around an address that has no leaf.
  uintptr_t Hole(uintptr_t address) const {
    return uintptr_t{1} << (FindBranch(address) != nullptr ? kLeafShift : kBranchShift);
  }

  Leaf* MakeLeaf(uintptr_t address);

  std::atomic<Branch*> branches_[size_t{1} << (kAddressBits - kBranchShift)] = {};
  std::atomic<bool> used_{false};
  std::atomic<FirstUse> first_use_{nullptr};
  base::SpinLock growth_lock_;
  Leaf* spare_leaves_ = nullptr;
  uint32_t spare_leaf_count_ = 0;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_PAGE_TABLE_H_
