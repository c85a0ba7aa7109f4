#include "analyzer/patching/decoder.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "analyzer/instrument/assembly/statement.h"
#include "analyzer/patching/branches.h"
#include "llvm-c/Target.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Endian.h"

namespace racegate::patching {
namespace {

using llvm::StringRef;

constexpr const char* kTriple = "aarch64-unknown-linux-gnu";

const llvm::Target& FindTarget() {
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64Disassembler();
  std::string error;
  return *llvm::TargetRegistry::lookupTarget(kTriple, error);
}

// kNoRegister for all but x0 to x30, their lower halves, and sp.
uint8_t NumberOf(StringRef name) {
  if (name == "sp" || name == "wsp") return kStackPointer;
  unsigned number = 0;
  const bool is_general = (name.consume_front("x") || name.consume_front("w")) &&
                          !name.getAsInteger(10, number) && number <= kLinkRegister;
  return is_general ? number : kNoRegister;
}

uint32_t RegistersIn(StringRef text) {
  uint32_t registers = 0;
  while (!text.empty()) {
    const StringRef name = text.take_while(llvm::isAlnum);
    if (const uint8_t number = NumberOf(name); number != kNoRegister) registers |= 1U << number;
    text = text.substr(name.size() + 1);
  }
  return registers;
}

Operand OperandOf(const assembly::a64::Address& address) {
  Operand operand{.base = NumberOf(address.base),
                  .offset_in_vectors = address.offset_in_vectors,
                  .offset = static_cast<int32_t>(address.offset)};
  if (address.addend.empty()) return operand;
  const auto [index, modifier] = StringRef(address.addend).split(", ");
  const auto [name, amount] = modifier.split(' ');
  operand.index = std::min<uint8_t>(NumberOf(index), assembly::kRegister31);
  operand.extension = name == "uxtw" ? 2 : name == "sxtw" ? 6 : 3;
  operand.shift = assembly::ParseInteger(amount).value_or(0);
  return operand;
}

Instruction Describe(const std::string& text) {
  if (text.empty()) return {};
  const assembly::a64::Footprint footprint = assembly::a64::FootprintOf(text);
  const assembly::Words words(text);
  Instruction instruction{.is_valid = true,
                          .kind = footprint.kind,
                          .address = OperandOf(footprint.address),
                          .size = footprint.size,
                          .request = footprint.request};
  for (const std::string_view& operand : words.operands) {
    const bool is_address = operand.starts_with('[');
    instruction.registers |=
        RegistersIn(is_address ? StringRef(operand).split(',').second : StringRef(operand));
    instruction.writes_back |=
        is_address && (operand.ends_with('!') || &operand != &words.operands.back());
  }
  if (!words.operands.empty()) instruction.first = NumberOf(words.operands[0]);
  if (words.operands.size() > 1) instruction.second = NumberOf(words.operands[1]);
  instruction.moves_one_integer = footprint.kind == Kind::kPlain && words.operands.size() > 1 &&
                                  assembly::StartsWithOneOf(words.operands[0], {"w", "x"}) &&
                                  words.operands[1].starts_with('[');
  instruction.is_scalar =
      footprint.kind == Kind::kPlain && !assembly::StartsWithOneOf(words.operands[0], {"q", "{"});
  instruction.waits_or_clears = assembly::StartsWithOneOf(words.mnemonic, {"wfe", "clrex"});
  return instruction;
}

}  // namespace

struct Decoder::Llvm {
  const llvm::Target& target = FindTarget();
  const llvm::Triple triple{kTriple};
  const std::unique_ptr<llvm::MCRegisterInfo> registers{target.createMCRegInfo(kTriple)};
  const std::unique_ptr<llvm::MCAsmInfo> syntax{target.createMCAsmInfo(*registers, kTriple, {})};
  const std::unique_ptr<llvm::MCInstrInfo> instructions{target.createMCInstrInfo()};
  const std::unique_ptr<llvm::MCSubtargetInfo> features{
      target.createMCSubtargetInfo(kTriple, "", "+all")};
  llvm::MCContext context{triple, syntax.get(), registers.get(), features.get()};
  const std::unique_ptr<llvm::MCDisassembler> disassembler{
      target.createMCDisassembler(*features, context)};
  const std::unique_ptr<llvm::MCInstPrinter> printer{
      target.createMCInstPrinter(triple, 0, *syntax, *instructions, *registers)};
};

Decoder::Decoder() = default;
Decoder::~Decoder() = default;

const Instruction& Decoder::Decode(uint32_t word) {
  // Nothing here depends on a distance, and those would make up most of the different words.
  if (IsDirect(FlowOf(word)) || IsLiteralLoad(word)) word = WithDistance(word, 0);
  if (IsAdr(word) || IsAdrp(word)) word &= 0x9f00001f;
  const auto [entry, is_new] = known_.try_emplace(word);
  if (is_new) entry->second = Describe(Disassemble(word));
  return entry->second;
}

std::string Decoder::Disassemble(uint32_t word) {
  if (!llvm_) llvm_ = std::make_unique<Llvm>();
  std::array<uint8_t, sizeof word> bytes{};
  llvm::support::endian::write32le(bytes.data(), word);
  llvm::MCInst instruction;
  uint64_t size = 0;
  if (llvm_->disassembler->getInstruction(instruction, size, bytes, 0, llvm::nulls()) ==
      llvm::MCDisassembler::Fail) {
    return "";
  }
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm_->printer->printInst(&instruction, 0, "", *llvm_->features, stream);
  return StringRef(text).trim().str();
}

}  // namespace racegate::patching
