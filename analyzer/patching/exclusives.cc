#include "analyzer/patching/exclusives.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "analyzer/patching/branches.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

namespace racegate::patching {
namespace {

using assembly::Action;

// The architecture promises progress only to sequences of 32 instructions.
constexpr size_t kMostSearched = 128;

llvm::SmallVector<uint64_t, 2> SuccessorsOf(const CodeMap& map, uint64_t address) {
  const uint32_t word = map.image().WordAt(address);
  const Flow flow = FlowOf(word);
  llvm::SmallVector<uint64_t, 2> successors;
  if (FallsThrough(flow) || IsCall(flow)) successors.push_back(address + 4);
  if (IsDirect(flow) && !IsCall(flow)) successors.push_back(TargetOf(word, address));
  return successors;
}

}  // namespace

Sequence FindSequence(const CodeMap& map, uint64_t load) {
  std::vector<uint64_t> reached = {load};
  std::set<uint64_t> leads_to_store;
  bool waits_or_clears = false;
  for (size_t i = 0; i < std::min(reached.size(), kMostSearched); ++i) {
    for (const uint64_t next : SuccessorsOf(map, reached[i])) {
      if (!map.Has(next, CodeMap::kCode)) continue;
      const Instruction& instruction = map.At(next);
      waits_or_clears |= instruction.waits_or_clears;
      if (instruction.kind == Kind::kStoreExclusive) {
        leads_to_store.insert(next);
      } else if (instruction.kind != Kind::kLoadExclusive &&
                 instruction.kind != Kind::kClearExclusive && !llvm::is_contained(reached, next)) {
        reached.push_back(next);
      }
    }
  }
  for (size_t before = 0; std::exchange(before, leads_to_store.size()) != leads_to_store.size();) {
    for (const uint64_t at : llvm::reverse(llvm::drop_begin(reached))) {
      if (llvm::any_of(SuccessorsOf(map, at),
                       [&](uint64_t next) { return leads_to_store.contains(next); })) {
        leads_to_store.insert(at);
      }
    }
  }
  // A load that neither stores nor waits may leave its store to another function.
  Sequence sequence{{load}, !leads_to_store.empty() || waits_or_clears};
  for (const uint64_t at : leads_to_store) {
    sequence.members.push_back(at);
    const Kind kind = map.At(at).kind;
    sequence.can_be_followed &=
        !IsCall(FlowOf(map.image().WordAt(at))) &&
        (kind == Kind::kNothing || kind == Kind::kStoreExclusive || map.Has(at, CodeMap::kPrivate));
  }
  return sequence;
}

void EmitSequence(const CodeMap& map, const Sequence& sequence, uint64_t site, Stubs& stubs) {
  constexpr uint32_t kJump = 0x14000000;
  const std::vector<uint64_t>& members = sequence.members;
  std::map<uint64_t, uint32_t> copies;
  std::vector<std::pair<uint32_t, uint64_t>> branches;  // An index, and the original's target.
  stubs.AccessHook(map.At(members.front()), site);
  for (const uint64_t& at : members) {
    const uint32_t word = map.image().WordAt(at);
    const Flow flow = FlowOf(word);
    if (at != members.front()) copies[at] = stubs.Here();
    if (IsDirect(flow)) {
      branches.emplace_back(stubs.Here(), TargetOf(word, at));
      stubs.Emit(word);
    } else {
      stubs.EmitMoved(word, at);
    }
    if (map.At(at).kind == Kind::kStoreExclusive) {
      assembly::Request ending = map.At(at).request;
      ending.action = Action::kExclusiveStore;
      stubs.RequestHook(ending, site);
      stubs.Jump(at + 4);
    } else if (FallsThrough(flow) && (&at == &members.back() || (&at)[1] != at + 4)) {
      branches.emplace_back(stubs.Here(), at + 4);
      stubs.Emit(kJump);
    }
  }
  for (const auto [index, target] : branches) {
    const auto [copy, leaves] = copies.try_emplace(target, stubs.Here());
    stubs.Link(index, copy->second);
    if (!leaves) continue;
    stubs.RequestHook({.action = Action::kExclusiveLeave}, site);
    stubs.Jump(target);
  }
}

}  // namespace racegate::patching
