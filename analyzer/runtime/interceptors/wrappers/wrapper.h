// Library calls whose buffers count as accesses. See analyzer/abi/wrapped_calls.h.
//
// A wrapper calls the function by its public name, so a definition of the program's own still wins.
// Most are one line: the function, names for its parameters, and what it touches. The types are
// those of the function's declaration.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_WRAPPERS_WRAPPER_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_WRAPPERS_WRAPPER_H_

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <cwchar>
#include <string_view>
#include <type_traits>

#include "analyzer/abi/wrapped_calls.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/interceptors/signature.h"
#include "analyzer/runtime/memory/descriptor_lifetime.h"

#define RACEGATE_WRAPPER(result, name, ...)                                            \
  static_assert(std::ranges::count(abi::kWrappedCalls, std::string_view(#name)) == 1); \
  RACEGATE_EXPORT result __wrap_##name(__VA_ARGS__)                                    \
      __attribute__((alias("__racegate_call_" #name)));                                \
  RACEGATE_EXPORT result __racegate_call_##name(__VA_ARGS__)

// Begins the wrapper of a declared function, whose parameters get the names in `names`.
#define RACEGATE_WRAPPER_OF(name, names) \
  RACEGATE_WRAPPER(RACEGATE_RESULT(name), name, RACEGATE_PARAMETERS(name, names))

// Begins the declaration of a function that only some versions of glibc have. Its address is null
// on the others, whose headers never call it.
#define RACEGATE_MAY_BE_ABSENT RACEGATE_EXPORT __attribute__((weak))

// `effect` is a statement, which may use `call`, a LibraryCall. What a function only reads or is
// sure to write goes before it, since it may hand the buffer to another thread, or crash on it.
#define RACEGATE_BEFORE(name, names, effect)  \
  RACEGATE_WRAPPER_OF(name, names) {          \
    const LibraryCall call = RACEGATE_CALL(); \
    effect;                                   \
    return name names;                        \
  }

// `effect` may use `result` too, and what `before` declares. `call` does nothing if the kernel has
// refused a pointer.
#define RACEGATE_AROUND(name, names, before, effect) \
  RACEGATE_WRAPPER_OF(name, names) {                 \
    LibraryCall call = RACEGATE_CALL();              \
    before;                                          \
    const auto result = name names;                  \
    call = call.If(!IsBadAddress(result));           \
    effect;                                          \
    return result;                                   \
  }
#define RACEGATE_AFTER(name, names, effect) RACEGATE_AROUND(name, names, , effect)

// The same as RACEGATE_AROUND, for a call that opens descriptors.
#define RACEGATE_OPENS(name, names, before, effect) \
  RACEGATE_AROUND(name, names, const OpeningFor opening(RACEGATE_CALLER()); before, effect)

// `names` has `filled`, which a call that returns 0 has written.
#define RACEGATE_WRAP_FILLER(name, names) \
  RACEGATE_AFTER(name, names, call.If(result == 0).Writes(filled))

// These also wrap the form that _FORTIFY_SOURCE calls, whose last parameter is the buffer's size.
#define RACEGATE_BEFORE_CHK(name, names, effect) RACEGATE_BOTH(RACEGATE_BEFORE, name, names, effect)
#define RACEGATE_AFTER_CHK(name, names, effect) RACEGATE_BOTH(RACEGATE_AFTER, name, names, effect)
#define RACEGATE_BOTH(wrap, name, names, ...)                          \
  RACEGATE_EXPORT Signature<decltype(name)>::Fortified __##name##_chk; \
  wrap(name, names, __VA_ARGS__) wrap(__##name##_chk, (RACEGATE_UNPACK names, room), __VA_ARGS__)

// The accesses of the wrapper that this stands in.
#define RACEGATE_CALL() ::racegate::runtime::LibraryCall(RACEGATE_CALLER())

namespace racegate::runtime {

template <typename Result>
bool IsBadAddress(Result result) {
  if constexpr (std::is_signed_v<Result>) return result == -1 && errno == EFAULT;
  return false;
}

inline size_t Length(const char* text, size_t limit = SIZE_MAX) { return strnlen(text, limit); }
inline size_t Length(const wchar_t* text, size_t limit = SIZE_MAX) { return wcsnlen(text, limit); }

// Counts are in elements, which are bytes for void. A null pointer is no access.
class LibraryCall {
 public:
  explicit LibraryCall(Caller caller) : caller_(caller) {}

  // One that does nothing unless the condition holds.
  LibraryCall If(bool condition) const { return LibraryCall(condition ? caller_ : Caller{}); }

  template <typename Element>
  LibraryCall Reads(const Element* begin, size_t count = 1) const {
    return Touches(begin, count, abi::Access::kRead);
  }
  template <typename Element>
  LibraryCall Writes(const Element* begin, size_t count = 1) const {
    return Touches(begin, count, abi::Access::kWrite);
  }
  template <typename Element>
  void Copies(const Element* to, const Element* from, size_t count) const {
    Reads(from, count).Writes(to, count);
  }
  // As many as a call returned, which may be an error, or more than the buffer took.
  template <typename Element>
  LibraryCall Fills(const Element* begin, size_t room, ptrdiff_t count) const {
    return If(count >= 0).Writes(begin, std::min<size_t>(count, room));
  }

  // Up to the zero, or to `limit` characters.
  template <typename Char>
  LibraryCall ReadsString(const Char* text, size_t limit = SIZE_MAX) const {
    return Counts(text) ? Reads(text, std::min(Length(text, limit) + 1, limit)) : *this;
  }
  template <typename Char>
  LibraryCall WritesString(const Char* text, size_t limit = SIZE_MAX) const {
    return Counts(text) ? Writes(text, std::min(Length(text, limit) + 1, limit)) : *this;
  }

  // A list of strings that ends with a null pointer.
  LibraryCall ReadsStrings(const char* const* list) const {
    if (!Counts(list)) return *this;
    size_t count = 0;
    for (; list[count] != nullptr; ++count) ReadsString(list[count]);
    return Reads(list, count + 1);
  }

  LibraryCall Uses(int descriptor) const { return UsingDescriptor(caller_, descriptor), *this; }

  // The report names the call's site, and says what was left out.
  void Unchecked(std::string_view what) const {
    if (caller_ != Caller{}) ReportNote(caller_, what);
  }

 private:
  bool Counts(const void* begin) const { return caller_ != Caller{} && begin != nullptr; }

  template <typename Element>
  LibraryCall Touches(const Element* begin, size_t count, abi::Access access) const {
    constexpr size_t kSize = sizeof(std::conditional_t<std::is_void_v<Element>, char, Element>);
    if (Counts(begin)) Access(caller_, Address(begin), count * kSize, access);
    return *this;
  }

  Caller caller_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_WRAPPERS_WRAPPER_H_
