#include "analyzer/engine/page_table.h"

#include "analyzer/base/allocator.h"

namespace racegate::engine {

PageTable::Leaf* PageTable::MakeLeaf(uintptr_t address) {
  constexpr uint32_t kLeavesPerMapping = 32;
  const std::lock_guard hold(growth_lock_);
  if (Leaf* leaf = FindLeaf(address)) return leaf;
  used_ = true;
  Branch* branch = FindBranch(address);
  if (branch == nullptr) {
    branch = static_cast<Branch*>(base::MapPages(sizeof(Branch)));
    branches_[address >> kBranchShift].store(branch, std::memory_order_release);
  }
  if (spare_leaf_count_ == 0) {
    spare_leaves_ = static_cast<Leaf*>(base::MapPages(kLeavesPerMapping * sizeof(Leaf)));
    spare_leaf_count_ = kLeavesPerMapping;
  }
  Leaf* leaf = &spare_leaves_[--spare_leaf_count_];
  branch->leaves[(address >> kLeafShift) % kBranchLeaves].store(leaf, std::memory_order_release);
  return leaf;
}

}  // namespace racegate::engine
