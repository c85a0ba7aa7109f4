#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_REWRITTEN_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_REWRITTEN_H_

#include <string>
#include <vector>

#include "analyzer/instrument/assembly/effect.h"

namespace racegate::assembly {

// Assembly with its hooks.
struct Rewritten {
  Effect effect = Effect::kNone;
  // For each statement, the whole lines that replace it. Labels that were added begin with ".Ltmp",
  // as LLVM's own do.
  std::vector<std::string> code;
};

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_REWRITTEN_H_
