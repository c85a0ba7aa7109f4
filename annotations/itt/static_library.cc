// The functions that Intel's static library defines itself, for a program that uses Intel's headers
// and is linked without that library. racegate's own headers define these names in line.

#include "analyzer/runtime/api/caller.h"

namespace racegate::annotations::itt {

// __itt_collection_init_successful.
RACEGATE_EXPORT int __itt_get_collection_state() { return 4; }

// The collector is loaded already, and stays so.
RACEGATE_EXPORT int __itt_init_ittlib(const char* /*library*/, int /*groups*/) { return 1; }
RACEGATE_EXPORT void __itt_fini_ittlib() {}
RACEGATE_EXPORT void __itt_release_resources() {}

// Binding cannot fail, so no handler is ever called. Returns the one before.
RACEGATE_EXPORT void* __itt_set_error_handler(void* handler) {
  static constinit void* current = nullptr;
  return __atomic_exchange_n(&current, handler, __ATOMIC_SEQ_CST);
}

// Marks for Intel Processor Trace.
RACEGATE_EXPORT void __itt_mark_pt_region_begin(unsigned char /*region*/) {}
RACEGATE_EXPORT void __itt_mark_pt_region_end(unsigned char /*region*/) {}

}  // namespace racegate::annotations::itt
