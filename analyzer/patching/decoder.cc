#include "analyzer/patching/decoder.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "analyzer/instrument/assembly/statement.h"
#include "analyzer/patching/branches.h"
#include "llvm/ADT/StringExtras.h"

namespace racegate::patching {
namespace {

using llvm::StringRef;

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
  instruction.is_scalar = footprint.kind == Kind::kPlain &&
                          !assembly::StartsWithOneOf(words.operands[0], {"q", "{", "zt"});
  instruction.waits_or_clears = assembly::StartsWithOneOf(words.mnemonic, {"wfe", "clrex"});
  instruction.continues_bulk = footprint.kind == Kind::kNothing && instruction.writes_back &&
                               assembly::StartsWithOneOf(words.mnemonic, {"cpy", "set"});
  return instruction;
}

}  // namespace

const Instruction& Decoder::Decode(uint32_t word) {
  // Nothing here depends on a distance, and those would make up most of the different words.
  if (IsDirect(FlowOf(word)) || IsLiteralLoad(word)) word = WithDistance(word, 0);
  if (IsAdr(word) || IsAdrp(word)) word &= 0x9f00001f;
  const auto [entry, is_new] = known_.try_emplace(word);
  if (!is_new) return entry->second;
  if (const std::optional<disassembly::Instruction> decoded = disassembler_.Decode(word))
    entry->second = Describe(decoded->text);
  return entry->second;
}

}  // namespace racegate::patching
