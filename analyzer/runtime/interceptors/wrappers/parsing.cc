// Calls that take text apart: sscanf and the tokenizers.

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

namespace {

size_t ScannedNumberBytes(std::string_view length, bool is_real) {
  if (is_real)
    return length.empty() ? sizeof(float) : length == "l" ? sizeof(double) : sizeof(long double);
  return length.empty()   ? sizeof(int)
         : length == "hh" ? 1
         : length == "h"  ? sizeof(short)
                          : sizeof(long);
}

// Writes what the first `assigned` conversions stored. It stops at what it does not know, such as
// a numbered argument or wide text.
void WriteScanned(LibraryCall call, const char* format, int assigned, va_list arguments) {
  for (const char* at = format; assigned > 0 && (at = std::strchr(at, '%')) != nullptr; ++at) {
    const bool skipped = *++at == '*';
    if (skipped) ++at;
    size_t width = 0;
    for (; *at >= '0' && *at <= '9'; ++at) width = width * 10 + (*at - '0');
    const std::string_view length(at, std::strspn(at, "hlLqjztm"));
    at += length.size();
    const char kind = *at;
    const bool is_text = kind == 's' || kind == 'c' || kind == '[';
    if (kind == '[') {
      at += at[1] == '^' ? 2 : 1;
      at = *at != '\0' ? std::strchr(at + 1, ']') : nullptr;
    }
    if (at == nullptr || kind == '\0' || kind == '$' || (is_text && length == "l")) return;
    if (skipped || kind == '%') continue;
    char* target = va_arg(arguments, char*);
    if (length == "m" || kind == 'p') {
      call.Writes(target, sizeof(void*));
    } else if (is_text) {
      call.Writes(target, kind == 'c' ? std::max<size_t>(width, 1) : std::strlen(target) + 1);
    } else {
      call.Writes(target, ScannedNumberBytes(length, std::strchr("aAeEfFgG", kind) != nullptr));
    }
    if (kind != 'n') --assigned;
  }
}

int Scan(LibraryCall call, const char* text, const char* format, va_list arguments) {
  va_list targets;
  va_copy(targets, arguments);
  call.ReadsString(text).ReadsString(format);
  const int assigned = vsscanf(text, format, arguments);
  WriteScanned(call, format, assigned, targets);
  va_end(targets);
  return assigned;
}

// A tokenizer reads up to the end of its token, and ends the token there if a separator follows.
void CutToken(LibraryCall call, const char* from, const char* separators, bool skips_leading) {
  const char* token = skips_leading ? from + std::strspn(from, separators) : from;
  const char* end = token + std::strcspn(token, separators);
  call.ReadsString(separators).Reads(from, end + 1 - from).Writes(end, *end != '\0' ? 1 : 0);
}

char* NextToken(LibraryCall call, char* text, const char* separators, char** rest) {
  if (const char* from = text != nullptr ? text : *rest) CutToken(call, from, separators, true);
  call.Writes(static_cast<void*>(rest), sizeof *rest);
  return strtok_r(text, separators, rest);
}

}  // namespace

RACEGATE_WRAPPER(int, __isoc99_vsscanf, const char* text, const char* format, va_list arguments) {
  return Scan(RACEGATE_CALL(), text, format, arguments);
}

RACEGATE_WRAPPER(int, __isoc99_sscanf, const char* text, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int assigned = Scan(RACEGATE_CALL(), text, format, arguments);
  va_end(arguments);
  return assigned;
}

RACEGATE_WRAPPER(char*, strtok_r, char* text, const char* separators, char** rest) {
  return NextToken(RACEGATE_CALL(), text, separators, rest);
}

// Its position is libc's own, so only a call that names its text can be followed.
RACEGATE_WRAPPER(char*, strtok, char* text, const char* separators) {
  const LibraryCall call = RACEGATE_CALL();
  if (text != nullptr) CutToken(call, text, separators, /*skips_leading=*/true);
  char* token = strtok(text, separators);
  if (text == nullptr && token != nullptr) call.ReadsString(token);
  return token;
}

RACEGATE_WRAPPER(char*, strsep, char** rest, const char* separators) {
  const LibraryCall call = RACEGATE_CALL();
  if (*rest != nullptr) CutToken(call, *rest, separators, /*skips_leading=*/false);
  call.Writes(static_cast<void*>(rest), sizeof *rest);
  return strsep(rest, separators);
}

}  // namespace racegate::runtime
