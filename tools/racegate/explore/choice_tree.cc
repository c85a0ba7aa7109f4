#include "tools/racegate/explore/choice_tree.h"

#include <algorithm>

namespace racegate::command {

bool ChoiceTree::Node::IsComplete() const {
  return options == taken.size() &&
         std::ranges::all_of(taken, [](const auto& entry) { return entry.second.IsComplete(); });
}

void ChoiceTree::Add(uint32_t processors, const reports::TestChoices& choices) {
  depends_on_processors_ |= choices.asked_processors;
  is_too_large_ |= choices.listed.size() != 2 * choices.count;
  Node* node = &roots_[choices.asked_processors ? processors : 0];
  for (size_t i = 0; !is_too_large_; i += 2) {
    const uint64_t options = i < choices.listed.size() ? choices.listed[i] : 0;
    is_too_large_ = node->options.value_or(options) != options;
    node->options = options;
    if (options == 0) return;
    node = &node->taken[choices.listed[i + 1]];
  }
  roots_.clear();
}

bool ChoiceTree::IsComplete(uint32_t processors) const {
  const auto root = roots_.find(depends_on_processors_ ? processors : 0);
  return !is_too_large_ && root != roots_.end() && root->second.IsComplete();
}

bool ChoiceTree::IsComplete() const {
  for (uint32_t processors = 1; processors <= records::kMostProcessors; ++processors) {
    if (!IsComplete(processors)) return false;
  }
  return true;
}

}  // namespace racegate::command
