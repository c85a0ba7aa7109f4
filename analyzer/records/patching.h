// How an AArch64 process asks `racegate run` to plan the patching of its machine code.
//
// A process connects to kPatchSocket (SOCK_STREAM) in the folder of records, once for each
// question:
//
//   question = PatchQuestion path build-id code
//   plan     = PlanHeader names selected* run* Patch* fixup* Root* ImportSlot* stubs
//
// Addresses are a module's as it was linked, or absolute for generated code. The stubs are
// assembled to run at address 0. Each fixup is the index of a word among them, a `b`, `bl` or
// `adrp`, that refers to such an address and must be moved with the stubs. The stubs end with one
// empty 64-bit slot for each of the names, which are the runtime's functions and each end with a
// zero.

#ifndef RACEGATE_ANALYZER_RECORDS_PATCHING_H_
#define RACEGATE_ANALYZER_RECORDS_PATCHING_H_

#include <cstdint>

namespace racegate::records {

inline constexpr char kPatchSocket[] = "patches";
// With no `racegate run`, this subcommand answers one question on its standard input.
inline constexpr char kPlanSubcommand[] = "plan-patches";
// Unless this file is in the folder too, no system library is to be patched.
inline constexpr char kPatchesSystemFile[] = "patches-system";

inline constexpr uint64_t kInstructionBytes = 4;
inline constexpr int64_t kBranchReach = int64_t{128} << 20;
// The most code that a question about a root may cover.
inline constexpr uint64_t kMostWindowBytes = uint64_t{1} << 20;

struct CodeRange {
  bool Contains(uint64_t address) const { return address - begin < end - begin; }

  uint64_t begin;
  uint64_t end;
};

// An address that control reaches.
struct Root {
  uint64_t address;
  uint64_t has_caller;  // 1 if x30 holds the function's return address there.
};

struct PatchQuestion {
  // Both are zero for all that is surely code in a module. Otherwise the question is about what
  // control reaches from the root without leaving the window, of which nothing is patched yet.
  Root root;
  CodeRange window;
  uint32_t path_size;  // 0 for generated code, for which alone the window's bytes follow.
  uint32_t build_id_size;
  uint64_t is_system;  // 1 for a module that is patched only on request.
};

enum class PlanKind : uint32_t {
  kNothing,  // The code is trusted, a system library's, or instrumented.
  kRefusal,  // The names are one sentence that says why.
  kPart,     // Of a module that has instrumented code too.
  kWhole,
};

struct PlanHeader {
  PlanKind kind;
  uint32_t is_guarded;  // 1 if the module's code asks for branch target identification.
  CodeRange covered;
  CodeRange reach;  // One branch must lead from any stub to any address here.
  uint32_t names_size;
  // Both count CodeRanges, in order: what is to be checked wherever it is code, and the code that
  // this plan checks.
  uint32_t selected_count;
  uint32_t run_count;
  uint32_t patch_count;
  uint32_t fixup_count;
  uint32_t exit_count;  // Where direct branches leave the window, each to be asked about in turn.
  uint32_t slot_count;
  uint32_t stubs_size;
};

// What a stub does before its instruction, where that is simple enough for the runtime to do it in
// line once the code has proved hot.
struct Shortcut {
  enum Kind : uint64_t {
    kNone,
    kAccess,  // Announces `size` bytes at the operand.
    kEnter,   // Pushes a frame, whose return address is about to be saved at the operand.
    kLeave,
    kBranch,  // Checks the target in the register `base`.
  };
  static constexpr uint32_t kMostBytes = 64;

  Kind kind : 3 = kNone;
  // The operand is base + (index, extended and shifted as by `add`) + offset. A base of 31 is sp.
  uint64_t base : 5 = 0;
  uint64_t has_index : 1 = 0;
  uint64_t index : 5 = 0;
  uint64_t extension : 3 = 0;
  uint64_t shift : 3 = 0;
  int64_t offset : 24 = 0;
  uint64_t writes : 1 = 0;
  uint64_t size : 7 = 0;
  // An access's site, from its instruction; or the site of a branch's check, from its stub.
  uint64_t site : 12 = 0;
};

// Replaces an instruction by a branch to its stub. Patches ascend by both offsets.
struct Patch {
  static constexpr uint32_t kLinks = 1;         // It becomes a `bl`.
  static constexpr uint32_t kPassesCaller = 2;  // At its target, x30 holds a return address.

  uint32_t offset;  // From the start of what is covered.
  uint32_t original;
  uint32_t stub : 30;
  uint32_t flags : 2;
  Shortcut shortcut __attribute__((packed));
};

// A pointer in the module's data, to a library function that has a wrapper.
struct ImportSlot {
  uint64_t address;
  uint64_t name;  // The wrapper's index among the names.
};

}  // namespace racegate::records

#endif  // RACEGATE_ANALYZER_RECORDS_PATCHING_H_
