// What the runtime's models need from the pass in order to fit a library, however it is linked.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_LIBRARY_FIT_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_LIBRARY_FIT_H_

#include "analyzer/abi/library_fit.h"
#include "llvm/IR/Module.h"

namespace racegate::instrument {

// Whether this is a source of oneTBB or of Abseil's synchronization, and of nothing else. Their
// models stand for their code, whose own atomics would order much more than it promises.
bool IsSourceOfModelledLibrary(const llvm::Module& module);

// Makes such a module like one of a prebuilt library. Each call must reach its entry points, and
// the linker must not swap its copies of inline functions with the program's.
void SealLibrary(llvm::Module& module);

// Fills abi::kLibraryCallsSection. For use after all optimization.
void ListLibraryCalls(llvm::Module& module);

// Has the function, or the instruction, report a misfit when it runs.
void AnnounceMisfit(llvm::Instruction& before, abi::Library library, llvm::StringRef why);
void AnnounceMisfit(llvm::Function& function, abi::Library library, llvm::StringRef why);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_LIBRARY_FIT_H_
