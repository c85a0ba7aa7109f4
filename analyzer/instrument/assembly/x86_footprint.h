// Which bytes one x86-64 instruction touches, and with what ordering.
//
// LLVM's Intel syntax gives the size of a memory operand, and its AT&T syntax gives an address that
// a hook can repeat. So only masks and implied operands need a table.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_FOOTPRINT_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_FOOTPRINT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "analyzer/abi/x86/hooks.h"
#include "analyzer/instrument/assembly/statement.h"

namespace racegate::assembly::x86 {

// They may stand alone, as in "lock; incl (%rdi)".
struct Prefixes {
  bool locks = false;
  // In ways that the instruction's text does not show.
  bool narrows_operand = false;
  bool changes_operand = false;
  Repeat repeat = Repeat::kOnce;
};

// An instruction's text from its mnemonic on. Empty if it has only prefixes.
std::string_view SkipPrefixes(std::string_view text, Prefixes& prefixes);
std::string_view SkipPrefixes(std::string_view text);

struct Footprint {
  enum class Kind : uint8_t { kNothing, kAccess, kAtomic, kFence, kUnseen };

  Kind kind = Kind::kNothing;
  Request request = {};  // Its size is zero if the instruction does not tell.
  // In AT&T syntax, or empty.
  std::string address = {};
  std::string indices = {};
  std::string mask = {};  // Or the register with a bit's number.
};

// `prefixes` are those that stood alone before it.
Footprint FootprintOf(const Statement& statement, Prefixes prefixes);

}  // namespace racegate::assembly::x86

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_FOOTPRINT_H_
