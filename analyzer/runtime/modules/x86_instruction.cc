#include "analyzer/runtime/modules/x86_instruction.h"

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <utility>

#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

namespace {

// An opcode after the escape byte 0x0f is 0x100 more.
bool IsAmong(uint32_t opcode, std::initializer_list<std::pair<uint32_t, uint32_t>> ranges) {
  return std::ranges::any_of(
      ranges, [&](const auto& range) { return range.first <= opcode && opcode <= range.second; });
}

}  // namespace

std::optional<X86Instruction> DecodeX86(const uint8_t* code) {
  using Flow = X86Instruction::Flow;
  const uint8_t* at = code;
  uint32_t word_bytes = 4;
  for (; IsAmong(*at, {{0x2e, 0x2e}, {0x3e, 0x3e}, {0x64, 0x66}, {0xf0, 0xf0}, {0xf2, 0xf3}});
       ++at) {
    if (*at == 0x66) word_bytes = 2;
  }
  const bool is_wide = (*at & 0xf8) == 0x48;
  if (is_wide) word_bytes = 4;
  if ((*at & 0xf0) == 0x40) ++at;
  uint32_t opcode = *at++;
  if (opcode == 0x0f) opcode = 0x100 + *at++;
  // The form of add, or, adc, sbb, and, sub, xor and cmp.
  const uint32_t arithmetic = opcode < 0x40 ? opcode % 8 : 7;
  const uint32_t extension = *at >> 3 & 7;

  X86Instruction instruction;
  instruction.is_padding = opcode == 0x90 || opcode == 0xcc || opcode == 0x11f;
  const bool has_operand = arithmetic < 4 || IsAmong(opcode, {{0x63, 0x63},
                                                              {0x69, 0x69},
                                                              {0x6b, 0x6b},
                                                              {0x80, 0x8b},
                                                              {0x8d, 0x8d},
                                                              {0xc0, 0xc1},
                                                              {0xc6, 0xc7},
                                                              {0xd0, 0xd3},
                                                              {0xf6, 0xf7},
                                                              {0xfe, 0xff},
                                                              {0x110, 0x11f},
                                                              {0x128, 0x12f},
                                                              {0x140, 0x16f},
                                                              {0x17e, 0x17f},
                                                              {0x190, 0x19f},
                                                              {0x1af, 0x1b1},
                                                              {0x1b6, 0x1b8},
                                                              {0x1bc, 0x1c1},
                                                              {0x1d0, 0x1fe}});
  if (has_operand) {
    const uint32_t mode = *at >> 6;
    const uint32_t base = *at++ & 7;
    const bool has_index = mode != 3 && base == 4;
    const bool has_no_base = mode == 0 && (has_index ? *at++ & 7 : base) == 5;
    if (has_index && mode != 0) ++at;
    if (has_no_base && !has_index) instruction.relative_at = at - code;
    at += mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0;
  }

  const bool is_test = (opcode == 0xf6 || opcode == 0xf7) && extension < 2;
  const bool is_short = IsAmong(opcode, {{0x70, 0x7f}, {0xeb, 0xeb}});
  if (is_short || IsAmong(opcode, {{0xe8, 0xe9}, {0x180, 0x18f}})) {
    int32_t distance = static_cast<int32_t>(*at ^ 0x80) - 0x80;
    if (!is_short) std::memcpy(&distance, at, sizeof distance);
    at += is_short ? 1 : sizeof distance;
    instruction.target = Address(at) + distance;
    instruction.condition = opcode % 16;
    instruction.flow = opcode == 0xe8       ? Flow::kCall
                       : opcode >> 4 == 0xe ? Flow::kJump
                                            : Flow::kBranch;
  } else if (arithmetic == 4 || (is_test && opcode == 0xf6) ||
             IsAmong(opcode, {{0x6a, 0x6b},
                              {0x80, 0x80},
                              {0x83, 0x83},
                              {0xa8, 0xa8},
                              {0xb0, 0xb7},
                              {0xc0, 0xc1},
                              {0xc6, 0xc6}})) {
    ++at;
  } else if (arithmetic == 5 || is_test ||
             IsAmong(opcode, {{0x68, 0x69}, {0x81, 0x81}, {0xa9, 0xa9}, {0xc7, 0xc7}})) {
    at += word_bytes;
  } else if (IsAmong(opcode, {{0xb8, 0xbf}})) {
    at += is_wide ? 8 : word_bytes;
  } else if (opcode == 0xc3 || opcode == 0x10b || (opcode == 0xff && extension == 4)) {
    instruction.flow = Flow::kLeave;
  } else if (opcode == 0xff && extension == 2) {
    instruction.flow = Flow::kIndirectCall;
  } else if (!has_operand &&
             !IsAmong(opcode, {{0x50, 0x5f}, {0x90, 0x99}, {0xc9, 0xc9}, {0xcc, 0xcc}})) {
    return std::nullopt;
  }
  instruction.size = at - code;
  return instruction;
}

}  // namespace racegate::runtime
