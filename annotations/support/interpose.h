// Standing in for the functions of a prebuilt library.

#ifndef RACEGATE_ANNOTATIONS_SUPPORT_INTERPOSE_H_
#define RACEGATE_ANNOTATIONS_SUPPORT_INTERPOSE_H_

#include <atomic>

#include "analyzer/runtime/api/caller.h"

// Defines `function` as the library's `symbol`, with a pointer to the original:
//
//   RACEGATE_INTERPOSE("libtbb", "_ZN3tbb...", void, Spawn, (Task* task)) { real_Spawn(task); }
//
// The symbol has a hidden version. The linker never binds a program to it, so the library is linked
// just as without racegate. The loader does bind to it: a reference with no version takes a
// library's first version, hidden or not. See versions.lds.
#define RACEGATE_INTERPOSE(library, symbol, result, function, parameters) \
  RACEGATE_INTERPOSE_VERSION(library, symbol, "RACEGATE", result, function, parameters)

// The same for a symbol that has a version in its library.
#define RACEGATE_INTERPOSE_VERSION(library, symbol, version, result, function, parameters)       \
  static constinit ::racegate::annotations::Original<result parameters> real_##function{library, \
                                                                                        symbol}; \
  __asm__(".symver __racegate_" #function ", " symbol "@" version ", remove");                   \
  RACEGATE_EXPORT result __racegate_##function parameters

namespace racegate::annotations {

// The definition of `symbol` that the program would use without racegate, or null. It may be in a
// library that was loaded privately, if that library's file name starts with `library`.
void* FindOriginal(const char* library, const char* symbol);

// The same, but ends the process as the loader would if there is none.
void* RequireOriginal(const char* library, const char* symbol);

// A handle, to be closed, of the first loaded library that `accepts`; or null.
void* OpenLoadedLibrary(bool (*accepts)(void* handle));

// Whether the file name of the module that holds `address` starts with `library`.
bool IsInLibrary(const void* address, const char* library);

bool IsSameModule(const void* first, const void* second);

// What a function did before its entry was redirected to a stand-in; or else the function itself.
void* OriginalBehind(void* function);

template <typename Signature>
class Original;

template <typename Result, typename... Parameters>
class Original<Result(Parameters...)> {
 public:
  constexpr Original(const char* library, const char* symbol)
      : library_(library), symbol_(symbol) {}

  Result operator()(Parameters... arguments) {
    return reinterpret_cast<Result (*)(Parameters...)>(address())(arguments...);
  }

  void Bind(void* original) { address_ = original; }

  void* address() {
    // Relaxed: every thread finds the same address.
    void* found = address_.load(std::memory_order_relaxed);
    if (found == nullptr) [[unlikely]] {
      found = OriginalBehind(RequireOriginal(library_, symbol_));
      address_.store(found, std::memory_order_relaxed);
    }
    return found;
  }

 private:
  const char* library_;
  const char* symbol_;
  std::atomic<void*> address_{nullptr};
};

}  // namespace racegate::annotations

#endif  // RACEGATE_ANNOTATIONS_SUPPORT_INTERPOSE_H_
