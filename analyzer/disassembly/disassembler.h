// LLVM's disassembler, with every extension of the instruction set.

#ifndef RACEGATE_ANALYZER_DISASSEMBLY_DISASSEMBLER_H_
#define RACEGATE_ANALYZER_DISASSEMBLY_DISASSEMBLER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace racegate::disassembly {

enum class Processor : uint8_t { kAArch64, kX86 };

struct Instruction {
  uint64_t size = 0;
  std::string text;  // With a tab after the mnemonic.
  bool is_call = false;
  bool is_jump = false;  // Also a conditional one, or a return.
  bool falls_through = true;
  std::optional<uint64_t> target;  // Of a direct call or jump.
};

// For one thread at a time. It sets LLVM up on first use.
class Disassembler {
 public:
  explicit Disassembler(Processor processor);
  ~Disassembler();

  // Nothing if the bytes start with no instruction.
  std::optional<Instruction> Decode(std::string_view bytes, uint64_t address);
  std::optional<Instruction> Decode(uint32_t aarch64_word);

 private:
  struct Llvm;

  Processor processor_;
  std::unique_ptr<Llvm> llvm_;
};

}  // namespace racegate::disassembly

#endif  // RACEGATE_ANALYZER_DISASSEMBLY_DISASSEMBLER_H_
