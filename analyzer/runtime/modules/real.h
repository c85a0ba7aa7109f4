// Defining interceptors, and reaching the functions that they stand in front of.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_REAL_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_REAL_H_

#include <link.h>

#include <atomic>
#include <string_view>

#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

// The next definition after the runtime's own. Ends the process if there is none.
void* FindReal(const char* name);

// As FindNext, for one version of the symbol. See DynamicSymbols::Find.
void* FindNextVersion(std::string_view name, std::string_view version);
// The object in which that is, or null.
const link_map* NextObjectWith(std::string_view name, std::string_view version);

const link_map& ProgramObject();

// Whether the program needs the runtime, directly or through its libraries.
bool ProgramNeedsRuntime();

// Whether the process resolves the name to the runtime's definition.
bool IsOwnDefinition(const char* name);

template <typename Function>
__attribute__((always_inline)) inline Function CachedReal(std::atomic<void*>& cache,
                                                          const char* name) {
  // Relaxed: every thread finds the same address, of code that is already loaded.
  void* function = cache.load(std::memory_order_relaxed);
  if (function == nullptr) [[unlikely]] {
    function = FindReal(name);
    cache.store(function, std::memory_order_relaxed);
  }
  return reinterpret_cast<Function>(function);
}

#define RACEGATE_REAL_AS(type, name)                            \
  ([]() __attribute__((always_inline)) {                        \
    static constinit std::atomic<void*> cache{nullptr};         \
    return ::racegate::runtime::CachedReal<type>(cache, #name); \
  }())
#define RACEGATE_REAL(name) RACEGATE_REAL_AS(decltype(&::name), name)

// Begins the definition of the exported function `name`. Its name in C++ differs, so that it need
// not repeat the attributes of libc's declaration.
#define RACEGATE_INTERCEPTOR(result, name, ...)                        \
  RACEGATE_EXPORT result Intercept_##name(__VA_ARGS__) __asm__(#name); \
  result Intercept_##name(__VA_ARGS__)

// An interceptor usually has no version, and stands for every version of glibc's function. With
// these, in the same translation unit, it stands only for the versions named, which versions.lds
// must list. The linker then ignores it, so a program links only if its own glibc has the function.
#define RACEGATE_VERSION(name, version) __asm__(".symver " #name ", " #name "@" version);
#define RACEGATE_LAST_VERSION(name, version) RACEGATE_VERSION(name, version ", remove")

// The version of the functions that glibc has always had on this processor.
#if defined(__aarch64__)
#define RACEGATE_FIRST_GLIBC "GLIBC_2.17"
#else
#define RACEGATE_FIRST_GLIBC "GLIBC_2.2.5"
#endif

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_REAL_H_
