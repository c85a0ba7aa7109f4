// printf and its family.

#include <syslog.h>

#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cwchar>

#include "analyzer/runtime/interceptors/channels.h"
#include "analyzer/runtime/interceptors/wrappers/format_cursor.h"
#include "analyzer/runtime/interceptors/wrappers/printf_arguments.h"
#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

namespace {

constexpr std::string_view kUnknownConversion =
    "a format has an unknown conversion, so races on the buffers that it names are not checked";

// Reads the format and the strings that its arguments name, and writes the counts.
template <typename Char>
void ReadFormat(LibraryCall call, const Char* format, va_list list) {
  using enum Conversion::Kind;
  if (format == nullptr) return;
  call.ReadsString(format);
  Conversion conversion;
  for (ConversionReader reader(format); reader.Next(conversion);) {
    if (conversion.kind == kUnknown) return call.Unchecked(kUnknownConversion);
  }
  FormatArguments arguments(format, list);
  for (ConversionReader reader(format); reader.Next(conversion);) {
    if (conversion.kind == kCount) {
      call.Writes(arguments.WordAt(conversion.argument), conversion.count_bytes);
    }
    if (conversion.kind != kText && conversion.kind != kWideText) continue;
    size_t limit = conversion.precision;
    if (conversion.precision_argument != 0) {
      const int given = static_cast<int>(Address(arguments.WordAt(conversion.precision_argument)));
      limit = given < 0 ? SIZE_MAX : given;
    }
    const void* text = arguments.WordAt(conversion.argument);
    conversion.kind == kText ? call.ReadsString(static_cast<const char*>(text), limit)
                             : call.ReadsString(static_cast<const wchar_t*>(text), limit);
  }
}

template <typename Char>
int Formatted(LibraryCall call, Char* to, size_t size, int length) {
  call.If(length >= 0).Fills(to, size, length + 1L);
  return length;
}

int Allocated(LibraryCall call, char** to, int length) {
  if (length >= 0) call.Writes(to).Writes(*to, length + 1L);
  return length;
}

FILE* Printing(LibraryCall call, FILE* stream) {
  return call.Uses(stream->_fileno), SendingThroughStream(stream), stream;
}
int Printing(LibraryCall call, int file) { return call.Uses(file), Sending(file), file; }

}  // namespace

extern "C" {
int __vsprintf_chk(char* to, int level, size_t room, const char* format, va_list arguments);
int __vsnprintf_chk(char* to, size_t size, int level, size_t room, const char* format,
                    va_list arguments);
int __vswprintf_chk(wchar_t* to, size_t size, int level, size_t room, const wchar_t* format,
                    va_list arguments);
int __vasprintf_chk(char** to, int level, const char* format, va_list arguments);
int __vprintf_chk(int level, const char* format, va_list arguments);
int __vwprintf_chk(int level, const wchar_t* format, va_list arguments);
int __vfprintf_chk(FILE* stream, int level, const char* format, va_list arguments);
int __vfwprintf_chk(FILE* stream, int level, const wchar_t* format, va_list arguments);
int __vdprintf_chk(int file, int level, const char* format, va_list arguments);
void __vsyslog_chk(int priority, int level, const char* format, va_list arguments);
}

// `print` calls the twin that takes a va_list.
#define RACEGATE_WRAP_PRINTF(name, twin, print, ...) \
  RACEGATE_WRAP_VARIADIC(name, twin, (ReadFormat(call, format, arguments), print), __VA_ARGS__)

RACEGATE_WRAP_PRINTF(sprintf, vsprintf,
                     Formatted(call, to, SIZE_MAX, vsprintf(to, format, arguments)), char* to,
                     const char* format)
RACEGATE_WRAP_PRINTF(__sprintf_chk, __vsprintf_chk,
                     Formatted(call, to, SIZE_MAX,
                               __vsprintf_chk(to, level, room, format, arguments)),
                     char* to, int level, size_t room, const char* format)

#define RACEGATE_WRAP_BOUNDED_PRINTF(name, Char)                                                  \
  RACEGATE_WRAP_PRINTF(name, v##name,                                                             \
                       Formatted(call, to, size, v##name(to, size, format, arguments)), Char* to, \
                       size_t size, const Char* format)                                           \
  RACEGATE_WRAP_PRINTF(                                                                           \
      __##name##_chk, __v##name##_chk,                                                            \
      Formatted(call, to, size, __v##name##_chk(to, size, level, room, format, arguments)),       \
      Char* to, size_t size, int level, size_t room, const Char* format)

RACEGATE_WRAP_BOUNDED_PRINTF(snprintf, char)
RACEGATE_WRAP_BOUNDED_PRINTF(swprintf, wchar_t)

#define RACEGATE_WRAP_PRINTF_TO(name, Sink, Char)                                                  \
  RACEGATE_WRAP_PRINTF(name, v##name, v##name(Printing(call, sink), format, arguments), Sink sink, \
                       const Char* format)                                                         \
  RACEGATE_WRAP_PRINTF(__##name##_chk, __v##name##_chk,                                            \
                       __v##name##_chk(Printing(call, sink), level, format, arguments), Sink sink, \
                       int level, const Char* format)

RACEGATE_WRAP_PRINTF_TO(fprintf, FILE*, char)
RACEGATE_WRAP_PRINTF_TO(fwprintf, FILE*, wchar_t)
RACEGATE_WRAP_PRINTF_TO(dprintf, int, char)

RACEGATE_WRAP_PRINTF(printf, vprintf, vprintf(format, arguments), const char* format)
RACEGATE_WRAP_PRINTF(__printf_chk, __vprintf_chk, __vprintf_chk(level, format, arguments),
                     int level, const char* format)
RACEGATE_WRAP_PRINTF(wprintf, vwprintf, vwprintf(format, arguments), const wchar_t* format)
RACEGATE_WRAP_PRINTF(__wprintf_chk, __vwprintf_chk, __vwprintf_chk(level, format, arguments),
                     int level, const wchar_t* format)
RACEGATE_WRAP_PRINTF(asprintf, vasprintf, Allocated(call, to, vasprintf(to, format, arguments)),
                     char** to, const char* format)
RACEGATE_WRAP_PRINTF(__asprintf_chk, __vasprintf_chk,
                     Allocated(call, to, __vasprintf_chk(to, level, format, arguments)), char** to,
                     int level, const char* format)
// Their callers expect no result, and so ignore this one.
RACEGATE_WRAP_PRINTF(syslog, vsyslog, (vsyslog(priority, format, arguments), 0), int priority,
                     const char* format)
RACEGATE_WRAP_PRINTF(__syslog_chk, __vsyslog_chk,
                     (__vsyslog_chk(priority, level, format, arguments), 0), int priority,
                     int level, const char* format)

}  // namespace racegate::runtime
