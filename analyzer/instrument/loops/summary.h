// Accesses in symbolic form, which can be moved out of loops and merged.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOOPS_SUMMARY_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOOPS_SUMMARY_H_

#include <cstdint>

#include "analyzer/instrument/ir/access.h"
#include "llvm/Analysis/ScalarEvolution.h"

namespace racegate::instrument {

struct Dimension {
  const llvm::SCEV* stride;
  const llvm::SCEV* count;  // At least 1 when the summary's guards hold.

  bool operator==(const Dimension&) const = default;
};

struct Guard {
  llvm::CmpInst::Predicate predicate;
  const llvm::SCEV* left;
  const llvm::SCEV* right;

  bool operator==(const Guard&) const = default;
};

// If all guards hold: `size` bytes at base + i0 * stride0 + i1 * stride1 + ...
struct Summary {
  Site site;
  const llvm::SCEV* base;
  const llvm::SCEV* size;
  llvm::SmallVector<Dimension, 2> dimensions;
  // Outermost first: a guard may be meaningless unless those before it hold.
  llvm::SmallVector<Guard, 2> guards;

  // Until it leaves a loop, a summary is written with the program's own values: its base is
  // `offset` bytes after the pointer of `origin`.
  const Access* origin;
  int64_t offset = 0;
  // If there is one, it says that the summary before the loop has not been announced.
  llvm::Value* only_if = nullptr;
};

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOOPS_SUMMARY_H_
