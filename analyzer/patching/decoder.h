// What an AArch64 instruction does, by LLVM's disassembler.

#ifndef RACEGATE_ANALYZER_PATCHING_DECODER_H_
#define RACEGATE_ANALYZER_PATCHING_DECODER_H_

#include <cstdint>
#include <unordered_map>

#include "analyzer/abi/assembly_hooks.h"
#include "analyzer/disassembly/disassembler.h"
#include "analyzer/instrument/assembly/a64_footprint.h"

namespace racegate::patching {

using Kind = assembly::a64::Footprint::Kind;

inline constexpr uint32_t kFramePointer = 29;
inline constexpr uint32_t kLinkRegister = 30;
inline constexpr uint32_t kStackPointer = 31;
inline constexpr uint32_t kNoRegister = 32;

// base + (index, extended and shifted) + offset.
struct Operand {
  uint8_t base = kNoRegister;
  uint8_t index = kNoRegister;  // 31 is the zero register here.
  uint8_t extension = 0;        // As `add` encodes it.
  uint8_t shift = 0;
  bool offset_in_vectors = false;
  int32_t offset = 0;
};

struct Instruction {
  bool Uses(uint32_t general_register) const { return (registers >> general_register & 1) != 0; }
  bool Stores() const { return request.operation != 0; }

  bool is_valid = false;
  Kind kind = Kind::kUnseen;
  Operand address;
  uint32_t size = 0;
  assembly::Request request;
  // The general registers that it names, but for an address's base. Bit 31 is sp.
  uint32_t registers = 0;
  // Its first two operands, if they are general registers or sp.
  uint8_t first = kNoRegister;
  uint8_t second = kNoRegister;
  bool writes_back = false;
  // A load or store of one general register, but no literal load.
  bool moves_one_integer = false;
  bool is_scalar = false;        // A load or store of general or floating-point registers.
  bool waits_or_clears = false;  // wfe or clrex.
  bool continues_bulk = false;   // The main instruction or the epilogue of a copy or a set.
};

class Decoder {
 public:
  // The reference lasts as long as the decoder.
  const Instruction& Decode(uint32_t word);

 private:
  disassembly::Disassembler disassembler_{disassembly::Processor::kAArch64};
  std::unordered_map<uint32_t, Instruction> known_;
};

}  // namespace racegate::patching

#endif  // RACEGATE_ANALYZER_PATCHING_DECODER_H_
