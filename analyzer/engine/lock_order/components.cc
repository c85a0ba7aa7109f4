#include "analyzer/engine/lock_order/components.h"

#include <algorithm>
#include <cstddef>

namespace racegate::engine {

base::Vector<uint32_t> Components(const base::Vector<base::Vector<uint32_t>>& successors) {
  struct Visit {
    uint32_t node;
    uint32_t order;
    size_t next_successor = 0;
  };
  // Zero means unvisited in `lowest`, and still open in `component`.
  base::Vector<uint32_t> lowest(successors.size());
  base::Vector<uint32_t> component(successors.size());
  base::Vector<uint32_t> open;
  base::Vector<Visit> path;
  uint32_t visited = 0;
  const auto enter = [&](uint32_t node) {
    lowest[node] = ++visited;
    open.push_back(node);
    path.push_back({.node = node, .order = visited});
  };
  for (uint32_t root = 0; root < successors.size(); ++root) {
    if (lowest[root] == 0) enter(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      if (visit.next_successor < successors[visit.node].size()) {
        const uint32_t next = successors[visit.node][visit.next_successor];
        if (lowest[next] == 0) {
          enter(next);
          continue;
        }
        if (component[next] == 0) lowest[visit.node] = std::min(lowest[visit.node], lowest[next]);
        ++visit.next_successor;
        continue;
      }
      while (lowest[visit.node] == visit.order && component[visit.node] == 0) {
        component[open.back()] = visit.order;
        open.pop_back();
      }
      path.pop_back();
    }
  }
  return component;
}

}  // namespace racegate::engine
