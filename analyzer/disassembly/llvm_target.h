// LLVM's objects for one processor, with every extension of its instruction set.

#ifndef RACEGATE_ANALYZER_DISASSEMBLY_LLVM_TARGET_H_
#define RACEGATE_ANALYZER_DISASSEMBLY_LLVM_TARGET_H_

#include <memory>
#include <mutex>
#include <string>

#include "llvm-c/Target.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrAnalysis.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"

namespace racegate::disassembly {

inline const llvm::Target& FindTarget(const std::string& triple) {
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

struct LlvmTarget {
  explicit LlvmTarget(bool is_arm) : is_arm(is_arm) {}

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

}  // namespace racegate::disassembly

#endif  // RACEGATE_ANALYZER_DISASSEMBLY_LLVM_TARGET_H_
