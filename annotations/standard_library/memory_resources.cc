// The memory resources of <memory_resource> that only one thread may use at a time.

#include "analyzer/abi/cxx_library.h"
#include "annotations/standard_library/objects.h"

namespace racegate::annotations {

// Their first field stands for their pools.
RACEGATE_EXPORT void __racegate_cxx_resource(uintptr_t resource) {
  const std::string_view name = ClassNameOf(resource);
  if (name.starts_with("NSt") && (name.ends_with("3pmr28unsynchronized_pool_resourceE") ||
                                  name.ends_with("3pmr25monotonic_buffer_resourceE"))) {
    runtime::Access(RACEGATE_CALLER(), resource + sizeof(void*), sizeof(void*),
                    abi::Access::kWrite);
  }
}

}  // namespace racegate::annotations
