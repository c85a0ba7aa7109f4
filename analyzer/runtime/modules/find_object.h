// The runtime, with the unwinder that it links, has a _dl_find_object of its own. That is glibc's
// from 2.35 on. Before, it searches a copy of the loader's list, so that it too takes no lock.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_FIND_OBJECT_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_FIND_OBJECT_H_

#include <dlfcn.h>
#include <link.h>

#include <bit>
#include <cstdint>

namespace racegate::runtime {

// Null if the address is in no object.
inline link_map* LinkMapAt(uintptr_t address) {
  dl_find_object found{};
  return _dl_find_object(std::bit_cast<void*>(address), &found) == 0 ? found.dlfo_link_map
                                                                     : nullptr;
}

// Brings that copy up to date, after objects were loaded or unloaded. For use outside a Scope.
void RefreshLoadedObjects();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_FIND_OBJECT_H_
