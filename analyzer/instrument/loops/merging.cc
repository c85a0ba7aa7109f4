#include "analyzer/instrument/loops/merging.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "analyzer/instrument/ir/source_lines.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// Offsets and sizes beyond this are left alone, so that no sum of them overflows.
constexpr unsigned kConstantBits = 48;
// How many earlier accesses to one address are compared with a new one.
constexpr size_t kLookBack = 16;

std::optional<int64_t> SmallConstant(const SCEV* value) {
  const auto* constant = dyn_cast<SCEVConstant>(value);
  if (constant == nullptr || !constant->getAPInt().isSignedIntN(kConstantBits)) return std::nullopt;
  return constant->getAPInt().getSExtValue();
}

const SCEV* Word(ScalarEvolution& evolution, int64_t value) {
  return evolution.getConstant(APInt(64, value, /*isSigned=*/true));
}

// Equal for summaries that differ at most in base and size.
std::vector<uint64_t> ShapeKey(const Summary& summary, const Intervals& intervals) {
  std::vector<uint64_t> key = {
      intervals.Before(summary.site.before).stretch, LineKey(summary.site.location),
      static_cast<uint64_t>(summary.site.kind),      summary.origin != nullptr,
      reinterpret_cast<uintptr_t>(summary.only_if),  summary.dimensions.size()};
  const auto add = [&key](const SCEV* value) { key.push_back(reinterpret_cast<uintptr_t>(value)); };
  for (const Dimension& dimension : summary.dimensions) {
    add(dimension.stride);
    add(dimension.count);
  }
  for (const Guard& guard : summary.guards) {
    key.push_back(guard.predicate);
    add(guard.left);
    add(guard.right);
  }
  return key;
}

// Joins summaries of one shape whose runs touch or overlap.
std::vector<Summary> JoinNeighbours(std::vector<Summary> group, ScalarEvolution& evolution) {
  struct Run {
    int64_t begin;
    int64_t end;
    Summary* summary;
  };
  std::vector<Summary> joined;
  MapVector<const SCEV*, std::vector<Run>> by_object;
  for (Summary& summary : group) {
    const int64_t begin = ConstantPart(summary.base);
    if (const std::optional<int64_t> size = SmallConstant(summary.size); size && *size > 0) {
      by_object[evolution.getAddExpr(summary.base, Word(evolution, -begin))].push_back(
          {begin, begin + *size, &summary});
    } else {
      joined.push_back(summary);
    }
  }
  for (auto& [object, runs] : by_object) {
    sort(runs, [](const Run& left, const Run& right) {
      return std::pair(left.begin, left.summary) < std::pair(right.begin, right.summary);
    });
    for (auto run = runs.begin(); run != runs.end();) {
      const Run lowest = *run;
      Run earliest = lowest;
      int64_t end = lowest.end;
      for (; run != runs.end() && run->begin <= end; ++run) {
        end = std::max(end, run->end);
        if (run->summary->site.before->comesBefore(earliest.summary->site.before)) earliest = *run;
      }
      Summary& summary = joined.emplace_back(*earliest.summary);
      summary.base = lowest.summary->base;
      summary.size = Word(evolution, end - lowest.begin);
      summary.offset += lowest.begin - earliest.begin;
    }
  }
  return joined;
}

// Turns evenly spaced summaries of one shape, such as the rows of a tile, into a further dimension.
std::vector<Summary> JoinRows(const std::vector<Summary>& group, ScalarEvolution& evolution) {
  const auto distance = [&](size_t second) -> const SCEV* {
    if (second == group.size() || group[second].size != group[second - 1].size) return nullptr;
    const SCEV* bytes = evolution.getMinusSCEV(group[second].base, group[second - 1].base);
    return isa<SCEVCouldNotCompute>(bytes) ? nullptr : bytes;
  };
  std::vector<Summary> joined;
  for (size_t first = 0; first < group.size();) {
    Summary& summary = joined.emplace_back(group[first]);
    const bool is_probe = summary.dimensions.empty() && isa<SCEVConstant>(summary.size);
    const bool can_grow =
        summary.origin == nullptr && !is_probe && summary.dimensions.size() < abi::kMaxDimensions;
    const SCEV* stride = can_grow ? distance(first + 1) : nullptr;
    int64_t count = 1;
    while (stride != nullptr && distance(first + count) == stride) ++count;
    if (count > 1 && !stride->isZero()) {
      summary.dimensions.push_back({stride, Word(evolution, count)});
    }
    first += count;
  }
  return joined;
}

// Whether steps of `stride` leave no gap between runs of `size` bytes, and in which direction.
std::optional<int> GaplessDirection(const SCEV* stride, const SCEV* size,
                                    ScalarEvolution& evolution) {
  if (stride == size) return 1;
  const std::optional<int64_t> step = SmallConstant(stride);
  if (!step || evolution.getUnsignedRangeMin(size).ult(std::abs(*step))) return std::nullopt;
  return *step < 0 ? -1 : 1;
}

}  // namespace

int64_t ConstantPart(const SCEV* address) {
  while (const auto* walk = dyn_cast<SCEVAddRecExpr>(address)) address = walk->getStart();
  const auto* sum = dyn_cast<SCEVAddExpr>(address);
  return sum != nullptr ? SmallConstant(sum->getOperand(0)).value_or(0) : 0;
}

void DropCovered(std::vector<Summary>& summaries, const Intervals& intervals,
                 const DominatorTree& dominators) {
  const auto includes = [](const Summary& outer, const Summary& inner) {
    const auto outer_size = SmallConstant(outer.size);
    const auto inner_size = SmallConstant(inner.size);
    return (outer.guards.empty() || outer.guards == inner.guards) &&
           (outer.size == inner.size || (outer_size && inner_size && *outer_size >= *inner_size));
  };
  const auto reads = [](const Summary& summary) { return summary.site.kind == abi::Access::kRead; };

  DenseMap<std::pair<unsigned, const SCEV*>, SmallVector<Summary*, 2>> kept;
  for (Summary& later : summaries) {
    const Position position = intervals.Before(later.site.before);
    auto& earlier_ones = kept[{position.interval, later.base}];
    const bool repeats = any_of(earlier_ones, [&](const Summary* earlier) {
      const bool stands_for_it =
          earlier->site.kind == later.site.kind
              ? LineKey(earlier->site.location) == LineKey(later.site.location)
              : reads(later);
      return stands_for_it && includes(*earlier, later) &&
             (earlier->site.before == later.site.before ||
              dominators.dominates(earlier->site.before, later.site.before));
    });
    if (repeats) {
      later.base = nullptr;
      continue;
    }
    erase_if(earlier_ones, [&](Summary* earlier) {
      const bool overwritten = reads(*earlier) && !reads(later) && includes(later, *earlier) &&
                               intervals.Before(earlier->site.before).stretch == position.stretch;
      if (overwritten) earlier->base = nullptr;
      return overwritten;
    });
    if (earlier_ones.size() == kLookBack) earlier_ones.erase(earlier_ones.begin());
    earlier_ones.push_back(&later);
  }
  std::erase_if(summaries, [](const Summary& summary) { return summary.base == nullptr; });
}

void MergeCopies(std::vector<Summary>& summaries, const Intervals& intervals,
                 ScalarEvolution& evolution) {
  // The keys hold addresses, so the groups are kept in the order of their first members.
  std::map<std::vector<uint64_t>, size_t> numbers;
  std::vector<std::vector<Summary>> groups;
  for (Summary& summary : summaries) {
    const auto [entry, is_new] = numbers.try_emplace(ShapeKey(summary, intervals), groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(std::move(summary));
  }
  summaries.clear();
  for (std::vector<Summary>& group : groups) {
    if (group.size() > 1) group = JoinRows(JoinNeighbours(std::move(group), evolution), evolution);
    append_range(summaries, group);
  }
}

void FoldDimensions(Summary& summary, ScalarEvolution& evolution) {
  const auto steps = [&](const Dimension& dimension) {
    return evolution.getAddExpr(dimension.count, Word(evolution, -1));
  };
  auto& dimensions = summary.dimensions;
  // Two loops with one stride, as in a filter that slides along its input, are one longer loop.
  for (size_t i = 0; i < dimensions.size(); ++i) {
    for (size_t j = dimensions.size() - 1; j > i; --j) {
      if (dimensions[i].stride != dimensions[j].stride) continue;
      dimensions[i].count = evolution.getAddExpr(dimensions[i].count, steps(dimensions[j]));
      dimensions.erase(dimensions.begin() + j);
    }
  }
  for (size_t i = 0; i < dimensions.size();) {
    const auto direction = GaplessDirection(dimensions[i].stride, summary.size, evolution);
    if (!direction) {
      ++i;
      continue;
    }
    const SCEV* travel = evolution.getMulExpr(dimensions[i].stride, steps(dimensions[i]));
    if (*direction < 0) {
      summary.base = evolution.getAddExpr(summary.base, travel);
      travel = evolution.getNegativeSCEV(travel);
    }
    summary.size = evolution.getAddExpr(summary.size, travel);
    dimensions.erase(dimensions.begin() + i);
    i = 0;
  }
}

}  // namespace racegate::instrument
