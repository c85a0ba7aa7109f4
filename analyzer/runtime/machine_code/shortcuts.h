// Assembles the common case of each kind of stub in line, with no call and no change to the flags.

#ifndef RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_SHORTCUTS_H_
#define RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_SHORTCUTS_H_

#include <cstdint>
#include <span>

#include "analyzer/records/patching.h"
#include "analyzer/runtime/machine_code/access_run.h"

namespace racegate::runtime {

// Writes instructions where they will run.
class CodeWriter {
 public:
  explicit CodeWriter(uintptr_t start) : here_(start) {}

  uintptr_t Here() const { return here_; }

  // Returns the instruction's address.
  uintptr_t Emit(uint32_t word);
  uintptr_t Jump(uintptr_t target);
  // It must lie within 4 GiB.
  void LoadAddress(uint32_t destination, uintptr_t address);
  void LoadConstant(uint32_t destination, uint64_t value);
  // Points a direct branch that has been emitted.
  static void Link(uintptr_t branch, uintptr_t target);

 private:
  uintptr_t here_;
};

// For each patch.
inline constexpr uint32_t kMostShortcutWords = 80;
inline constexpr uint32_t kMostDetourWords = 24;

// False if this thread's variables lie too far from the thread pointer, as all threads' then do.
bool CanTakeShortcuts();

// Each does what stubs do before their instructions. With all registers as they were, it then
// either goes on, or has done nothing and jumps to `stub`, which is the first instruction's. What
// is rare goes to `detour`, which a conditional branch must reach.
void EmitShortcut(std::span<const EarlyAccess> accesses, uintptr_t stub, CodeWriter& code,
                  CodeWriter& detour);
// For any but an access.
void EmitShortcut(const records::Shortcut& shortcut, uintptr_t stub, CodeWriter& code,
                  CodeWriter& detour);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_SHORTCUTS_H_
