// Tells the runtime which GoogleTest test is running.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_GOOGLETEST_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_GOOGLETEST_H_

#include "llvm/IR/Module.h"

namespace racegate::instrument {

// A test begins in its factory's CreateTest, and ends after testing::Test's destructor. Both are
// reached from the test's own source file, so GoogleTest itself need not be instrumented. Must run
// before inlining.
void AnnounceTests(llvm::Module& module);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_GOOGLETEST_H_
