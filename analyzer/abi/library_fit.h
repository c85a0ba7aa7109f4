// What the pass tells the runtime, so that each library's model can check that it fits.

#ifndef RACEGATE_ANALYZER_ABI_LIBRARY_FIT_H_
#define RACEGATE_ANALYZER_ABI_LIBRARY_FIT_H_

#include <cstdint>

namespace racegate::abi {

enum class Library : uint32_t { kTbb, kComputeLibrary, kPthreadpool };

// The functions of modelled libraries that instrumented code calls, as terminated names. It is not
// loaded. Where a library is linked statically, nothing else tells which functions those are.
inline constexpr char kLibraryCallsSection[] = ".racegate.library_calls";

}  // namespace racegate::abi

#pragma GCC visibility push(default)
extern "C" {

// Code is about to run that comes from the library's headers, in a form that the pass does not
// know.
void __racegate_misfit(racegate::abi::Library library, const char* why);

}  // extern "C"
#pragma GCC visibility pop

#endif  // RACEGATE_ANALYZER_ABI_LIBRARY_FIT_H_
