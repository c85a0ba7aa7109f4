// The conversions of a printf format, and the arguments that they name.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_WRAPPERS_PRINTF_ARGUMENTS_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_WRAPPERS_PRINTF_ARGUMENTS_H_

#include <cstdarg>
#include <cstddef>
#include <cstdint>

#include "analyzer/runtime/interceptors/wrappers/format_cursor.h"

namespace racegate::runtime {

// Arguments are counted from 1, and 0 stands for none.
struct Conversion {
  enum class Kind : uint8_t { kWord, kDouble, kLongDouble, kText, kWideText, kCount, kUnknown };

  Kind kind;
  size_t argument;
  size_t precision_argument;
  size_t precision;
  size_t count_bytes;
};

template <typename Char>
class ConversionReader {
 public:
  explicit ConversionReader(const Char* format) : at_(format) {}

  // Returns false at the end of the format.
  bool Next(Conversion& conversion) {
    while (at_.PassNext('%')) {
      const size_t position = at_.TakePosition();
      while (at_.Take("-+ #0'I")) {
      }
      if (TakeStar() == 0) at_.TakeNumber();
      const bool has_precision = at_.Take(".");
      conversion.precision_argument = has_precision ? TakeStar() : 0;
      conversion.precision = has_precision ? at_.TakeNumber() : SIZE_MAX;
      const Modifier modifier = at_.TakeModifier();
      if (at_.Take("%m")) continue;
      conversion.kind = TakeKind(modifier);
      conversion.argument = Numbered(position);
      conversion.count_bytes = modifier.integer_bytes;
      return true;
    }
    return false;
  }

 private:
  size_t Numbered(size_t position) { return position != 0 ? position : ++last_argument_; }
  size_t TakeStar() { return at_.Take("*") ? Numbered(at_.TakePosition()) : 0; }

  Conversion::Kind TakeKind(const Modifier& modifier) {
    using enum Conversion::Kind;
    if (!modifier.is_long && at_.Take("s")) return kText;
    if (at_.Take("sS")) return kWideText;
    if (at_.Take("n")) return kCount;
    if (at_.Take("fFeEgGaA")) return modifier.real_bytes > sizeof(double) ? kLongDouble : kDouble;
    return at_.Take("diouxXbBcCp") ? kWord : kUnknown;
  }

  FormatCursor<Char> at_;
  size_t last_argument_ = 0;
};

// Finds any argument, by the types that the format gives to those before it.
template <typename Char>
class FormatArguments {
 public:
  FormatArguments(const Char* format, va_list arguments) : format_(format), reader_(format) {
    va_copy(first_, arguments);
    va_copy(rest_, arguments);
  }
  ~FormatArguments() { va_end(rest_), va_end(first_); }
  FormatArguments(const FormatArguments&) = delete;
  FormatArguments& operator=(const FormatArguments&) = delete;

  // Every integer takes a whole word.
  void* WordAt(size_t position) {
    if (position < next_) va_end(rest_), va_copy(rest_, first_), next_ = 1;
    for (; next_ < position; ++next_) {
      const Conversion::Kind kind = KindAt(next_);
      if (kind == Conversion::Kind::kDouble) {
        va_arg(rest_, double);
      } else if (kind == Conversion::Kind::kLongDouble) {
        va_arg(rest_, long double);
      } else {
        va_arg(rest_, void*);
      }
    }
    return ++next_, va_arg(rest_, void*);
  }

 private:
  // The search goes on from the last one's end, since most formats take their arguments in order.
  Conversion::Kind KindAt(size_t position) {
    for (int round = 0; round < 2; ++round, reader_ = ConversionReader(format_)) {
      for (Conversion conversion; reader_.Next(conversion);) {
        if (conversion.argument == position) return conversion.kind;
      }
    }
    return Conversion::Kind::kWord;
  }

  const Char* format_;
  ConversionReader<Char> reader_;
  va_list first_;
  va_list rest_;
  size_t next_ = 1;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_WRAPPERS_PRINTF_ARGUMENTS_H_
