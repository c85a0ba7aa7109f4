// Assembles stubs: the hooks of analyzer/abi/assembly_hooks.h, and instructions that have moved.

#ifndef RACEGATE_ANALYZER_PATCHING_STUBS_H_
#define RACEGATE_ANALYZER_PATCHING_STUBS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/abi/assembly_hooks.h"
#include "analyzer/patching/decoder.h"
#include "analyzer/patching/library_calls.h"
#include "analyzer/records/patching.h"

namespace racegate::patching {

class Stubs {
 public:
  explicit Stubs(records::CodeRange covered) : reach_(covered) {}

  // The index of the next word.
  uint32_t Here() const { return words_.size(); }

  void Emit(uint32_t word) { words_.push_back(word); }
  // Any instruction but a branch, which then does what it did at `address`.
  void EmitMoved(uint32_t word, uint64_t address);
  // Points the branch at one index to another.
  void Link(uint32_t branch, uint32_t target);
  void Jump(uint64_t target);
  void Call(uint64_t target);
  // Changes x16, as a PLT entry does.
  void JumpToImport(std::string_view name);
  void LoadAddress(uint32_t destination, uint64_t address);

  // Each hook leaves all registers and flags as they were.
  void AccessHook(const Instruction& instruction, uint64_t site);
  void LiteralHook(const Instruction& instruction, uint64_t literal, uint64_t site);
  void RequestHook(const assembly::Request& request, uint64_t site);
  // For a load or store whose address is that of the saved link register.
  void FrameHook(const Instruction& slot);
  // The program's sp is `depth` above the hook's.
  void DeadFramesHook(uint32_t depth = assembly::kHookFrameSize);
  // Returns the index to which its check returns.
  uint32_t BranchHook(uint32_t target_register);
  void DirectBranchHook(uint64_t target);

  // Before a call, and so it may change what the call may, but for the arguments.
  void LibraryHook(const LibraryCall& call, uint64_t site);
  // The same if the register, which it keeps, holds what the pointer at that address does.
  void LibraryHookIfAt(uint64_t pointer, uint32_t target_register, const LibraryCall& call,
                       uint64_t site);

  // Its index among the names.
  uint32_t Import(std::string_view name);
  // Appends the imports' slots. Nothing may be emitted after this.
  void Finish();

  const std::vector<uint32_t>& words() const { return words_; }
  const std::vector<uint32_t>& fixups() const { return fixups_; }
  const std::vector<std::string>& names() const { return names_; }
  records::CodeRange reach() const { return reach_; }

 private:
  struct SlotLoad {
    uint32_t index;  // Of an adrp, which an ldr follows.
    uint32_t name;
  };

  void Branch(uint32_t opcode, uint64_t target);
  void LoadImport(uint32_t destination, std::string_view name);
  void MarkHook(bool allocates);
  void CxxCallHook(abi::CxxCall call, uint64_t site);
  void Push(uint32_t first);
  void Pop(uint32_t first);
  void CallAndPop(std::string_view trampoline);
  void AddToX0(int64_t offset);
  void ComputeAddress(const Instruction& instruction);
  void MoveToX1(uint32_t value, bool keeps_upper_half = false);

  std::vector<uint32_t> words_;
  std::vector<uint32_t> fixups_;
  std::vector<std::string> names_;
  std::vector<SlotLoad> slot_loads_;
  records::CodeRange reach_;
};

}  // namespace racegate::patching

#endif  // RACEGATE_ANALYZER_PATCHING_STUBS_H_
