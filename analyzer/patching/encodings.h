// Encodes the AArch64 instructions that stubs and hot copies are made of, on 64-bit registers.

#ifndef RACEGATE_ANALYZER_PATCHING_ENCODINGS_H_
#define RACEGATE_ANALYZER_PATCHING_ENCODINGS_H_

#include <cstdint>

namespace racegate::patching::a64 {

enum Register : uint32_t { kX0, kX1, kX2, kLink = 30, kSp = 31, kZero = 31 };

inline constexpr uint32_t kAdd = 0x8b000000;
inline constexpr uint32_t kSubtract = 0xcb000000;
inline constexpr uint32_t kExclusiveOr = 0xca000000;
inline constexpr uint32_t kOrNot = 0xaa200000;
inline constexpr uint32_t kShiftRight = 0x9ac02400;
inline constexpr uint32_t kShiftsRight = 1U << 22;  // For the second operand of the first four.

inline constexpr uint32_t kLoad = 0xf9400000;
inline constexpr uint32_t kStore = 0xf9000000;
inline constexpr uint32_t kLoadPair = 0xa9400000;
inline constexpr uint32_t kStorePair = 0xa9000000;
inline constexpr uint32_t kPushPair = 0xa9800000;
inline constexpr uint32_t kPopPair = 0xa8c00000;

inline constexpr uint32_t kIfZero = 0xb4000000;
inline constexpr uint32_t kIfNotZero = 0xb5000000;

inline constexpr uint32_t kCallLink = 0xd63f03c0;  // blr x30
inline constexpr uint32_t kReadThreadPointer = 0xd53bd040;
inline constexpr uint32_t kOrderStores = 0xd5033abf;  // dmb ishst

constexpr uint32_t Compute(uint32_t opcode, uint32_t to, uint32_t left, uint32_t right,
                           uint32_t shift = 0) {
  return opcode | right << 16 | shift << 10 | left << 5 | to;
}

// Either register may be sp. The amount has 12 bits, which may be shifted by 12.
constexpr uint32_t AddConstant(uint32_t to, uint32_t from, int64_t amount) {
  const auto size = static_cast<uint32_t>(amount < 0 ? -amount : amount);
  return (amount < 0 ? 0xd1000000 : 0x91000000) |
         (size < 4096 ? size << 10 : size >> 12 << 10 | 1U << 22) | from << 5 | to;
}

// ubfx
constexpr uint32_t Extract(uint32_t to, uint32_t from, uint32_t low, uint32_t bits) {
  return 0xd3400000 | low << 16 | (low + bits - 1) << 10 | from << 5 | to;
}

constexpr uint32_t RotateRight(uint32_t in, uint32_t bits) {
  return Compute(0x93c00000, in, in, in, bits);
}

constexpr uint32_t FlipHighBits(uint32_t in, uint32_t bits) {
  return 0xd2400000 | bits << 16 | (bits - 1) << 10 | in << 5 | in;
}

constexpr uint32_t FlipLowestBit(uint32_t in) { return 0xd2400000 | in << 5 | in; }

constexpr uint32_t Multiply(uint32_t in, uint32_t by) {
  return Compute(0x9b000000, in, in, by, kZero);
}

constexpr uint32_t ClearLowestBit(uint32_t in) { return 0x927ff800 | in << 5 | in; }

constexpr uint32_t Move(uint32_t opcode, uint32_t value, uint32_t base, uint32_t offset) {
  return opcode | offset / 8 << 10 | base << 5 | value;
}

constexpr uint32_t LoadByte(uint32_t to, uint32_t base, uint32_t offset) {
  return 0x39400000 | offset << 10 | base << 5 | to;
}

constexpr uint32_t MovePair(uint32_t opcode, uint32_t first, uint32_t second, uint32_t base,
                            int offset) {
  return opcode | (offset / 8 & 0x7f) << 15 | second << 10 | base << 5 | first;
}

constexpr uint32_t SetQuarter(uint32_t in, uint32_t quarter, uint32_t value, bool keeps_rest) {
  return (keeps_rest ? 0xf2800000 : 0xd2800000) | quarter << 21 | value << 5 | in;
}

}  // namespace racegate::patching::a64

#endif  // RACEGATE_ANALYZER_PATCHING_ENCODINGS_H_
