// printf and its family.

#include <climits>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <string_view>

#include "analyzer/runtime/interceptors/channels.h"
#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

namespace {

// Reads the format, and the strings that its arguments name. It stops at what it does not know,
// such as a numbered argument.
void ReadFormat(LibraryCall call, const char* format, va_list arguments) {
  call.ReadsString(format);
  va_list rest;
  va_copy(rest, arguments);
  const auto take_number = [&](const char*& at) -> long {
    if (*at == '*') return ++at, va_arg(rest, int);
    long number = 0;
    for (; *at >= '0' && *at <= '9'; ++at)
      number = std::min<long>(number * 10 + *at - '0', INT_MAX);
    return number;
  };
  for (const char* at = format; (at = std::strchr(at, '%')) != nullptr; ++at) {
    at += 1 + std::strspn(at + 1, "-+ #0'I");
    take_number(at);
    const long precision = *at == '.' ? take_number(++at) : -1;
    const std::string_view length(at, std::strspn(at, "hlLqjzZt"));
    at += length.size();
    const auto is_one_of = [&](std::string_view letters) {
      return letters.find(*at) != std::string_view::npos;
    };
    if (*at == 's' && length.empty()) {
      if (const char* text = va_arg(rest, char*)) {
        call.Reads(text, StringBytes(text, precision < 0 ? SIZE_MAX : precision));
      }
    } else if (is_one_of("diouxXbBcCsSpn")) {
      va_arg(rest, void*);  // Every integer takes a whole word.
    } else if (is_one_of("fFeEgGaA") && (length.empty() || length == "l")) {
      va_arg(rest, double);
    } else if (is_one_of("fFeEgGaA")) {
      va_arg(rest, long double);
    } else if (!is_one_of("%m")) {
      break;
    }
  }
  va_end(rest);
}

int Formatted(LibraryCall call, char* to, size_t size, int length) {
  if (length >= 0) call.Writes(to, std::min(static_cast<size_t>(length) + 1, size));
  return length;
}

FILE* Printing(FILE* stream) {
  SendingThroughStream(stream);
  return stream;
}

}  // namespace

extern "C" {
int __vsprintf_chk(char* to, int level, size_t room, const char* format, va_list arguments);
int __vsnprintf_chk(char* to, size_t size, int level, size_t room, const char* format,
                    va_list arguments);
int __vprintf_chk(int level, const char* format, va_list arguments);
int __vfprintf_chk(FILE* stream, int level, const char* format, va_list arguments);
}

// Wraps a function and its twin that takes a va_list. `print` calls the twin, and may use `call`
// and `arguments`. The parameters end with `format`.
#define RACEGATE_WRAP_PRINTF(name, twin, print, ...)            \
  RACEGATE_WRAPPER(int, twin, __VA_ARGS__, va_list arguments) { \
    const LibraryCall call = RACEGATE_CALL();                   \
    ReadFormat(call, format, arguments);                        \
    return print;                                               \
  }                                                             \
  RACEGATE_WRAPPER(int, name, __VA_ARGS__, ...) {               \
    const LibraryCall call = RACEGATE_CALL();                   \
    va_list arguments;                                          \
    va_start(arguments, format);                                \
    ReadFormat(call, format, arguments);                        \
    const int length = print;                                   \
    va_end(arguments);                                          \
    return length;                                              \
  }

RACEGATE_WRAP_PRINTF(sprintf, vsprintf,
                     Formatted(call, to, SIZE_MAX, vsprintf(to, format, arguments)), char* to,
                     const char* format)
RACEGATE_WRAP_PRINTF(__sprintf_chk, __vsprintf_chk,
                     Formatted(call, to, SIZE_MAX,
                               __vsprintf_chk(to, level, room, format, arguments)),
                     char* to, int level, size_t room, const char* format)
RACEGATE_WRAP_PRINTF(snprintf, vsnprintf,
                     Formatted(call, to, size, vsnprintf(to, size, format, arguments)), char* to,
                     size_t size, const char* format)
RACEGATE_WRAP_PRINTF(__snprintf_chk, __vsnprintf_chk,
                     Formatted(call, to, size,
                               __vsnprintf_chk(to, size, level, room, format, arguments)),
                     char* to, size_t size, int level, size_t room, const char* format)
RACEGATE_WRAP_PRINTF(printf, vprintf, vprintf(format, arguments), const char* format)
RACEGATE_WRAP_PRINTF(__printf_chk, __vprintf_chk, __vprintf_chk(level, format, arguments),
                     int level, const char* format)
RACEGATE_WRAP_PRINTF(fprintf, vfprintf, vfprintf(Printing(stream), format, arguments), FILE* stream,
                     const char* format)
RACEGATE_WRAP_PRINTF(__fprintf_chk, __vfprintf_chk,
                     __vfprintf_chk(Printing(stream), level, format, arguments), FILE* stream,
                     int level, const char* format)

}  // namespace racegate::runtime
