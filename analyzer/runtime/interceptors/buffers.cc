// Library calls whose buffers count as accesses. See analyzer/abi/wrapped_calls.h.

#include <cstddef>
#include <cstring>

#include "analyzer/runtime/api/memory.h"

#define RACEGATE_WRAPPER(result, name, ...)             \
  RACEGATE_EXPORT result __wrap_##name(__VA_ARGS__)     \
      __attribute__((alias("__racegate_call_" #name))); \
  RACEGATE_EXPORT result __racegate_call_##name(__VA_ARGS__)

namespace racegate::runtime {

RACEGATE_WRAPPER(void*, memcpy, void* to, const void* from, size_t size) {
  Access(RACEGATE_CALLER(), Address(from), size, abi::Access::kRead);
  Access(RACEGATE_CALLER(), Address(to), size, abi::Access::kWrite);
  return std::memcpy(to, from, size);
}

RACEGATE_WRAPPER(void*, memmove, void* to, const void* from, size_t size) {
  Access(RACEGATE_CALLER(), Address(from), size, abi::Access::kRead);
  Access(RACEGATE_CALLER(), Address(to), size, abi::Access::kWrite);
  return std::memmove(to, from, size);
}

RACEGATE_WRAPPER(void*, memset, void* to, int value, size_t size) {
  Access(RACEGATE_CALLER(), Address(to), size, abi::Access::kWrite);
  return std::memset(to, value, size);
}

}  // namespace racegate::runtime
