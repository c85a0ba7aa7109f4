// Tells when a test has no other schedule, from the choices that its runs have had.

#ifndef RACEGATE_TOOLS_RACEGATE_EXPLORE_CHOICE_TREE_H_
#define RACEGATE_TOOLS_RACEGATE_EXPLORE_CHOICE_TREE_H_

#include <cstdint>
#include <map>
#include <optional>

#include "reports/model/model.h"

namespace racegate::command {

class ChoiceTree {
 public:
  void Add(uint32_t processors, const reports::TestChoices& choices);

  // Whether every path has been taken, with this many processors or with any.
  bool IsComplete(uint32_t processors) const;
  bool IsComplete() const;

 private:
  struct Node {
    bool IsComplete() const;

    std::optional<uint64_t> options;  // 0 where a run has ended.
    std::map<uint64_t, Node> taken;
  };

  bool is_too_large_ = false;  // Or else two runs with the same choices have gone different ways.
  bool depends_on_processors_ = false;
  std::map<uint32_t, Node> roots_;  // By processors; 0 for runs that did not ask.
};

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_EXPLORE_CHOICE_TREE_H_
