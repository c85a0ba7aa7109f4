// The strings that instrumented code passes to a prebuilt C++ library.

#include <algorithm>
#include <cstring>
#include <cwchar>

#include "analyzer/abi/cxx_library.h"
#include "annotations/standard_library/announcements.h"
#include "annotations/standard_library/objects.h"

namespace racegate::annotations {

namespace {

struct StringParts {
  uint64_t object_bytes;
  uintptr_t data;
  uint64_t length;
};

StringParts PartsOf(uintptr_t string, abi::CxxLibrary library, uint32_t char_size) {
  switch (library) {
    case abi::CxxLibrary::kLibstdcxx:
      return {16, Peek(string), Peek(string + 8)};
    case abi::CxxLibrary::kLibstdcxxOldAbi:
      return {8, Peek(string), Peek(Peek(string) - 24)};
    case abi::CxxLibrary::kLibcxx:
      const auto first = Peek<uint8_t>(string);
      const bool is_long = (first & 1) != 0;
      return is_long ? StringParts{24, Peek(string + 16), Peek(string + 8)}
                     : StringParts{1, string + char_size, first / 2U};
  }
  __builtin_unreachable();
}

}  // namespace

void AnnounceString(runtime::Caller caller, uintptr_t string, abi::CxxLibrary library,
                    uint32_t char_size, abi::Access access) {
  const StringParts parts = PartsOf(string, library, char_size);
  runtime::Access(caller, string, parts.object_bytes, access);
  // Copies share the characters of a copy-on-write string, so a change may have written none.
  if (library == abi::CxxLibrary::kLibstdcxxOldAbi) access = abi::Access::kRead;
  runtime::Access(caller, parts.data, (parts.length + 1) * char_size, access);
}

void AnnounceText(runtime::Caller caller, uintptr_t text, uint64_t limit, uint32_t char_size,
                  abi::Access access) {
  if (text == 0) return;
  const size_t length = char_size == 1 ? strnlen(reinterpret_cast<const char*>(text), limit)
                                       : wcsnlen(reinterpret_cast<const wchar_t*>(text), limit);
  runtime::Access(caller, text, std::min(length + 1, limit) * char_size, access);
}

RACEGATE_EXPORT void __racegate_cxx_string(uintptr_t string, abi::CxxLibrary library,
                                           uint32_t char_size, abi::Access access) {
  AnnounceString(RACEGATE_CALLER(), string, library, char_size, access);
}

RACEGATE_EXPORT void __racegate_cxx_text(uintptr_t text, uint64_t limit, uint32_t char_size,
                                         abi::Access access) {
  AnnounceText(RACEGATE_CALLER(), text, limit, char_size, access);
}

}  // namespace racegate::annotations
