// The pointers that the loader has bound in a module's data.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_IMPORT_SLOTS_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_IMPORT_SLOTS_H_

#include "analyzer/runtime/modules/modules.h"

namespace racegate::runtime {

// Does nothing unless the slot lies in the module's data. Sealed pages are sealed again.
void WriteSlot(const Module& module, void** slot, void* value);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_IMPORT_SLOTS_H_
