#include "analyzer/instrument/assembly/instruction_table.h"

#include <optional>
#include <random>

#include "analyzer/disassembly/llvm_target.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCFixup.h"
#include "llvm/MC/MCInst.h"
#include "llvm/Support/Endian.h"

namespace racegate::assembly {
namespace {

constexpr int kMutationsPerSample = 48;

class Table {
 public:
  std::vector<Opcode> Walk(size_t samples_each) {
    std::vector<Opcode> opcodes;
    for (unsigned number = 0; number < llvm_.instructions->getNumOpcodes(); ++number) {
      const llvm::MCInstrDesc& description = llvm_.instructions->get(number);
      const bool flagged = description.mayLoad() || description.mayStore();
      Opcode opcode{llvm_.instructions->getName(number).str(), {}};
      std::optional<uint32_t> word;
      if (!description.isPseudo() && !description.isPreISelOpcode()) word = FindWord(number);
      if (!flagged && (!word || TextOf(*word).find(" [") == std::string::npos)) continue;
      while (word && opcode.samples.size() < samples_each) {
        word = Mutate(*word, number);
        opcode.samples.push_back({*word, TextOf(*word)});
      }
      if (!description.isPseudo()) opcodes.push_back(std::move(opcode));
    }
    return opcodes;
  }

 private:
  std::optional<llvm::MCInst> Decode(uint32_t word) const {
    uint8_t bytes[4];
    llvm::support::endian::write32le(bytes, word);
    llvm::MCInst instruction;
    uint64_t size = 0;
    if (llvm_.disassembler->getInstruction(instruction, size, bytes, 0, llvm::nulls()) !=
        llvm::MCDisassembler::Success) {
      return std::nullopt;
    }
    return instruction;
  }

  bool Encodes(uint32_t word, unsigned opcode) const {
    const std::optional<llvm::MCInst> instruction = Decode(word);
    return instruction && instruction->getOpcode() == opcode;
  }

  std::string TextOf(uint32_t word) const {
    std::string text;
    llvm::raw_string_ostream stream(text);
    const llvm::MCInst instruction = *Decode(word);
    llvm_.printer->printInst(&instruction, 0, "", *llvm_.features, stream);
    return llvm::StringRef(text).trim().str();
  }

  // Gives each register operand a register of its own, where its class has enough.
  std::optional<uint32_t> FindWord(unsigned opcode) const {
    llvm::MCInst instruction;
    instruction.setOpcode(opcode);
    for (const llvm::MCOperandInfo& operand : llvm_.instructions->get(opcode).operands()) {
      if (operand.RegClass < 0) {
        instruction.addOperand(llvm::MCOperand::createImm(0));
        continue;
      }
      const llvm::MCRegisterClass& choices = llvm_.registers->getRegClass(operand.RegClass);
      instruction.addOperand(llvm::MCOperand::createReg(
          choices.getRegister(2 * instruction.size() % choices.getNumRegs())));
    }
    llvm::SmallVector<char, 4> bytes;
    llvm::SmallVector<llvm::MCFixup, 1> fixups;
    encoder_->encodeInstruction(instruction, bytes, fixups, *llvm_.features);
    if (bytes.size() != 4) return std::nullopt;
    const uint32_t word = llvm::support::endian::read32le(bytes.data());
    return Encodes(word, opcode) ? std::optional(word) : std::nullopt;
  }

  uint32_t Mutate(uint32_t word, unsigned opcode) {
    for (int i = 0; i < kMutationsPerSample; ++i) {
      const uint32_t other = word ^ 1U << random_() % 24;
      if (Encodes(other, opcode)) word = other;
    }
    return word;
  }

  disassembly::LlvmTarget llvm_{/*is_arm=*/true};
  const std::unique_ptr<llvm::MCCodeEmitter> encoder_{
      llvm_.target.createMCCodeEmitter(*llvm_.instructions, llvm_.context)};
  std::mt19937 random_{1};
};

}  // namespace

std::vector<Opcode> MemoryOpcodes(size_t samples_each) { return Table().Walk(samples_each); }

}  // namespace racegate::assembly
