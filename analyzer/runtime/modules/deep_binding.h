// A library that is opened with RTLD_DEEPBIND looks for symbols in its own dependencies first, so
// it finds libc's functions before the runtime's.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_DEEP_BINDING_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_DEEP_BINDING_H_

#include <link.h>

namespace racegate::runtime {

// Points the module's references at the runtime, wherever that forwards to the very function that
// the loader has chosen. `opened` is the library that dlopen was asked for. For use outside a
// Scope, after relocation and before any of the module's code has run.
void RestoreInterception(const link_map& module, link_map& opened);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_DEEP_BINDING_H_
