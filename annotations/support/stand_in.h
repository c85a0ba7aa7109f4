// Standing in for library functions that the loader cannot interpose: they are linked statically,
// or have other names in each version. Their first instructions are replaced by a jump.

#ifndef RACEGATE_ANNOTATIONS_SUPPORT_STAND_IN_H_
#define RACEGATE_ANNOTATIONS_SUPPORT_STAND_IN_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "analyzer/runtime/api/libraries.h"
#include "annotations/support/interpose.h"

// Defines `function` as the stand-in for `symbol`, with a pointer to the original:
//
//   RACEGATE_STAND_IN("_ZN3tbb...", void, Spawn, (Task* task)) { real_Spawn(task); }
//
// A process may hold several copies of a library, so this is a template over `kCopy`. The model's
// examiner calls RedirectToStandIns.
#define RACEGATE_STAND_IN(symbol, result, function, parameters)                                    \
  namespace {                                                                                      \
  template <size_t kCopy>                                                                          \
  struct function {                                                                                \
    static constinit inline ::racegate::annotations::Original<result parameters> real_##function{  \
        "", symbol};                                                                               \
    static void Bind(void* original) { real_##function.Bind(original); }                           \
    static result Call parameters;                                                                 \
  };                                                                                               \
  }                                                                                                \
  __attribute__((used, retain,                                                                     \
                 section("racegate_stand_ins"))) static constinit ::racegate::annotations::StandIn \
      stand_in_##function = {symbol, ::racegate::annotations::BindCopy<function>};                 \
  template <size_t kCopy>                                                                          \
  result function<kCopy>::Call parameters

// The same, and as with RACEGATE_INTERPOSE the loader binds the symbol to it. That takes no more
// than four arguments, all integers or pointers.
#define RACEGATE_INTERPOSING_STAND_IN(symbol, result, function, parameters)                        \
  static uintptr_t Interposer##function();                                                         \
  __asm__(".symver __racegate_" #function ", " symbol "@RACEGATE, remove");                        \
  RACEGATE_EXPORT uintptr_t __racegate_##function(uintptr_t a, uintptr_t b, uintptr_t c,           \
                                                  uintptr_t d) {                                   \
    [[clang::musttail]] return ::racegate::annotations::AsWords(Interposer##function())(a, b, c,   \
                                                                                        d);        \
  }                                                                                                \
  namespace {                                                                                      \
  template <size_t kCopy>                                                                          \
  struct function;                                                                                 \
  }                                                                                                \
  static uintptr_t Interposer##function() { return ::racegate::annotations::EntryOf<function>(); } \
  RACEGATE_STAND_IN(symbol, result, function, parameters)

namespace racegate::annotations {

// The copy that the loader binds to. The others are for redirected entries.
inline constexpr size_t kInterposedCopy = 0;
inline constexpr size_t kCopies = 8;

struct StandIn {
  std::string_view symbol;
  // Gives one copy its original, and returns its entry.
  uintptr_t (*bind)(size_t copy, void* original);
  // The function that each copy stands in for, and what that was before.
  struct Use {
    runtime::ModuleId module{};
    uintptr_t function = 0;
    void* original = nullptr;
  } uses[kCopies] = {};
};

std::span<StandIn> StandIns();

// Null if there is none.
StandIn* FindStandIn(std::string_view symbol);

// Redirects each function of the module for whose name `find` has a stand-in. It is a misfit of
// `library` if that fails, or if the module calls such functions and has lost their symbols.
void RedirectToStandIns(const runtime::LoadedModule& module, std::string_view library,
                        StandIn* (*find)(std::string_view symbol));

template <template <size_t> typename Function, size_t kCopy = kInterposedCopy>
uintptr_t EntryOf() {
  return reinterpret_cast<uintptr_t>(&Function<kCopy>::Call);
}

template <template <size_t> typename Function, size_t kCopy = 0>
uintptr_t BindCopy(size_t copy, void* original) {
  if constexpr (kCopy + 1 < kCopies) {
    if (copy != kCopy) return BindCopy<Function, kCopy + 1>(copy, original);
  }
  Function<kCopy>::Bind(original);
  return EntryOf<Function, kCopy>();
}

// The compiler must not see that the function's real type is another.
inline auto AsWords(uintptr_t entry) {
  __asm__("" : "+r"(entry));
  return reinterpret_cast<uintptr_t (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t)>(entry);
}

}  // namespace racegate::annotations

#endif  // RACEGATE_ANNOTATIONS_SUPPORT_STAND_IN_H_
