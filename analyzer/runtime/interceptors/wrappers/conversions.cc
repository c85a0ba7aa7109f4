// Calls that turn text into numbers, tokens, addresses or other encodings.

#include <arpa/inet.h>
#include <iconv.h>

#include <cinttypes>
#include <cstdlib>
#include <cstring>
#include <cwchar>

#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

namespace {

// Stands for libc's variable.
constinit char* strtok_position = nullptr;

// The character that ends the number is read too.
template <typename Char, typename Parse, typename... Base>
auto ParseNumber(LibraryCall call, Parse parse, const Char* text, std::type_identity_t<Char>** end,
                 Base... base) {
  auto* stop = const_cast<Char*>(text);
  const auto number = parse(text, &stop, base...);
  call.Reads(text, stop - text + 1).Writes(end);
  if (end != nullptr) *end = stop;
  return number;
}

// A tokenizer reads up to the end of its token, and ends the token there if a separator follows.
template <typename Char>
void CutToken(LibraryCall call, const Char* from, const Char* separators, bool skips_leading) {
  if (from == nullptr) return;
  const std::basic_string_view<Char> set(separators);
  const Char* end = from;
  while (skips_leading && set.find(*end) != set.npos) ++end;
  while (*end != 0 && set.find(*end) == set.npos) ++end;
  call.ReadsString(separators).Reads(from, end + 1 - from).If(*end != 0).Writes(end);
}

template <typename Char>
void NextToken(LibraryCall call, Char* text, const Char* separators, Char** rest) {
  CutToken(call.Writes(rest), text != nullptr ? text : *rest, separators, /*skips_leading=*/true);
}

// Each character that fits takes at least one of the other kind.
template <typename To, typename From>
void Recode(LibraryCall call, const To* to, const From* from, size_t room, size_t result,
            size_t limit = SIZE_MAX) {
  call.If(result != SIZE_MAX)
      .ReadsString(from, to != nullptr ? std::min(room, limit) : limit)
      .Fills(to, room, result + (limit == SIZE_MAX || Length(from, limit) < limit ? 1 : 0));
}

// An invalid character takes at least one byte, and an incomplete one all that there are.
void Decode(LibraryCall call, const wchar_t* to, const char* from, size_t size, size_t result) {
  constexpr size_t kInvalid = SIZE_MAX;
  constexpr size_t kIncomplete = SIZE_MAX - 1;
  if (result == kInvalid || result == kIncomplete) {
    call.Reads(from, result == kInvalid ? std::min<size_t>(size, 1) : size);
  } else {
    call.If(from != nullptr).Reads(from, std::max<size_t>(result, 1)).Writes(to);
  }
}

size_t AddressBytes(int family) { return family == AF_INET ? sizeof(in_addr) : sizeof(in6_addr); }

}  // namespace

#define RACEGATE_WRAP_INTEGER(name)                             \
  RACEGATE_WRAPPER_OF(name, (text, end, base)) {                \
    return ParseNumber(RACEGATE_CALL(), name, text, end, base); \
  }
// From glibc 2.38 on, the headers call a twin that also takes binary numbers.
#define RACEGATE_WRAP_INTEGERS(name)                     \
  RACEGATE_MAY_BE_ABSENT decltype(name) __isoc23_##name; \
  RACEGATE_WRAP_INTEGER(name) RACEGATE_WRAP_INTEGER(__isoc23_##name)
#define RACEGATE_WRAP_REAL(name) \
  RACEGATE_WRAPPER_OF(name, (text, end)) { return ParseNumber(RACEGATE_CALL(), name, text, end); }
#define RACEGATE_WRAP_NUMBERS(prefix)  \
  RACEGATE_WRAP_INTEGERS(prefix##l)    \
  RACEGATE_WRAP_INTEGERS(prefix##ll)   \
  RACEGATE_WRAP_INTEGERS(prefix##ul)   \
  RACEGATE_WRAP_INTEGERS(prefix##ull)  \
  RACEGATE_WRAP_INTEGERS(prefix##imax) \
  RACEGATE_WRAP_INTEGERS(prefix##umax) \
  RACEGATE_WRAP_REAL(prefix##f)        \
  RACEGATE_WRAP_REAL(prefix##d)        \
  RACEGATE_WRAP_REAL(prefix##ld)

RACEGATE_WRAP_NUMBERS(strto)
RACEGATE_WRAP_NUMBERS(wcsto)

// NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion)
RACEGATE_BEFORE(atoi, (text), ParseNumber(call, strtol, text, nullptr, 10))
RACEGATE_BEFORE(atol, (text), ParseNumber(call, strtol, text, nullptr, 10))
RACEGATE_BEFORE(atoll, (text), ParseNumber(call, strtol, text, nullptr, 10))
RACEGATE_BEFORE(atof, (text), ParseNumber(call, strtod, text, nullptr))
// NOLINTEND(bugprone-unchecked-string-to-number-conversion)

RACEGATE_BEFORE(strtok_r, (text, separators, rest), NextToken(call, text, separators, rest))
RACEGATE_BEFORE(wcstok, (text, separators, rest), NextToken(call, text, separators, rest))
RACEGATE_BEFORE(strsep, (rest, separators),
                CutToken(call.Writes(rest), *rest, separators, /*skips_leading=*/false))
// Its position is libc's own, so only a call that names its text can be followed.
RACEGATE_AROUND(strtok, (text, separators),
                CutToken(call.Writes(&strtok_position), text, separators, /*skips_leading=*/true),
                call.If(text == nullptr).ReadsString(result))

RACEGATE_AFTER_CHK(mbstowcs, (to, from, size), Recode(call, to, from, size, result))
RACEGATE_AFTER_CHK(wcstombs, (to, from, size), Recode(call, to, from, size, result))
RACEGATE_BOTH(RACEGATE_AROUND, mbsrtowcs, (to, rest, size, state), const char* from = *rest,
              Recode(call.Writes(state), to, from, size, result))
RACEGATE_BOTH(RACEGATE_AROUND, wcsrtombs, (to, rest, size, state), const wchar_t* from = *rest,
              Recode(call.Writes(state), to, from, size, result))
RACEGATE_AFTER(mbrtowc, (to, from, size, state), Decode(call.Writes(state), to, from, size, result))
RACEGATE_AFTER_CHK(wcrtomb, (to, letter, state), call.Writes(state).Fills(to, SIZE_MAX, result))

RACEGATE_AFTER_CHK(wctomb, (to, letter), call.Fills(to, SIZE_MAX, result))
RACEGATE_AFTER(mbtowc, (to, from, size), Decode(call, to, from, size, result))
RACEGATE_BOTH(RACEGATE_AROUND, mbsnrtowcs, (to, rest, limit, size, state), const char* from = *rest,
              Recode(call.Writes(state), to, from, size, result, limit))
RACEGATE_BOTH(RACEGATE_AROUND, wcsnrtombs, (to, rest, limit, size, state),
              const wchar_t* from = *rest,
              Recode(call.Writes(state), to, from, size, result, limit))

RACEGATE_WRAPPER_OF(iconv, (converter, in, in_left, out, out_left)) {
  const char* from = in != nullptr ? *in : nullptr;
  const char* to = out != nullptr ? *out : nullptr;
  const size_t result = iconv(converter, in, in_left, out, out_left);
  const LibraryCall call = RACEGATE_CALL();
  if (from != nullptr) call.Reads(from, *in - from).Writes(in).Writes(in_left);
  if (to != nullptr) call.Writes(to, *out - to).Writes(out).Writes(out_left);
  return result;
}

RACEGATE_BEFORE(inet_addr, (text), call.ReadsString(text))
RACEGATE_AFTER(inet_aton, (text, address), call.ReadsString(text).If(result != 0).Writes(address))
// The fortified forms came with glibc 2.42.
RACEGATE_MAY_BE_ABSENT Signature<decltype(inet_pton)>::Fortified __inet_pton_chk;
RACEGATE_MAY_BE_ABSENT Signature<decltype(inet_ntop)>::Fortified __inet_ntop_chk;
RACEGATE_AFTER_CHK(inet_pton, (family, text, address),
                   call.ReadsString(text).If(result == 1).Writes(address, AddressBytes(family)))
RACEGATE_AFTER_CHK(
    inet_ntop, (family, address, text, size),
    call.If(result != nullptr).Reads(address, AddressBytes(family)).WritesString(text))

}  // namespace racegate::runtime
