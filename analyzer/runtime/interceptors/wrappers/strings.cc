// Functions on text that ends with a zero, narrow or wide.

#include <fnmatch.h>
#include <regex.h>
#include <strings.h>

#include <cctype>
#include <cstdint>
#include <cstring>
#include <cwchar>
#include <cwctype>

#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

// C++ overloads these.
const char* strchr(const char* text, int wanted) __asm__("strchr");
const char* strchrnul(const char* text, int wanted) __asm__("strchrnul");
const char* strrchr(const char* text, int wanted) __asm__("strrchr");
const char* strpbrk(const char* text, const char* wanted) __asm__("strpbrk");
const char* strstr(const char* text, const char* wanted) __asm__("strstr");
const char* strcasestr(const char* text, const char* wanted) __asm__("strcasestr");

namespace {

enum class Case : uint8_t { kMatters, kIgnored };

wint_t Lower(char letter) { return std::tolower(static_cast<unsigned char>(letter)); }
wint_t Lower(wchar_t letter) { return std::towlower(letter); }

// Up to the first difference.
template <typename Char>
void Compare(LibraryCall call, const Char* left, const Char* right, Case letter_case,
             size_t limit = SIZE_MAX) {
  const auto equal = [&](Char a, Char b) {
    return a == b || (letter_case == Case::kIgnored && Lower(a) == Lower(b));
  };
  size_t same = 0;
  while (same < limit && left[same] != 0 && equal(left[same], right[same])) ++same;
  const size_t count = std::min(same + 1, limit);
  call.Reads(left, count).Reads(right, count);
}

// Up to the end of the match, or to the text's if there is none.
template <typename Char>
void Search(LibraryCall call, const Char* text, const std::type_identity_t<Char>* match,
            size_t match_length = 1) {
  match != nullptr ? call.Reads(text, match - text + match_length) : call.ReadsString(text);
}

template <typename Char>
void Append(LibraryCall call, Char* to, const Char* from, size_t limit = SIZE_MAX) {
  const size_t length = Length(to);
  call.Reads(to, length).ReadsString(from, limit).Writes(to + length, Length(from, limit) + 1);
}

}  // namespace

// Wraps a function for both kinds of text.
#define RACEGATE_TEXT(wrap, suffix, names, effect) \
  wrap(str##suffix, names, effect) wrap(wcs##suffix, names, effect)

RACEGATE_TEXT(RACEGATE_AFTER, len, (text), call.Reads(text, result + 1))
RACEGATE_TEXT(RACEGATE_BEFORE, nlen, (text, limit), call.ReadsString(text, limit))

RACEGATE_TEXT(RACEGATE_BEFORE_CHK, cpy, (to, from), call.Copies(to, from, Length(from) + 1))
RACEGATE_BEFORE_CHK(stpcpy, (to, from), call.Copies(to, from, Length(from) + 1))
RACEGATE_TEXT(RACEGATE_BEFORE_CHK, ncpy, (to, from, count),
              call.ReadsString(from, count).Writes(to, count))
RACEGATE_BEFORE_CHK(stpncpy, (to, from, count), call.ReadsString(from, count).Writes(to, count))
RACEGATE_TEXT(RACEGATE_BEFORE_CHK, cat, (to, from), Append(call, to, from))
RACEGATE_TEXT(RACEGATE_BEFORE_CHK, ncat, (to, from, limit), Append(call, to, from, limit))
RACEGATE_TEXT(RACEGATE_AFTER, dup, (text), call.ReadsString(text).WritesString(result))
RACEGATE_AFTER(strndup, (text, limit), call.ReadsString(text, limit).WritesString(result))

RACEGATE_TEXT(RACEGATE_BEFORE, cmp, (left, right), Compare(call, left, right, Case::kMatters))
RACEGATE_TEXT(RACEGATE_BEFORE, casecmp, (left, right), Compare(call, left, right, Case::kIgnored))
RACEGATE_TEXT(RACEGATE_BEFORE, ncmp, (left, right, limit),
              Compare(call, left, right, Case::kMatters, limit))
RACEGATE_TEXT(RACEGATE_BEFORE, ncasecmp, (left, right, limit),
              Compare(call, left, right, Case::kIgnored, limit))

// How far these read depends on the locale or the pattern, so all the text counts.
RACEGATE_TEXT(RACEGATE_BEFORE, coll, (left, right), call.ReadsString(left).ReadsString(right))
RACEGATE_TEXT(RACEGATE_AFTER, xfrm, (to, from, room),
              call.ReadsString(from).Fills(to, room, result + 1))
RACEGATE_BEFORE(strverscmp, (left, right), call.ReadsString(left).ReadsString(right))
RACEGATE_BEFORE(fnmatch, (pattern, text, flags), call.ReadsString(pattern).ReadsString(text))
RACEGATE_BEFORE(regcomp, (compiled, pattern, flags), call.ReadsString(pattern).Writes(compiled))
RACEGATE_AFTER(regerror, (error, compiled, text, size), call.Fills(text, size, result))
RACEGATE_BEFORE(regfree, (compiled), call.Writes(compiled))
RACEGATE_AROUND(regexec, (compiled, text, count, matches, flags),
                (flags & REG_STARTEND) != 0
                    ? call.Reads(text + matches->rm_so, matches->rm_eo - matches->rm_so)
                    : call.ReadsString(text),
                call.Reads(compiled).If(result == 0 && !compiled->no_sub).Writes(matches, count))

RACEGATE_TEXT(RACEGATE_AFTER, chr, (text, wanted), Search(call, text, result))
RACEGATE_AFTER(strchrnul, (text, wanted), Search(call, text, result))
RACEGATE_TEXT(RACEGATE_BEFORE, rchr, (text, wanted), call.ReadsString(text))
RACEGATE_TEXT(RACEGATE_AFTER, pbrk, (text, wanted), Search(call.ReadsString(wanted), text, result))
RACEGATE_TEXT(RACEGATE_AFTER, str, (text, wanted),
              Search(call.ReadsString(wanted), text, result, Length(wanted)))
RACEGATE_AFTER(strcasestr, (text, wanted),
               Search(call.ReadsString(wanted), text, result, Length(wanted)))
RACEGATE_TEXT(RACEGATE_AFTER, spn, (text, letters),
              call.ReadsString(letters).Reads(text, result + 1))
RACEGATE_TEXT(RACEGATE_AFTER, cspn, (text, letters),
              call.ReadsString(letters).Reads(text, result + 1))

}  // namespace racegate::runtime
