#include "analyzer/instrument/assembly/instruction_table.h"

#include <optional>
#include <random>

#include "llvm-c/Target.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCFixup.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Endian.h"

namespace racegate::assembly {
namespace {

constexpr const char* kTriple = "aarch64-unknown-linux-gnu";
constexpr int kMutationsPerSample = 48;

const llvm::Target& FindTarget() {
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64Disassembler();
  std::string error;
  return *llvm::TargetRegistry::lookupTarget(kTriple, error);
}

class Table {
 public:
  std::vector<Opcode> Walk(size_t samples_each) {
    std::vector<Opcode> opcodes;
    for (unsigned number = 0; number < instructions_->getNumOpcodes(); ++number) {
      const llvm::MCInstrDesc& description = instructions_->get(number);
      const bool flagged = description.mayLoad() || description.mayStore();
      Opcode opcode{instructions_->getName(number).str(), {}};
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
    if (decoder_->getInstruction(instruction, size, bytes, 0, llvm::nulls()) !=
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
    printer_->printInst(&instruction, 0, "", *features_, stream);
    return llvm::StringRef(text).trim().str();
  }

  // Gives each register operand a register of its own, where its class has enough.
  std::optional<uint32_t> FindWord(unsigned opcode) const {
    llvm::MCInst instruction;
    instruction.setOpcode(opcode);
    for (const llvm::MCOperandInfo& operand : instructions_->get(opcode).operands()) {
      if (operand.RegClass < 0) {
        instruction.addOperand(llvm::MCOperand::createImm(0));
        continue;
      }
      const llvm::MCRegisterClass& choices = registers_->getRegClass(operand.RegClass);
      instruction.addOperand(llvm::MCOperand::createReg(
          choices.getRegister(2 * instruction.size() % choices.getNumRegs())));
    }
    llvm::SmallVector<char, 4> bytes;
    llvm::SmallVector<llvm::MCFixup, 1> fixups;
    encoder_->encodeInstruction(instruction, bytes, fixups, *features_);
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

  const llvm::Target& target_ = FindTarget();
  const llvm::Triple triple_{kTriple};
  const std::unique_ptr<llvm::MCRegisterInfo> registers_{target_.createMCRegInfo(kTriple)};
  const std::unique_ptr<llvm::MCAsmInfo> syntax_{target_.createMCAsmInfo(*registers_, kTriple, {})};
  const std::unique_ptr<llvm::MCInstrInfo> instructions_{target_.createMCInstrInfo()};
  const std::unique_ptr<llvm::MCSubtargetInfo> features_{
      target_.createMCSubtargetInfo(kTriple, "", "+all")};
  llvm::MCContext context_{triple_, syntax_.get(), registers_.get(), features_.get()};
  const std::unique_ptr<llvm::MCCodeEmitter> encoder_{
      target_.createMCCodeEmitter(*instructions_, context_)};
  const std::unique_ptr<llvm::MCDisassembler> decoder_{
      target_.createMCDisassembler(*features_, context_)};
  const std::unique_ptr<llvm::MCInstPrinter> printer_{
      target_.createMCInstPrinter(triple_, 0, *syntax_, *instructions_, *registers_)};
  std::mt19937 random_{1};
};

}  // namespace

std::vector<Opcode> MemoryOpcodes(size_t samples_each) { return Table().Walk(samples_each); }

}  // namespace racegate::assembly
