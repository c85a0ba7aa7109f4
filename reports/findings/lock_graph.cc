#include "reports/findings/lock_graph.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <tuple>

#include "llvm/ADT/GraphTraits.h"
#include "llvm/ADT/SCCIterator.h"
#include "reports/findings/fingerprint.h"

namespace racegate::reports {
namespace {

struct Node {
  std::vector<Node*> successors;
  std::map<const Node*, std::vector<const Edge*>> witnesses;  // By successor.
  size_t component = 0;
  // The search that last reached this node, and from where.
  const Node* search = nullptr;
  Node* previous = nullptr;
};

}  // namespace
}  // namespace racegate::reports

// NOLINTBEGIN(readability-identifier-naming): LLVM fixes these names.
template <>
struct llvm::GraphTraits<racegate::reports::Node*> {
  using NodeRef = racegate::reports::Node*;
  using ChildIteratorType = std::vector<NodeRef>::iterator;
  static NodeRef getEntryNode(NodeRef node) { return node; }
  static ChildIteratorType child_begin(NodeRef node) { return node->successors.begin(); }
  static ChildIteratorType child_end(NodeRef node) { return node->successors.end(); }
};
// NOLINTEND(readability-identifier-naming)

namespace racegate::reports {
namespace {

// Edges followed, in all searches. Only those that lie on some cycle count.
constexpr uint64_t kSearchBudget = 100'000'000;
// What it costs to copy one edge into a finding.
constexpr uint64_t kCycleEdgeCost = 1000;

using Keys = std::set<std::string>;

Keys KeysOf(const Occurrence& occurrence) {
  Keys keys;
  for (const Edge& edge : occurrence.cycle) keys.insert(edge.held.key);
  for (const ThreadState& state : occurrence.threads) {
    if (state.wanted) keys.insert(state.wanted->key);
  }
  return keys;
}

// The cycle from the search's start to `last` and back, with witnesses from several tests if any.
Occurrence CycleTo(const Node& last) {
  std::vector<const std::vector<const Edge*>*> steps = {&last.witnesses.at(last.search)};
  for (const Node* node = &last; node != last.search; node = node->previous) {
    steps.push_back(&node->previous->witnesses.at(node));
  }
  std::reverse(steps.begin(), steps.end());
  Occurrence occurrence;
  for (const auto* step : steps) occurrence.cycle.push_back(*step->front());
  const std::string first = occurrence.cycle[0].test;
  occurrence.across_tests = std::any_of(occurrence.cycle.begin(), occurrence.cycle.end(),
                                        [&](const Edge& edge) { return edge.test != first; });
  for (size_t i = 0; i < steps.size() && !occurrence.across_tests; ++i) {
    occurrence.across_tests = steps[i]->size() > 1;
    occurrence.cycle[i] = *steps[i]->back();
  }
  return occurrence;
}

}  // namespace

void TrimLockEdges(std::vector<Edge>& edges) {
  std::map<std::pair<std::string, std::string>, std::map<std::string, Edge*>> witnesses;
  for (Edge& edge : edges) {
    if (edge.held.key.empty() || edge.wanted.key.empty() || edge.held.key == edge.wanted.key) {
      continue;
    }
    auto& tests = witnesses[{edge.held.key, edge.wanted.key}];
    tests.try_emplace(edge.test, &edge);
    if (tests.size() > kTestsPerEdge) tests.erase(std::prev(tests.end()));
  }
  std::vector<Edge> kept;
  for (const auto& [locks, tests] : witnesses) {
    for (const auto& [test, edge] : tests) kept.push_back(std::move(*edge));
  }
  edges = std::move(kept);
}

void AddCyclesAcrossTests(Report& report) {
  std::map<std::string, Node> nodes;
  for (const Edge& edge : report.lock_edges) {
    Node& from = nodes[edge.held.key];
    Node* to = &nodes[edge.wanted.key];
    if (!from.witnesses.contains(to)) from.successors.push_back(to);
    from.witnesses[to].push_back(&edge);
  }
  Node root;
  for (auto& [key, node] : nodes) root.successors.push_back(&node);
  size_t components = 0;
  for (auto component = llvm::scc_begin(&root); !component.isAtEnd(); ++component, ++components) {
    for (Node* node : *component) node->component = components;
  }
  std::set<Keys> known;
  for (const Finding& finding : report.findings) {
    for (const Occurrence& occurrence : finding.occurrences) {
      if (finding.kind != Kind::kRemark) known.insert(KeysOf(occurrence));
    }
  }

  // One breadth-first search from each node gives the shortest cycle through each edge into it.
  uint64_t spent = 0;
  for (Node* start : root.successors) {
    start->search = start;
    std::vector<Node*> queue = {start};
    for (size_t i = 0; i < queue.size(); ++i) {
      for (Node* next : queue[i]->successors) {
        if (next->component != start->component) continue;
        if (++spent > kSearchBudget) {
          report.findings.push_back(MakeFinding(
              Kind::kLoss, {}, "The suite's lock graph has too many cycles to search them all."));
          return;
        }
        if (next == start) {
          Occurrence cycle = CycleTo(*queue[i]);
          spent += cycle.cycle.size() * kCycleEdgeCost;
          if (cycle.across_tests && known.insert(KeysOf(cycle)).second) {
            report.findings.push_back(MakeFinding(Kind::kLockOrder, std::move(cycle)));
          }
        } else if (next->search != start) {
          next->search = start;
          next->previous = queue[i];
          queue.push_back(next);
        }
      }
    }
  }
}

}  // namespace racegate::reports
