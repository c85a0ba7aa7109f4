// LLVM's table of the AArch64 instructions that may load or store, for tests.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_INSTRUCTION_TABLE_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_INSTRUCTION_TABLE_H_

#include <cstdint>
#include <string>
#include <vector>

namespace racegate::assembly {

struct Sample {
  uint32_t word = 0;
  std::string text;
};

struct Opcode {
  std::string name;
  // With seeded random operands. None for a pseudo-instruction, which has no encoding.
  std::vector<Sample> samples;
};

// Every opcode that LLVM says may load or store, or whose text has an address.
std::vector<Opcode> MemoryOpcodes(size_t samples_each);

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_INSTRUCTION_TABLE_H_
