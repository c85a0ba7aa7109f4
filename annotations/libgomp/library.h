// Standing in for libgomp, GCC's OpenMP runtime, which has no tool interface.
//
// A process may hold several copies, as when each Python wheel brings its own. A call then goes to
// the copy that the loader would have bound its caller to. LLVM's libomp has the same entry points
// for code built by GCC. It announces its work by itself, so calls to it only pass through.

#ifndef RACEGATE_ANNOTATIONS_LIBGOMP_LIBRARY_H_
#define RACEGATE_ANNOTATIONS_LIBGOMP_LIBRARY_H_

#include <cstdint>
#include <span>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/caller.h"
#include "annotations/openmp/libomp_fit.h"

namespace racegate::annotations::libgomp {

// The program's code for a region or a task.
using Body = void (*)(void* data);

// A function of libgomp. All of them lie in one section, so that a copy's addresses can be found at
// once: a worker that looked one up would wait for the loader's lock, which the thread that began
// the region holds if it did so in a library's constructor.
struct Entry {
  const char* name;
};
#define RACEGATE_LIBGOMP_ENTRY(variable, name) \
  [[gnu::section("racegate_libgomp")]] static constinit Entry variable { name }

std::span<const Entry> Entries();

// One copy. It lasts for good.
struct Library {
  bool is_libomp;
  base::Vector<void*> addresses;  // By entry.

  // Ends the process as the loader would if the copy lacks it.
  void* Find(const Entry& entry) const;

  template <typename Signature>
  Signature* As(const Entry& entry) const {
    return reinterpret_cast<Signature*>(Find(entry));
  }
};

// The copy that the code at this address is linked to.
const Library& LibraryOf(uintptr_t code);

// One call by the program. Calling it makes the real call.
template <typename Signature>
struct Call {
  runtime::Caller caller;
  const Library& library;
  Signature* real;

  auto operator()(auto... arguments) const { return real(arguments...); }
};

// A tail call hides its module, which a region's body tells too.
inline uintptr_t CodeOf(runtime::Caller caller, const auto&...) {
  return static_cast<uintptr_t>(caller);
}
inline uintptr_t CodeOf(runtime::Caller, const Body& body, const auto&...) {
  return reinterpret_cast<uintptr_t>(body);
}

#define RACEGATE_AFTER_COMMA(...) __VA_OPT__(, ) __VA_ARGS__

// Defines `symbol` so that it returns model(call, arguments...). See support/interpose.h on
// versions.
#define RACEGATE_LIBGOMP_VERSIONED(symbol, version, model, result, parameters, arguments)        \
  RACEGATE_LIBGOMP_ENTRY(entry_##symbol, #symbol);                                               \
  __asm__(".symver __racegate_" #symbol ", " #symbol "@" version ", remove");                    \
  RACEGATE_EXPORT result __racegate_##symbol parameters {                                        \
    const runtime::Caller caller = RACEGATE_CALLER();                                            \
    const Library& library = LibraryOf(CodeOf(caller RACEGATE_AFTER_COMMA arguments));           \
    auto* real = library.As<result parameters>(entry_##symbol);                                  \
    if (library.is_libomp) {                                                                     \
      openmp::CheckLibomp(caller);                                                               \
      [[clang::musttail]] return real arguments;                                                 \
    }                                                                                            \
    return model(Call<result parameters>{caller, library, real} RACEGATE_AFTER_COMMA arguments); \
  }

// The same, also for a library that was linked without libgomp and so names no version. That does
// not suit a function whose weak reference programs test, to learn whether OpenMP is there.
#define RACEGATE_LIBGOMP(symbol, ...)                              \
  __asm__(".symver __racegate_" #symbol ", " #symbol "@RACEGATE"); \
  RACEGATE_LIBGOMP_VERSIONED(symbol, __VA_ARGS__)

}  // namespace racegate::annotations::libgomp

#endif  // RACEGATE_ANNOTATIONS_LIBGOMP_LIBRARY_H_
