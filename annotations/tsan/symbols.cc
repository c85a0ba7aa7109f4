// The sanitizers' calls that name code and data. The runtime reads no debug information, so these
// know what the loader knows: modules, and the symbols that they export.

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <span>
#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/caller.h"

namespace racegate::annotations::tsan {
namespace {

using runtime::Address;

struct Place {
  uintptr_t address;
  std::string_view module = {};
  uintptr_t in_module = 0;
  const char* symbol = nullptr;
  uintptr_t in_symbol = 0;
};

Place Locate(const void* address) {
  Dl_info found{};
  void* module = nullptr;
  if (dladdr1(address, &found, &module, RTLD_DL_LINKMAP) == 0) return {Address(address)};
  return {Address(address), runtime::ModulePathOf(Address(address)),
          Address(address) - static_cast<link_map*>(module)->l_addr, found.dli_sname,
          found.dli_sname != nullptr ? Address(address) - Address(found.dli_saddr) : 0};
}

base::String Hex(uintptr_t number) {
  char text[24];
  std::snprintf(text, sizeof text, "0x%zx", number);
  return text;
}

// One of the directives of the sanitizers' stack_trace_format.
base::String Expand(char directive, const Place& place) {
  switch (directive) {
    case 'p':
      return Hex(place.address);
    case 'm':
      return base::String(place.module);
    case 'o':
      return Hex(place.in_module);
    case 'f':
    case 'g':
      return place.symbol != nullptr ? place.symbol : "??";
    case 'q':
      return Hex(place.in_symbol);
    case 'F':
      return place.symbol != nullptr ? "in " + Expand('f', place) + "+" + Expand('q', place) : "";
    case 'L':
    case 'M':
      return "(" + Expand('m', place) + "+" + Expand('o', place) + ")";
    case 's':
    case 'S':
      return "??";
    case 'n':
    case 'l':
    case 'c':
      return "0";
    default:
      return directive == '%' ? "%" : "";
  }
}

base::String Format(std::string_view format, const Place& place) {
  if (format == "DEFAULT") format = "    #%n %p %F %L";
  base::String text;
  for (size_t i = 0; i < format.size(); ++i) {
    text += format[i] == '%' && i + 1 < format.size() ? Expand(format[++i], place)
                                                      : base::String(1, format[i]);
  }
  return text;
}

// The result is a list of strings, which an empty one ends.
void CopyOut(std::string_view text, std::span<char> buffer) {
  const size_t room = buffer.size() - std::min<size_t>(buffer.size(), 2);
  const auto rest = buffer.subspan(text.copy(buffer.data(), room));
  std::ranges::fill(rest.first(std::min<size_t>(rest.size(), 2)), '\0');
}

}  // namespace

// `pc` is a return address.
RACEGATE_EXPORT void __sanitizer_symbolize_pc(const char* pc, const char* format, char* buffer,
                                              size_t size) {
  CopyOut(Format(format, Locate(pc - 1)), {buffer, size});
}

RACEGATE_EXPORT void __sanitizer_symbolize_global(const void* address, const char* format,
                                                  char* buffer, size_t size) {
  CopyOut(Format(format, Locate(address)), {buffer, size});
}

RACEGATE_EXPORT int __sanitizer_get_module_and_offset_for_pc(const void* pc, char* path,
                                                             size_t size, uintptr_t* offset) {
  const Place place = Locate(pc);
  if (place.module.empty()) return 0;
  if (path != nullptr && size != 0) path[place.module.copy(path, size - 1)] = '\0';
  if (offset != nullptr) *offset = place.in_module;
  return 1;
}

RACEGATE_EXPORT void __sanitizer_print_stack_trace() {
  constexpr int kMostFrames = 256;
  void* frames[kMostFrames];
  const int count = backtrace(frames, kMostFrames);
  for (int i = 1; i < count; ++i) {
    const Place place = Locate(static_cast<const char*>(frames[i]) - 1);
    dprintf(STDERR_FILENO, "    #%d %s\n", i - 1, Format("%p %F %L", place).c_str());
  }
}

}  // namespace racegate::annotations::tsan
