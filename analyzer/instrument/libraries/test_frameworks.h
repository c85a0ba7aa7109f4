// Tells the runtime which test of GoogleTest, doctest or Catch2 is running.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_TEST_FRAMEWORKS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_TEST_FRAMEWORKS_H_

#include "llvm/IR/Module.h"

namespace racegate::instrument {

// GoogleTest and Catch2 may be prebuilt, so their hooks go into the tests' own source files.
// doctest is a header, and its hook goes into its runner. Must run before inlining.
void AnnounceTests(llvm::Module& module);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_TEST_FRAMEWORKS_H_
