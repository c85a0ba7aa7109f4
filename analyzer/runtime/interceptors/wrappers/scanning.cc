// scanf and its family.

#include <cstdarg>
#include <cstdio>
#include <cwchar>
#include <string_view>

#include "analyzer/runtime/interceptors/channels.h"
#include "analyzer/runtime/interceptors/wrappers/format_cursor.h"
#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

namespace {

template <typename Char>
void WriteScannedText(LibraryCall call, const void* target, bool is_counted, size_t width) {
  const auto* text = static_cast<const Char*>(target);
  is_counted ? call.Writes(text, std::max<size_t>(width, 1)) : call.WritesString(text);
}

const void* TargetAt(size_t position, va_list arguments) {
  va_list rest;
  va_copy(rest, arguments);
  const void* target = nullptr;
  while (position-- > 0) target = va_arg(rest, void*);
  va_end(rest);
  return target;
}

// Writes what the first `assigned` conversions stored, and a count that directly follows them.
// Before C99, glibc spelled %ms as %as.
template <typename Char>
void WriteScanned(LibraryCall call, const Char* format, int assigned, va_list arguments,
                  bool a_allocates) {
  for (FormatCursor at(format); assigned > 0 || (assigned == 0 && at.IsAt("%n"));) {
    if (!at.PassNext('%')) return;
    const size_t position = at.TakePosition();
    const bool skipped = at.Take("*");
    const size_t width = at.TakeNumber();
    const bool allocates =
        at.Take("m") ||
        (a_allocates && (at.IsAt("as") || at.IsAt("aS") || at.IsAt("a[")) && at.Take("a"));
    const Modifier modifier = at.TakeModifier();
    if (at.Take("%")) continue;
    const bool is_wide = modifier.is_long || at.IsOneOf("CS");
    const bool is_text = at.IsOneOf("cCsS[");
    const bool is_counted = at.IsOneOf("cC");
    const size_t bytes = allocates || at.IsOneOf("p") ? sizeof(void*)
                         : at.IsOneOf("aAeEfFgG")     ? modifier.real_bytes
                                                      : modifier.integer_bytes;
    if (!skipped && !at.IsOneOf("n")) --assigned;
    if (at.Take("[")) {
      at.Take("^"), at.Take("]"), at.PassNext(']');
    } else {
      at.Pass();
    }
    while (at.Take(" \t\n")) {
    }
    if (skipped) continue;
    const void* target = position != 0 ? TargetAt(position, arguments) : va_arg(arguments, void*);
    if (!is_text || allocates) {
      call.Writes(target, bytes);
    } else {
      (is_wide ? WriteScannedText<wchar_t> : WriteScannedText<char>)(call, target, is_counted,
                                                                     width);
    }
  }
}

template <typename Source, typename Char>
int Scan(LibraryCall call, int (*scan)(Source*, const Char*, va_list), Source* source,
         const Char* format, va_list arguments, bool predates_c99) {
  va_list targets;
  va_copy(targets, arguments);
  call.ReadsString(format);
  const int assigned = scan(source, format, arguments);
  if constexpr (std::is_same_v<Source, FILE>) {
    call.Uses(source->_fileno);
    ReceivedFromStream(source);
  } else {
    call.ReadsString(source);
  }
  WriteScanned(call, format, assigned, targets, predates_c99);
  va_end(targets);
  return assigned;
}

}  // namespace

// The C++ names of these follow the headers' renaming, so each gets a name of its own.
#define RACEGATE_DECLARE_SCANF(prefix, name) \
  RACEGATE_MAY_BE_ABSENT decltype(name) Real_##prefix##name __asm__(#prefix #name);
#define RACEGATE_WRAP_SCANF(prefix, name, scan, source, ...)                           \
  RACEGATE_WRAP_VARIADIC(                                                              \
      prefix##name, prefix##v##name,                                                   \
      Scan(call, Real_##prefix##scan, source, format, arguments, sizeof #prefix == 1), \
      __VA_ARGS__)
#define RACEGATE_WRAP_SCANF_FAMILY(prefix)                                                         \
  RACEGATE_DECLARE_SCANF(prefix, vsscanf)                                                          \
  RACEGATE_DECLARE_SCANF(prefix, vfscanf)                                                          \
  RACEGATE_DECLARE_SCANF(prefix, vswscanf)                                                         \
  RACEGATE_DECLARE_SCANF(prefix, vfwscanf)                                                         \
  RACEGATE_WRAP_SCANF(prefix, sscanf, vsscanf, text, const char* text, const char* format)         \
  RACEGATE_WRAP_SCANF(prefix, fscanf, vfscanf, stream, FILE* stream, const char* format)           \
  RACEGATE_WRAP_SCANF(prefix, scanf, vfscanf, stdin, const char* format)                           \
  RACEGATE_WRAP_SCANF(prefix, swscanf, vswscanf, text, const wchar_t* text, const wchar_t* format) \
  RACEGATE_WRAP_SCANF(prefix, fwscanf, vfwscanf, stream, FILE* stream, const wchar_t* format)

// The headers choose a prefix, by the language's standard and their own version.
RACEGATE_WRAP_SCANF_FAMILY()
RACEGATE_WRAP_SCANF_FAMILY(__isoc99_)
RACEGATE_WRAP_SCANF_FAMILY(__isoc23_)

}  // namespace racegate::runtime
