#include "analyzer/disassembly/disassembler.h"

#include <array>

#include "analyzer/disassembly/llvm_target.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCInst.h"
#include "llvm/Support/Endian.h"

namespace racegate::disassembly {

struct Disassembler::Llvm : LlvmTarget {
  explicit Llvm(Processor processor) : LlvmTarget(processor == Processor::kAArch64) {}
};

Disassembler::Disassembler(Processor processor) : processor_(processor) {}
Disassembler::~Disassembler() = default;

std::optional<Instruction> Disassembler::Decode(std::string_view bytes, uint64_t address) {
  if (!llvm_) llvm_ = std::make_unique<Llvm>(processor_);
  llvm::MCInst decoded;
  Instruction instruction;
  if (llvm_->disassembler->getInstruction(decoded, instruction.size,
                                          llvm::arrayRefFromStringRef(bytes), address,
                                          llvm::nulls()) == llvm::MCDisassembler::Fail) {
    return std::nullopt;
  }
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm_->printer->printInst(&decoded, address, "", *llvm_->features, stream);
  instruction.text = llvm::StringRef(text).trim().str();

  const llvm::MCInstrDesc& description = llvm_->instructions->get(decoded.getOpcode());
  instruction.is_call = description.isCall() && !instruction.text.starts_with("svc");
  instruction.is_jump = description.isBranch() || description.isReturn();
  instruction.falls_through = !description.isBarrier() && !description.isReturn();
  if (uint64_t target = 0;
      (instruction.is_call || instruction.is_jump) &&
      llvm_->analysis->evaluateBranch(decoded, address, instruction.size, target)) {
    instruction.target = target;
  }
  return instruction;
}

std::optional<Instruction> Disassembler::Decode(uint32_t aarch64_word) {
  std::array<char, sizeof aarch64_word> bytes{};
  llvm::support::endian::write32le(bytes.data(), aarch64_word);
  return Decode({bytes.data(), bytes.size()}, 0);
}

}  // namespace racegate::disassembly
