// Names stripped functions by their instructions, so that a name survives relinking.

#ifndef RACEGATE_REPORTS_SOURCES_CODE_DIGESTS_H_
#define RACEGATE_REPORTS_SOURCES_CODE_DIGESTS_H_

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "reports/sources/code_file.h"

namespace racegate::reports {

class CodeDigests {
 public:
  struct Function {
    uint64_t begin;
    // Leaves out all that a linker fills in. Functions that then look alike differ by their order.
    uint64_t digest;
  };

  explicit CodeDigests(CodeFile& file);

  // Where AArch64 code has no unwind table, what lies between two jumps or returns is a function.
  std::optional<Function> Around(uint64_t offset);

 private:
  void AddStretches(CodeSpan gap);
  uint64_t DigestOf(CodeSpan function);

  CodeFile& file_;
  std::vector<CodeSpan> functions_;
  std::unordered_map<uint64_t, uint64_t> digests_;  // By first address; of the code alone.
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_CODE_DIGESTS_H_
