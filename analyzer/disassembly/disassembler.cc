#include "analyzer/disassembly/disassembler.h"

#include <array>
#include <mutex>

#include "llvm-c/Target.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrAnalysis.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Endian.h"

namespace racegate::disassembly {
namespace {

const llvm::Target& FindTarget(const std::string& triple) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64Disassembler();
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86Disassembler();
  });
  std::string error;
  return *llvm::TargetRegistry::lookupTarget(triple, error);
}

}  // namespace

struct Disassembler::Llvm {
  explicit Llvm(Processor processor) : is_arm(processor == Processor::kAArch64) {}

  const bool is_arm;
  const std::string name = is_arm ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu";
  const llvm::Target& target = FindTarget(name);
  const llvm::Triple triple{name};
  const std::unique_ptr<llvm::MCRegisterInfo> registers{target.createMCRegInfo(name)};
  const std::unique_ptr<llvm::MCAsmInfo> syntax{target.createMCAsmInfo(*registers, name, {})};
  const std::unique_ptr<llvm::MCInstrInfo> instructions{target.createMCInstrInfo()};
  const std::unique_ptr<llvm::MCInstrAnalysis> analysis{
      target.createMCInstrAnalysis(instructions.get())};
  const std::unique_ptr<llvm::MCSubtargetInfo> features{
      target.createMCSubtargetInfo(name, "", is_arm ? "+all" : "")};
  llvm::MCContext context{triple, syntax.get(), registers.get(), features.get()};
  const std::unique_ptr<llvm::MCDisassembler> disassembler{
      target.createMCDisassembler(*features, context)};
  const std::unique_ptr<llvm::MCInstPrinter> printer{
      target.createMCInstPrinter(triple, 0, *syntax, *instructions, *registers)};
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
