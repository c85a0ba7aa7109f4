// The AArch64 instructions that depend on their own address, read from their bits.

#ifndef RACEGATE_ANALYZER_PATCHING_BRANCHES_H_
#define RACEGATE_ANALYZER_PATCHING_BRANCHES_H_

#include <cstdint>
#include <optional>

namespace racegate::patching {

constexpr uint32_t Field(uint32_t word, int low, int bits) {
  return word >> low & ((1U << bits) - 1);
}

constexpr int64_t SignExtended(uint64_t value, int bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

enum class Flow : uint8_t {
  kOnward,
  kJump,
  kConditional,
  kCall,
  kIndirectJump,
  kIndirectCall,
  kReturn,
  kTrap,
};

// In a branch to a register, with or without pointer authentication: set for a call.
inline constexpr uint32_t kIndirectLinkBit = 1U << 21;

constexpr bool IsTestBranch(uint32_t word) { return Field(word, 25, 6) == 0x1b; }

constexpr Flow FlowOf(uint32_t word) {
  if (Field(word, 26, 5) == 0x05) return word >> 31 != 0 ? Flow::kCall : Flow::kJump;
  // The conditions al and nv always hold.
  if (word >> 24 == 0x54) return Field(word, 1, 3) == 7 ? Flow::kJump : Flow::kConditional;
  if (Field(word, 25, 6) == 0x1a || IsTestBranch(word)) return Flow::kConditional;
  if (word >> 25 == 0x6b) {
    if (Field(word, 22, 2) != 0) return Flow::kReturn;
    return (word & kIndirectLinkBit) != 0 ? Flow::kIndirectCall : Flow::kIndirectJump;
  }
  // udf, brk and hlt.
  const bool traps = word >> 16 == 0 || word >> 21 == 0x6a1 || word >> 21 == 0x6a2;
  return traps ? Flow::kTrap : Flow::kOnward;
}

constexpr bool IsDirect(Flow flow) { return flow >= Flow::kJump && flow <= Flow::kCall; }
constexpr bool IsCall(Flow flow) { return flow == Flow::kCall || flow == Flow::kIndirectCall; }
constexpr bool FallsThrough(Flow flow) {
  return flow == Flow::kOnward || flow == Flow::kConditional;
}

struct DistanceField {
  int low;
  int bits;
};

// Of a direct branch or a literal load. It counts words.
constexpr DistanceField DistanceFieldOf(uint32_t word) {
  if (Field(word, 26, 5) == 0x05) return {0, 26};
  return {5, IsTestBranch(word) ? 14 : 19};
}

constexpr uint64_t TargetOf(uint32_t word, uint64_t address) {
  const auto [low, bits] = DistanceFieldOf(word);
  return address + 4 * SignExtended(Field(word, low, bits), bits);
}

constexpr uint32_t WithDistance(uint32_t word, int64_t words) {
  const auto [low, bits] = DistanceFieldOf(word);
  const uint32_t mask = (1U << bits) - 1;
  return (word & ~(mask << low)) | (static_cast<uint32_t>(words) & mask) << low;
}

constexpr bool IsLiteralLoad(uint32_t word) { return (word & 0x3b000000) == 0x18000000; }
constexpr bool IsAdr(uint32_t word) { return (word & 0x9f000000) == 0x10000000; }
constexpr bool IsAdrp(uint32_t word) { return (word & 0x9f000000) == 0x90000000; }
constexpr bool IsAddImmediate(uint32_t word) { return (word & 0xffc00000) == 0x91000000; }

// The adrp that, at `address`, computes the page of `target`.
constexpr uint32_t Adrp(uint32_t destination, uint64_t address, uint64_t target) {
  const auto pages = static_cast<uint32_t>((target >> 12) - (address >> 12));
  return 0x90000000 | Field(pages, 0, 2) << 29 | Field(pages, 2, 19) << 5 | destination;
}

// What an adr or adrp computes.
constexpr std::optional<uint64_t> AddressTakenBy(uint32_t word, uint64_t address) {
  const int64_t distance = SignExtended(Field(word, 5, 19) << 2 | Field(word, 29, 2), 21);
  if (IsAdrp(word)) return (address & ~uint64_t{0xfff}) + distance * 0x1000;
  return IsAdr(word) ? std::optional(address + distance) : std::nullopt;
}

}  // namespace racegate::patching

#endif  // RACEGATE_ANALYZER_PATCHING_BRANCHES_H_
