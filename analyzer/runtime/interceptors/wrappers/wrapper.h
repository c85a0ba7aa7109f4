// Library calls whose buffers count as accesses. See analyzer/abi/wrapped_calls.h.
//
// A wrapper calls the function by its public name, so a definition of the program's own still wins.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_WRAPPERS_WRAPPER_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_WRAPPERS_WRAPPER_H_

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "analyzer/runtime/api/memory.h"

#define RACEGATE_WRAPPER(result, name, ...)             \
  RACEGATE_EXPORT result __wrap_##name(__VA_ARGS__)     \
      __attribute__((alias("__racegate_call_" #name))); \
  RACEGATE_EXPORT result __racegate_call_##name(__VA_ARGS__)

// The form that _FORTIFY_SOURCE calls, which libc's headers do not declare otherwise.
#define RACEGATE_FORTIFIED_WRAPPER(result, name, ...) \
  RACEGATE_EXPORT result name(__VA_ARGS__);           \
  RACEGATE_WRAPPER(result, name, __VA_ARGS__)

// The accesses of the wrapper that this stands in.
#define RACEGATE_CALL() ::racegate::runtime::LibraryCall(RACEGATE_CALLER())

namespace racegate::runtime {

// The bytes that a function reads of a string, if it stops after `limit`.
inline size_t StringBytes(const char* text, size_t limit) {
  return std::min(strnlen(text, limit) + 1, limit);
}

class LibraryCall {
 public:
  explicit LibraryCall(Caller caller) : caller_(caller) {}

  const LibraryCall& Reads(const void* begin, size_t size) const {
    Access(caller_, Address(begin), size, abi::Access::kRead);
    return *this;
  }
  const LibraryCall& Writes(const void* begin, size_t size) const {
    Access(caller_, Address(begin), size, abi::Access::kWrite);
    return *this;
  }
  const LibraryCall& ReadsString(const char* text) const {
    return Reads(text, std::strlen(text) + 1);
  }
  void Copies(const void* to, const void* from, size_t size) const {
    Reads(from, size).Writes(to, size);
  }

 private:
  Caller caller_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_WRAPPERS_WRAPPER_H_
