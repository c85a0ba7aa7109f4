// Functions on text that ends with a zero.

#include <strings.h>

#include <cctype>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <cwchar>

#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

namespace {

// Up to the first difference.
void CompareStrings(LibraryCall call, const char* left, const char* right, size_t limit,
                    bool ignore_case) {
  const auto fold = [&](unsigned char letter) {
    return ignore_case ? std::tolower(letter) : letter;
  };
  size_t same = 0;
  while (same < limit && left[same] != '\0' && fold(left[same]) == fold(right[same])) ++same;
  const size_t size = std::min(same + 1, limit);
  call.Reads(left, size).Reads(right, size);
}

// Up to the match, which has `match_size` bytes, or to the end if there is none.
void SearchString(LibraryCall call, const char* text, const char* match, size_t match_size) {
  match != nullptr ? call.Reads(text, match - text + match_size) : call.ReadsString(text);
}

void AppendString(LibraryCall call, char* to, const char* from, size_t limit) {
  const size_t length = std::strlen(to);
  call.Reads(to, length).Reads(from, StringBytes(from, limit));
  call.Writes(to + length, strnlen(from, limit) + 1);
}

}  // namespace

RACEGATE_WRAPPER(size_t, strlen, const char* text) {
  const size_t result = strlen(text);
  RACEGATE_CALL().Reads(text, result + 1);
  return result;
}

RACEGATE_WRAPPER(size_t, strnlen, const char* text, size_t limit) {
  const size_t result = strnlen(text, limit);
  RACEGATE_CALL().Reads(text, std::min(result + 1, limit));
  return result;
}

RACEGATE_WRAPPER(size_t, wcslen, const wchar_t* text) {
  const size_t result = wcslen(text);
  RACEGATE_CALL().Reads(text, (result + 1) * sizeof *text);
  return result;
}

RACEGATE_WRAPPER(char*, strcpy, char* to, const char* from) {
  RACEGATE_CALL().Copies(to, from, std::strlen(from) + 1);
  return strcpy(to, from);
}

RACEGATE_FORTIFIED_WRAPPER(char*, __strcpy_chk, char* to, const char* from, size_t room) {
  RACEGATE_CALL().Copies(to, from, std::strlen(from) + 1);
  return __strcpy_chk(to, from, room);
}

RACEGATE_WRAPPER(char*, stpcpy, char* to, const char* from) {
  RACEGATE_CALL().Copies(to, from, std::strlen(from) + 1);
  return stpcpy(to, from);
}

RACEGATE_FORTIFIED_WRAPPER(char*, __stpcpy_chk, char* to, const char* from, size_t room) {
  RACEGATE_CALL().Copies(to, from, std::strlen(from) + 1);
  return __stpcpy_chk(to, from, room);
}

RACEGATE_WRAPPER(char*, strncpy, char* to, const char* from, size_t size) {
  RACEGATE_CALL().Reads(from, StringBytes(from, size)).Writes(to, size);
  return strncpy(to, from, size);
}

RACEGATE_FORTIFIED_WRAPPER(char*, __strncpy_chk, char* to, const char* from, size_t size,
                           size_t room) {
  RACEGATE_CALL().Reads(from, StringBytes(from, size)).Writes(to, size);
  return __strncpy_chk(to, from, size, room);
}

RACEGATE_WRAPPER(char*, stpncpy, char* to, const char* from, size_t size) {
  RACEGATE_CALL().Reads(from, StringBytes(from, size)).Writes(to, size);
  return stpncpy(to, from, size);
}

RACEGATE_FORTIFIED_WRAPPER(char*, __stpncpy_chk, char* to, const char* from, size_t size,
                           size_t room) {
  RACEGATE_CALL().Reads(from, StringBytes(from, size)).Writes(to, size);
  return __stpncpy_chk(to, from, size, room);
}

RACEGATE_WRAPPER(char*, strcat, char* to, const char* from) {
  AppendString(RACEGATE_CALL(), to, from, SIZE_MAX);
  return strcat(to, from);
}

RACEGATE_FORTIFIED_WRAPPER(char*, __strcat_chk, char* to, const char* from, size_t room) {
  AppendString(RACEGATE_CALL(), to, from, SIZE_MAX);
  return __strcat_chk(to, from, room);
}

RACEGATE_WRAPPER(char*, strncat, char* to, const char* from, size_t limit) {
  AppendString(RACEGATE_CALL(), to, from, limit);
  return strncat(to, from, limit);
}

RACEGATE_FORTIFIED_WRAPPER(char*, __strncat_chk, char* to, const char* from, size_t limit,
                           size_t room) {
  AppendString(RACEGATE_CALL(), to, from, limit);
  return __strncat_chk(to, from, limit, room);
}

RACEGATE_WRAPPER(char*, strdup, const char* text) {
  char* result = strdup(text);
  if (result != nullptr) RACEGATE_CALL().Copies(result, text, std::strlen(text) + 1);
  return result;
}

RACEGATE_WRAPPER(char*, strndup, const char* text, size_t limit) {
  char* result = strndup(text, limit);
  if (result != nullptr) {
    RACEGATE_CALL().Reads(text, StringBytes(text, limit)).Writes(result, std::strlen(result) + 1);
  }
  return result;
}

RACEGATE_WRAPPER(int, strcmp, const char* left, const char* right) {
  CompareStrings(RACEGATE_CALL(), left, right, SIZE_MAX, /*ignore_case=*/false);
  return strcmp(left, right);
}

RACEGATE_WRAPPER(int, strncmp, const char* left, const char* right, size_t limit) {
  CompareStrings(RACEGATE_CALL(), left, right, limit, /*ignore_case=*/false);
  return strncmp(left, right, limit);
}

RACEGATE_WRAPPER(int, strcasecmp, const char* left, const char* right) {
  CompareStrings(RACEGATE_CALL(), left, right, SIZE_MAX, /*ignore_case=*/true);
  return strcasecmp(left, right);
}

RACEGATE_WRAPPER(int, strncasecmp, const char* left, const char* right, size_t limit) {
  CompareStrings(RACEGATE_CALL(), left, right, limit, /*ignore_case=*/true);
  return strncasecmp(left, right, limit);
}

RACEGATE_WRAPPER(const char*, strchr, const char* text, int wanted) {
  const char* result = strchr(text, wanted);
  SearchString(RACEGATE_CALL(), text, result, 1);
  return result;
}

RACEGATE_WRAPPER(const char*, strchrnul, const char* text, int wanted) {
  const char* result = strchrnul(text, wanted);
  SearchString(RACEGATE_CALL(), text, result, 1);
  return result;
}

RACEGATE_WRAPPER(const char*, strrchr, const char* text, int wanted) {
  RACEGATE_CALL().ReadsString(text);
  return strrchr(text, wanted);
}

RACEGATE_WRAPPER(const char*, strstr, const char* text, const char* wanted) {
  const char* result = strstr(text, wanted);
  SearchString(RACEGATE_CALL().ReadsString(wanted), text, result, std::strlen(wanted));
  return result;
}

RACEGATE_WRAPPER(const char*, strcasestr, const char* text, const char* wanted) {
  const char* result = strcasestr(text, wanted);
  SearchString(RACEGATE_CALL().ReadsString(wanted), text, result, std::strlen(wanted));
  return result;
}

RACEGATE_WRAPPER(const char*, strpbrk, const char* text, const char* wanted) {
  const char* result = strpbrk(text, wanted);
  SearchString(RACEGATE_CALL().ReadsString(wanted), text, result, 1);
  return result;
}

RACEGATE_WRAPPER(size_t, strspn, const char* text, const char* letters) {
  const size_t result = strspn(text, letters);
  RACEGATE_CALL().ReadsString(letters).Reads(text, result + 1);
  return result;
}

RACEGATE_WRAPPER(size_t, strcspn, const char* text, const char* letters) {
  const size_t result = strcspn(text, letters);
  RACEGATE_CALL().ReadsString(letters).Reads(text, result + 1);
  return result;
}

// The byte that ends the number is read too.
#define RACEGATE_WRAP_NUMBER_PARSER(result, name, ...)                                         \
  RACEGATE_WRAPPER(result, name, const char* text, char** end __VA_OPT__(, int) __VA_ARGS__) { \
    char* stop = const_cast<char*>(text);                                                      \
    const result number = name(text, &stop __VA_OPT__(, ) __VA_ARGS__);                        \
    RACEGATE_CALL().Reads(text, stop - text + 1);                                              \
    if (end != nullptr) {                                                                      \
      RACEGATE_CALL().Writes(static_cast<void*>(end), sizeof *end);                            \
      *end = stop;                                                                             \
    }                                                                                          \
    return number;                                                                             \
  }

RACEGATE_WRAP_NUMBER_PARSER(long, strtol, base)
RACEGATE_WRAP_NUMBER_PARSER(long long, strtoll, base)
RACEGATE_WRAP_NUMBER_PARSER(unsigned long, strtoul, base)
RACEGATE_WRAP_NUMBER_PARSER(unsigned long long, strtoull, base)
RACEGATE_WRAP_NUMBER_PARSER(float, strtof)
RACEGATE_WRAP_NUMBER_PARSER(double, strtod)

}  // namespace racegate::runtime
