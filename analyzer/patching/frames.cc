#include "analyzer/patching/frames.h"

#include <algorithm>
#include <set>
#include <vector>

#include "analyzer/patching/branches.h"

namespace racegate::patching {
namespace {

constexpr uint32_t kCalleeSaved = 0x7ff80000;  // x19 to x30.
constexpr uint32_t kLoadBit = 1U << 22;
constexpr uint32_t kNop = 0xd503201f;

bool MovesFrameRecord(const Instruction& instruction) {
  return MovesLinkRegister(instruction) && instruction.first == kFramePointer;
}

bool LosesCaller(const CodeMap& map, uint64_t address) {
  return map.At(address).Uses(kLinkRegister) || IsCall(FlowOf(map.image().WordAt(address)));
}

void SpreadCaller(CodeMap& map, uint64_t start) {
  for (std::vector<uint64_t> pending = {start}; !pending.empty();) {
    uint64_t at = pending.back();
    pending.pop_back();
    for (; map.Has(at, CodeMap::kCode) && !map.Has(at, CodeMap::kHasCaller | CodeMap::kHasFrame);
         at += 4) {
      map.Set(at, CodeMap::kHasCaller);
      if (LosesCaller(map, at)) break;
      const uint32_t word = map.image().WordAt(at);
      if (IsDirect(FlowOf(word))) pending.push_back(TargetOf(word, at));
      if (!FallsThrough(FlowOf(word))) break;
    }
  }
}

// Assembly may have no unwind table, so its function lasts until the next. If nothing there changes
// x30, even what only a computed jump reaches has its caller.
void MarkLeafInAssembly(CodeMap& map, uint64_t entry) {
  uint64_t end = entry;
  do {
    if (map.Has(end, CodeMap::kCode) && LosesCaller(map, end)) return;
    end += 4;
  } while (map.Has(end, CodeMap::kAssembly) && !map.Has(end, CodeMap::kEntry | CodeMap::kHasFrame));
  for (uint64_t at = entry; at < end; at += 4) {
    if (map.Has(at, CodeMap::kCode)) SpreadCaller(map, at);
  }
}

// What one function's instructions say of its frame.
struct FrameUse {
  bool Escapes() const { return copies_stack_pointer || (has_frame_pointer && uses_x29); }

  bool copies_stack_pointer = false;
  bool has_frame_pointer = false;
  bool uses_x29 = false;  // As anything but a base, or to restore sp.
  bool is_leaf = true;
  // The stores of callee-saved registers that still hold the caller's values, and their loads.
  std::set<uint32_t> spills;
  std::vector<uint64_t> jumps_out;
};

FrameUse Examine(const CodeMap& map, const Function& function) {
  FrameUse use;
  uint32_t untouched = function.is_entered ? kCalleeSaved : 0;
  for (uint64_t at = function.range.begin; at < function.range.end; at += 4) {
    if (!map.Has(at, CodeMap::kCode)) continue;
    const Instruction& instruction = map.At(at);
    const uint32_t word = map.image().WordAt(at);
    use.is_leaf &= !LosesCaller(map, at);
    if (instruction.kind == Kind::kPlain && instruction.address.base == kStackPointer &&
        instruction.Stores() && instruction.first != kNoRegister &&
        (instruction.registers & ~untouched) == 0) {
      use.spills.insert({word, word | kLoadBit});
    }
    untouched &= ~instruction.registers;
    const Flow flow = FlowOf(word);
    if (IsDirect(flow) && !IsCall(flow) && !function.range.Contains(TargetOf(word, at)))
      use.jumps_out.push_back(TargetOf(word, at));
    if (instruction.first == kStackPointer || MovesFrameRecord(instruction)) continue;
    if (instruction.Uses(kStackPointer)) {
      (instruction.first == kFramePointer ? use.has_frame_pointer : use.copies_stack_pointer) =
          true;
    } else {
      use.uses_x29 |= instruction.Uses(kFramePointer);
    }
  }
  return use;
}

void MarkFunction(CodeMap& map, const Function& function, const FrameUse& use, bool escapes) {
  for (uint64_t at = function.range.begin; at < function.range.end; at += 4) {
    if (!map.Has(at, CodeMap::kCode)) continue;
    if (use.is_leaf && function.is_entered) map.Set(at, CodeMap::kHasCaller);
    const uint32_t base = map.At(at).address.base;
    const bool in_frame = base == kStackPointer || (base == kFramePointer && use.has_frame_pointer);
    if (in_frame && (!escapes || use.spills.contains(map.image().WordAt(at))))
      map.Set(at, CodeMap::kPrivate);
  }
}

}  // namespace

bool MovesLinkRegister(const Instruction& instruction) {
  return instruction.kind == Kind::kPlain && instruction.address.base == kStackPointer &&
         instruction.address.index == kNoRegister &&
         (instruction.second == kLinkRegister
              ? instruction.size == 16
              : instruction.first == kLinkRegister &&
                    instruction.size == (instruction.moves_one_integer ? 8 : 16));
}

bool SavesReturnAddress(const CodeMap& map, uint64_t address) {
  const Instruction& instruction = map.At(address);
  return MovesLinkRegister(instruction) && instruction.Stores() &&
         (map.Has(address, CodeMap::kHasCaller) || MovesFrameRecord(instruction));
}

void MarkFrames(CodeMap& map) {
  for (const uint64_t label : map.image().exported_labels) {
    const uint32_t before = map.image().WordAt(label - 4);
    if (before == kNop || !map.Has(label - 4, CodeMap::kCode) || !FallsThrough(FlowOf(before)))
      SpreadCaller(map, label);
  }
  for (uint64_t at = map.covered().begin; at < map.covered().end; at += 4) {
    if (!map.Has(at, CodeMap::kCode)) continue;
    if (map.Has(at, CodeMap::kEntry)) SpreadCaller(map, at);
    if (map.Has(at, CodeMap::kEntry) && map.Has(at, CodeMap::kAssembly))
      MarkLeafInAssembly(map, at);
    const Instruction& instruction = map.At(at);
    // Any other load of x30 may be that of a temporary.
    if (MovesLinkRegister(instruction) && !instruction.Stores() &&
        (MovesFrameRecord(instruction) || instruction.writes_back)) {
      SpreadCaller(map, at + 4);
    }
  }

  // A part that was split off shares its function's frame.
  const std::vector<Function>& functions = map.image().functions;
  const auto shares_frame = [&](uint64_t target) {
    const auto part = std::ranges::upper_bound(functions, target, {},
                                               [](const Function& each) { return each.range.end; });
    if (part == functions.end() || !part->range.Contains(target) ||
        (part->is_entered && target == part->range.begin)) {
      return false;
    }
    const FrameUse use = Examine(map, *part);
    return use.copies_stack_pointer || use.uses_x29;
  };
  for (const Function& function : functions) {
    if (!map.Has(function.range.begin, CodeMap::kCode) ||
        map.Has(function.range.begin, CodeMap::kHasFrame)) {
      continue;
    }
    FrameUse use = Examine(map, function);
    const bool is_whole = map.Has(function.range.begin, CodeMap::kAllKnown);
    use.is_leaf &= is_whole;
    MarkFunction(map, function, use,
                 !function.is_entered || !is_whole || use.Escapes() ||
                     std::ranges::any_of(use.jumps_out, shares_frame));
  }
}

}  // namespace racegate::patching
