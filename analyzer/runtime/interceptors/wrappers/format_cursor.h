// What printf's and scanf's families share: the parts of a format, and the shape of a wrapper.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_WRAPPERS_FORMAT_CURSOR_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_WRAPPERS_FORMAT_CURSOR_H_

#include <algorithm>
#include <climits>
#include <cstdarg>
#include <cstddef>
#include <string_view>

#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

// Wraps a function and its twin that takes a va_list. `work` gives the result, and may use `call`
// and `arguments`. The parameters end with `format`.
#define RACEGATE_WRAP_VARIADIC(name, twin, work, ...)           \
  RACEGATE_WRAPPER(int, twin, __VA_ARGS__, va_list arguments) { \
    const LibraryCall call = RACEGATE_CALL();                   \
    return work;                                                \
  }                                                             \
  RACEGATE_WRAPPER(int, name, __VA_ARGS__, ...) {               \
    const LibraryCall call = RACEGATE_CALL();                   \
    va_list arguments;                                          \
    va_start(arguments, format);                                \
    const int result = work;                                    \
    va_end(arguments);                                          \
    return result;                                              \
  }

namespace racegate::runtime {

// What a conversion's length modifier means.
struct Modifier {
  bool is_long;
  size_t integer_bytes;
  size_t real_bytes;
};

// Never moves past the format's end.
template <typename Char>
class FormatCursor {
 public:
  explicit FormatCursor(const Char* format) : at_(format) {}

  bool IsOneOf(std::string_view letters) const {
    return std::ranges::any_of(letters, [this](char letter) { return *at_ == Char(letter); });
  }
  bool IsAt(std::string_view text) const {
    return std::equal(text.begin(), text.end(), at_, [](char a, Char b) { return Char(a) == b; });
  }

  void Pass() { at_ += *at_ != 0 ? 1 : 0; }
  // Returns false if there is no such letter.
  bool PassNext(char letter) {
    while (*at_ != 0 && *at_ != Char(letter)) ++at_;
    return Take({&letter, 1});
  }
  bool Take(std::string_view letters) { return IsOneOf(letters) && ++at_; }

  size_t TakeNumber() {
    size_t number = 0;
    for (; *at_ >= '0' && *at_ <= '9'; ++at_) {
      number = std::min<size_t>(number * 10 + (*at_ - '0'), INT_MAX);
    }
    return number;
  }

  // An argument's number, such as `2$`; or 0.
  size_t TakePosition() {
    FormatCursor ahead = *this;
    const size_t position = ahead.TakeNumber();
    if (position == 0 || !ahead.Take("$")) return 0;
    *this = ahead;
    return position;
  }

  Modifier TakeModifier() {
    if (Take("h")) return {false, Take("h") ? sizeof(char) : sizeof(short), sizeof(float)};
    if (Take("l")) return {true, sizeof(long), Take("l") ? sizeof(long double) : sizeof(double)};
    if (Take("Lq")) return {true, sizeof(long), sizeof(long double)};
    if (Take("jzZt")) return {true, sizeof(long), sizeof(double)};
    if (Take("w")) {
      // C23 gives a number of bits. glibc's fast types are long, but for the smallest.
      const bool is_fast = Take("f");
      const size_t bytes = TakeNumber() / CHAR_BIT;
      return {false, is_fast && bytes > 1 ? sizeof(long) : bytes, sizeof(float)};
    }
    return {false, sizeof(int), sizeof(float)};
  }

 private:
  const Char* at_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_WRAPPERS_FORMAT_CURSOR_H_
