// The control flow of AArch64 assembly: which statements are code, and where each one leads.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_A64_FLOW_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_A64_FLOW_H_

#include <cstdint>
#include <span>
#include <vector>

#include "analyzer/instrument/assembly/statement.h"

namespace racegate::assembly::a64 {

enum class Transfer : uint8_t {
  kNone,
  kAddress,  // adr, or a literal load: names a place, and goes on.
  kConditional,
  kJump,
  kCall,
  kLeave,  // Returns, or jumps through a register.
};

inline constexpr int kNowhere = -1;

// What is known of one statement. Every number is the index of a statement.
struct Node {
  bool is_code = false;
  Transfer transfer = Transfer::kNone;
  int next = kNowhere;    // The code that it falls into.
  int target = kNowhere;  // The statement that its last operand names.
  // The target is given as a distance, which inserted code would falsify.
  bool target_is_relative = false;
  // In a function that depends on the size of its code in a way that cannot be repaired. Nothing
  // may be inserted there, but before the statement that `freezes` it.
  bool frozen = false;
  bool freezes = false;
  // In a function that only ever saves and restores x30, which so holds its return address.
  bool knows_caller = false;
};

// One node for each statement, and one more for the end. Control enters at the first statement if
// `entered`, and at functions. Takes linear time.
std::vector<Node> AnalyzeFlow(std::span<const Statement> statements, bool entered);

}  // namespace racegate::assembly::a64

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_A64_FLOW_H_
