// The code of modelled libraries inside modules that are instrumented; see api/libraries.h.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_LIBRARY_CODE_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_LIBRARY_CODE_H_

#include <cstdint>

namespace racegate::runtime {

// A new module lies here, so whatever was declared in these bytes has been unloaded.
void ForgetLibraryCode(uintptr_t begin, uintptr_t end);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_LIBRARY_CODE_H_
