#include "analyzer/runtime/machine_code/access_run.h"

#include "analyzer/abi/assembly_hooks.h"
#include "analyzer/patching/branches.h"

namespace racegate::runtime {

using patching::Field;

bool AccessRun::IsUnchanged(uint32_t reg) const {
  return !IsLost(reg) && advances_[reg].bytes == 0 && advances_[reg].steps == 0;
}

void AccessRun::Add(uint32_t reg, int64_t bytes) {
  constexpr int64_t kFarthest = 1 << 20;
  bytes += advances_[reg].bytes;
  if (bytes < -kFarthest || bytes > kFarthest) return Lose(reg);
  advances_[reg].bytes = static_cast<int32_t>(bytes);
}

void AccessRun::Step(uint32_t reg, uint32_t step) {
  Advance& advance = advances_[reg];
  if (!IsUnchanged(step) || step == reg || (advance.steps != 0 && advance.step != step) ||
      advance.steps == UINT8_MAX) {
    return Lose(reg);
  }
  advance.step = step;
  ++advance.steps;
}

bool AccessRun::FollowTransfer(uint32_t word, uint32_t size) {
  const uint32_t base = Field(word, 5, 5);
  const auto write_back = [&](int64_t bytes) { size != 0 ? Add(base, bytes) : Lose(base); };
  const bool is_general = Field(word, 26, 1) == 0;
  if ((word & 0xbe000000) == 0x0c000000) {  // ld1 to ld4, st1 to st4.
    const uint32_t step = Field(word, 16, 5);
    if (Field(word, 23, 1) != 0)
      step == assembly::kRegister31 ? write_back(size) : Step(base, step);
  } else if (Field(word, 27, 3) == 5) {  // A pair.
    if (Field(word, 23, 1) != 0)
      write_back(patching::SignExtended(Field(word, 15, 7), 7) * (size / 2));
    if (is_general && Field(word, 22, 1) != 0) Lose(Field(word, 0, 5)), Lose(Field(word, 10, 5));
  } else if (Field(word, 27, 3) == 7) {  // One register.
    const bool is_scaled = Field(word, 24, 1) != 0;
    const bool has_constant = !is_scaled && Field(word, 21, 1) == 0;
    if (!is_scaled && !has_constant && Field(word, 10, 2) != 2) return false;
    if (has_constant && Field(word, 10, 1) != 0)
      write_back(patching::SignExtended(Field(word, 12, 9), 9));
    if (is_general && Field(word, 22, 2) != 0) Lose(Field(word, 0, 5));
  } else {
    return false;
  }
  return true;
}

bool AccessRun::TakeAccess(uintptr_t address, const records::Patch& patch) {
  const records::Shortcut access = patch.shortcut;
  if (access.kind != records::Shortcut::kAccess || count_ == kMostAccesses || IsLost(access.base) ||
      (access.has_index && !IsUnchanged(access.index))) {
    return false;
  }
  accesses_[count_++] = {access, address, advances_[access.base]};
  if (!FollowTransfer(patch.original, access.size)) lost_ = ~0U;
  return true;
}

bool AccessRun::TakeUnpatched(uint32_t word) {
  const uint32_t result = Field(word, 0, 5);
  const bool updates = result == Field(word, 5, 5);
  if ((word & 0xbfc00000) == 0x91000000 && updates) {  // add or sub xN, xN, #n
    Add(result, Field(word, 10, 12) * (Field(word, 30, 1) != 0 ? int64_t{-1} : 1));
  } else if ((word & 0xffe0fc00) == 0x8b000000 && updates && result != assembly::kRegister31 &&
             Field(word, 16, 5) != assembly::kRegister31) {  // add xN, xN, xM
    Step(result, Field(word, 16, 5));
  } else if (Field(word, 25, 3) == 7) {
    // Of the instructions on vectors, only these write a general register: those of scalar floating
    // point, and umov and smov.
    if ((word & 0x5f000000) == 0x1e000000 || (word & 0xbfe0ec00) == 0x0e002c00) Lose(result);
  } else if (Field(word, 26, 3) == 4 || Field(word, 25, 3) == 5) {
    // Those on general registers write at most one. Some that sign pointers do not name it.
    if ((word & 0xffff8000) == 0xdac18000 || word >> 23 == 0x1e7) return false;
    Lose(result);
  } else {
    constexpr uint32_t kNop = 0xd503201f;
    return word == kNop || FollowTransfer(word, 0);
  }
  return true;
}

}  // namespace racegate::runtime
