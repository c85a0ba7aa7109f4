// Looks into the objects of a C++ library, and announces accesses to them.

#ifndef RACEGATE_ANNOTATIONS_STANDARD_LIBRARY_OBJECTS_H_
#define RACEGATE_ANNOTATIONS_STANDARD_LIBRARY_OBJECTS_H_

#include <cstdint>
#include <string_view>

#include "analyzer/runtime/api/memory.h"

namespace racegate::annotations {

// A racing thread may be changing it.
template <typename Value = uintptr_t>
Value Peek(uintptr_t address) {
  return __atomic_load_n(reinterpret_cast<const Value*>(address), __ATOMIC_RELAXED);
}

// The mangled name of a polymorphic object's class; empty if that was built with -fno-rtti.
inline std::string_view ClassNameOf(uintptr_t object) {
  const uintptr_t type_info = Peek(Peek(object) - sizeof(void*));
  return type_info != 0 ? Peek<const char*>(type_info + sizeof(void*)) : "";
}

}  // namespace racegate::annotations

#endif  // RACEGATE_ANNOTATIONS_STANDARD_LIBRARY_OBJECTS_H_
