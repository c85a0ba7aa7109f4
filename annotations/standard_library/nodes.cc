// The links that libstdc++.so follows and changes in a map, a set or a list.
//
// They are worked out before its function runs. Where a tree is rotated, all the nodes that could
// take part count as written: any use of them at that time is a race on the container.

#include <cstddef>
#include <initializer_list>

#include "analyzer/abi/cxx_library.h"
#include "annotations/standard_library/announcements.h"
#include "annotations/standard_library/objects.h"

namespace racegate::annotations {

namespace {

// The header is red. Its parent is the root, and its children are the first and last nodes.
struct TreeNode {
  enum class Color : int { kRed, kBlack } color;
  const TreeNode* parent;
  const TreeNode* left;
  const TreeNode* right;
};

using Side = const TreeNode* TreeNode::*;

struct ListNode {
  const ListNode* next;
  const ListNode* previous;
};

// A racing thread may leave the links in any state, so no walk is longer than a tree can be high.
constexpr int kMaxTreeHeight = 128;

bool IsRed(const TreeNode* node) { return node != nullptr && node->color == TreeNode::Color::kRed; }

const TreeNode* SiblingOf(const TreeNode* node, const TreeNode* parent) {
  return parent->left == node ? parent->right : parent->left;
}

class NodeCall {
 public:
  explicit NodeCall(runtime::Caller caller) : caller_(caller) {}

  // To the neighbour on the side `ahead`.
  void Step(const TreeNode* node, Side ahead, Side behind) const {
    const bool descends = Read(node)->*ahead != nullptr;
    const TreeNode* next = descends ? node->*ahead : node->parent;
    for (int height = 0; next != nullptr && height < kMaxTreeHeight; ++height) {
      if (!descends && Read(next)->*ahead != node) return;
      node = next;
      next = descends ? Read(next)->*behind : next->parent;
    }
  }

  void StepBack(const TreeNode* node) const {
    const bool is_header = IsRed(node) && node->parent != nullptr && node->parent->parent == node;
    is_header ? void(Read(node)) : Step(node, &TreeNode::left, &TreeNode::right);
  }

  void Insert(const TreeNode* node, const TreeNode* parent, const TreeNode* header) const {
    Write(header), Write(node), Write(parent);
    // A red uncle moves the fault two levels up. Any other ends it with a rotation.
    for (int height = 0; parent != header && IsRed(parent) && height < kMaxTreeHeight; ++height) {
      const TreeNode* grandparent = parent->parent;
      if (grandparent == nullptr) return;
      const TreeNode* uncle = SiblingOf(parent, grandparent);
      if (!IsRed(uncle)) return Write(grandparent->parent), Write(grandparent), WriteTop(parent, 3);
      Write(parent), Write(uncle), Write(grandparent);
      parent = grandparent->parent;
    }
  }

  void Erase(const TreeNode* node, const TreeNode* header) const {
    Write(header), Write(node->parent), WriteTop(node, 2);
    // The place that goes is that of the next node, if this one has two children.
    if (node->left != nullptr && node->right != nullptr) {
      node = node->right;
      for (int height = 0; height < kMaxTreeHeight && Read(node)->left != nullptr; ++height) {
        node = node->left;
      }
      Write(node->parent), WriteTop(node, 2);
    }
    if (node->left != nullptr || node->right != nullptr) return;
    // A black sibling with black children moves the fault up. Any other ends it with rotations.
    for (int height = 0; !IsRed(node) && node->parent != header && height < kMaxTreeHeight;
         ++height) {
      const TreeNode* parent = node->parent;
      const TreeNode* sibling = parent != nullptr ? SiblingOf(node, parent) : nullptr;
      if (sibling == nullptr) return;
      Write(parent), Write(sibling);
      if (IsRed(sibling) || IsRed(sibling->left) || IsRed(sibling->right)) {
        return Write(parent->parent), WriteTop(sibling, IsRed(sibling) ? 4 : 3);
      }
      node = parent;
    }
  }

  void Hook(const ListNode* node, const ListNode* position) const {
    Write(node), WriteLinkTo(position);
  }

  void Unhook(const ListNode* node) const {
    Read(node), Write(&node->previous->next), Write(&node->next->previous);
  }

  void Transfer(const ListNode* position, const ListNode* first, const ListNode* last) const {
    if (position != last) WriteLinkTo(position), WriteLinkTo(first), WriteLinkTo(last);
  }

  void Reverse(const ListNode* header) const {
    Write(header);
    for (const ListNode* node = header->next; node != header; node = node->next) Write(node);
  }

  void Swap(const ListNode* first, const ListNode* second) const {
    for (const ListNode* header : {first, second}) Write(header), Unhook(header);
  }

 private:
  template <typename Object>
  const Object* Read(const Object* object) const {
    runtime::Access(caller_, runtime::Address(object), sizeof(Object), abi::Access::kRead);
    return object;
  }

  template <typename Object>
  void Write(const Object* object) const {
    if (object == nullptr) return;
    runtime::Access(caller_, runtime::Address(object), sizeof(Object), abi::Access::kWrite);
  }

  void WriteTop(const TreeNode* node, int levels) const {
    if (node == nullptr || levels == 0) return;
    Write(node), WriteTop(node->left, levels - 1), WriteTop(node->right, levels - 1);
  }

  void WriteLinkTo(const ListNode* node) const {
    Write(&node->previous), Write(&node->previous->next);
  }

  runtime::Caller caller_;
};

}  // namespace

void AnnounceNodes(runtime::Caller caller, abi::NodeUse use, uintptr_t first, uintptr_t second,
                   uintptr_t third, uintptr_t fourth) {
  const NodeCall call(caller);
  const auto tree = [](uintptr_t node) { return reinterpret_cast<const TreeNode*>(node); };
  const auto list = [](uintptr_t node) { return reinterpret_cast<const ListNode*>(node); };
  switch (use) {
    case abi::NodeUse::kTreeNext:
      return call.Step(tree(first), &TreeNode::right, &TreeNode::left);
    case abi::NodeUse::kTreePrevious:
      return call.StepBack(tree(first));
    case abi::NodeUse::kTreeInsert:
      return call.Insert(tree(second), tree(third), tree(fourth));
    case abi::NodeUse::kTreeErase:
      return call.Erase(tree(first), tree(second));
    case abi::NodeUse::kListHook:
      return call.Hook(list(first), list(second));
    case abi::NodeUse::kListUnhook:
      return call.Unhook(list(first));
    case abi::NodeUse::kListTransfer:
      return call.Transfer(list(first), list(second), list(third));
    case abi::NodeUse::kListReverse:
      return call.Reverse(list(first));
    case abi::NodeUse::kListSwap:
      return call.Swap(list(first), list(second));
  }
}

RACEGATE_EXPORT void __racegate_cxx_nodes(abi::NodeUse use, uintptr_t first, uintptr_t second,
                                          uintptr_t third, uintptr_t fourth) {
  AnnounceNodes(RACEGATE_CALLER(), use, first, second, third, fourth);
}

}  // namespace racegate::annotations
