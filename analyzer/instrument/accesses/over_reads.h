// RACEGATE_OVER_READS: the plain reads of a marked function are not announced, wherever it is
// inlined. Nor are those of the always_inline functions that it calls, such as intrinsics.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_OVER_READS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_OVER_READS_H_

#include "analyzer/instrument/ir/footprints.h"
#include "llvm/IR/Module.h"

namespace racegate::instrument {

// Before anything is inlined. Only debug information tells afterwards whose a read is.
void NoteOverReaders(llvm::Module& module);

void DropOverReads(const llvm::Module& module, Footprints& footprints);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ACCESSES_OVER_READS_H_
