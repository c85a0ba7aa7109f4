#include "analyzer/patching/control_dependencies.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "analyzer/patching/branches.h"
#include "analyzer/patching/decoder.h"
#include "analyzer/records/patching.h"

namespace racegate::patching {
namespace {

// How far a load may lie from the barrier, and how many instructions may run between the two.
constexpr uint64_t kSearchedBytes = 256 * records::kInstructionBytes;
constexpr int kMostSteps = 32;

// A set of general registers. The flags take the place of the stack pointer.
using Registers = uint32_t;
constexpr Registers kFlags = 1U << kStackPointer;
constexpr Registers kCalleeSaved = 0x3ff80000;

constexpr Registers Only(uint32_t number) { return number < kStackPointer ? 1U << number : 0; }

// add, sub and the logical instructions with an S, of which cmp, cmn and tst are forms; and ccmp.
constexpr bool SetsFlags(uint32_t word) {
  const bool adds = Field(word, 24, 5) == 0x11 || Field(word, 24, 5) == 0x0b;
  const bool masks = Field(word, 23, 6) == 0x24 || Field(word, 24, 5) == 0x0a;
  return (adds && Field(word, 29, 1) != 0) || (masks && Field(word, 29, 2) == 3) ||
         Field(word, 21, 9) == 0x1d2;
}

// csel and its kin, adc, sbc and ccmp.
constexpr bool ReadsFlags(uint32_t word) {
  return Field(word, 24, 5) == 0x1a && Field(word, 21, 3) <= 4;
}

// The register that gets what the instruction loads or the call returns, or none.
Registers ResultOf(const Instruction& instruction, uint32_t word) {
  if (IsCall(FlowOf(word))) return Only(0);
  if (instruction.kind == Kind::kCompareSwap || instruction.kind == Kind::kLoadExclusive)
    return Only(instruction.first);
  if (instruction.kind == Kind::kAtomic) return Only(Field(word, 0, 5));
  return instruction.moves_one_integer && !instruction.Stores() ? Only(instruction.first) : 0;
}

// The registers that depend on the load after this instruction, which is no branch.
Registers Propagate(const Instruction& instruction, uint32_t word, Registers dependent) {
  if (instruction.kind != Kind::kNothing) return dependent & ~ResultOf(instruction, word);
  const bool is_conditional_compare = Field(word, 21, 9) == 0x1d2;
  const Registers target =
      Only(instruction.first) & (is_conditional_compare ? 0 : Only(Field(word, 0, 5)));
  Registers sources = instruction.registers & ~kFlags;
  // The target may be named again as a source, in either of the fields that those have.
  if ((target & (Only(Field(word, 5, 5)) | Only(Field(word, 16, 5)))) == 0) sources &= ~target;
  if (ReadsFlags(word)) sources |= kFlags;
  const Registers written = target | (SetsFlags(word) ? kFlags : 0);
  return (sources & dependent) != 0 ? dependent | written : dependent & ~written;
}

bool BranchesBefore(const CodeMap& map, uint64_t load, uint64_t barrier) {
  struct State {
    uint64_t at;
    Registers dependent;
    bool has_branched;
    int steps;
  };
  std::set<std::tuple<uint64_t, Registers, bool>> seen;
  std::vector<State> pending = {
      {load + 4, ResultOf(map.At(load), map.image().WordAt(load)), false, 0}};
  for (size_t i = 0; i < pending.size(); ++i) {
    auto [at, dependent, has_branched, steps] = pending[i];
    // A spin that pauses with `isb` comes back to its load, and only the last value counts.
    if (at == load || steps == kMostSteps || (dependent == 0 && !has_branched) ||
        !map.Has(at, CodeMap::kCode) || !seen.emplace(at, dependent, has_branched).second) {
      continue;
    }
    if (at == barrier && has_branched) return true;
    const uint32_t word = map.image().WordAt(at);
    const Flow flow = FlowOf(word);
    if (flow == Flow::kConditional)
      has_branched |= (dependent & (word >> 24 == 0x54 ? kFlags : Only(Field(word, 0, 5)))) != 0;
    if (flow == Flow::kOnward) dependent = Propagate(map.At(at), word, dependent);
    if (IsCall(flow)) dependent &= kCalleeSaved;
    if (flow == Flow::kJump || flow == Flow::kConditional)
      pending.push_back({TargetOf(word, at), dependent, has_branched, steps + 1});
    if (FallsThrough(flow) || IsCall(flow))
      pending.push_back({at + 4, dependent, has_branched, steps + 1});
  }
  return false;
}

}  // namespace

std::vector<uint64_t> LoadsOrderedBy(const CodeMap& map, uint64_t barrier) {
  std::vector<uint64_t> loads;
  for (uint64_t at = barrier - std::min(barrier, kSearchedBytes); at < barrier + kSearchedBytes;
       at += records::kInstructionBytes) {
    if (map.Has(at, CodeMap::kCode) && BranchesBefore(map, at, barrier)) loads.push_back(at);
  }
  return loads;
}

}  // namespace racegate::patching
