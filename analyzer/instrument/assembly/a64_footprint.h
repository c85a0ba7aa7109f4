// Which bytes one AArch64 instruction touches, and with what ordering.
//
// LLVM prints every address in one small grammar, with its offset already scaled. So the mnemonic
// and the registers give the size, and no table of opcodes has to follow LLVM's releases.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_A64_FOOTPRINT_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_A64_FOOTPRINT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "analyzer/abi/assembly_hooks.h"

namespace racegate::assembly::a64 {

// base + offset + addend, or a label.
struct Address {
  std::string base = "xzr";
  int64_t offset = 0;
  bool offset_in_vectors = false;  // The offset counts what one register takes in memory.
  std::string addend;              // As an operand of add: "w1, sxtw #2" or ":lo12:name".
  std::string label;
};

struct Footprint {
  enum class Kind : uint8_t {
    kNothing,
    kPlain,          // `size` bytes.
    kWholeRegister,  // An SVE vector or predicate.
    kPredicated,
    kRequest,  // Served as it stands: a gather, several vectors, a copy and the like.
    kFence,
    kAtomic,
    kCompareSwap,
    kLoadExclusive,
    kStoreExclusive,
    kClearExclusive,
    kUnseen,
  };

  Kind kind = Kind::kNothing;
  Address address;
  uint32_t size = 0;
  Request request;
};

// `instruction` is a Statement's. One that has an address and is not understood is kUnseen.
Footprint FootprintOf(std::string_view instruction);

}  // namespace racegate::assembly::a64

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_A64_FOOTPRINT_H_
