// Finds the accesses in a straight run of instructions whose addresses follow from the registers at
// its start. One shortcut there can announce them all.

#ifndef RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_ACCESS_RUN_H_
#define RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_ACCESS_RUN_H_

#include <array>
#include <cstdint>
#include <span>

#include "analyzer/records/patching.h"

namespace racegate::runtime {

// How a register has changed since the start: by bytes + steps * the register `step`.
struct Advance {
  int32_t bytes = 0;
  uint8_t step = 0;
  uint8_t steps = 0;
};

struct EarlyAccess {
  records::Shortcut shortcut;
  uintptr_t address;  // Of the instruction.
  Advance advance;    // Of its base.
};

class AccessRun {
 public:
  static constexpr size_t kMostAccesses = 7;

  // Each takes the next instruction, unless the run must end before it. Then it returns false.
  bool TakeAccess(uintptr_t address, const records::Patch& patch);
  bool TakeUnpatched(uint32_t word);

  std::span<const EarlyAccess> accesses() const { return std::span(accesses_).first(count_); }

 private:
  bool IsLost(uint32_t reg) const { return (lost_ >> reg & 1) != 0; }
  bool IsUnchanged(uint32_t reg) const;
  void Lose(uint32_t reg) { lost_ |= 1U << reg; }
  void Add(uint32_t reg, int64_t bytes);
  void Step(uint32_t reg, uint32_t step);
  // `size` is 0 if it is not known.
  bool FollowTransfer(uint32_t word, uint32_t size);

  std::array<EarlyAccess, kMostAccesses> accesses_{};
  size_t count_ = 0;
  std::array<Advance, 32> advances_{};  // The last is of sp.
  uint32_t lost_ = 0;                   // Registers that may have changed in any other way.
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_ACCESS_RUN_H_
