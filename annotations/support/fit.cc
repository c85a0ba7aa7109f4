#include "annotations/support/fit.h"

#include <link.h>

#include <algorithm>

#include "analyzer/abi/library_fit.h"
#include "analyzer/records/libraries.h"

namespace racegate::annotations {

base::String Concatenate(std::initializer_list<std::string_view> parts) {
  base::String text;
  for (const std::string_view part : parts) text += part;
  return text;
}

base::String DescribeLibrary(std::string_view name, std::string_view file_prefix) {
  struct Search {
    std::string_view file_prefix;
    uintptr_t address;
  } search{file_prefix, 0};
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* argument) {
        auto& search = *static_cast<Search*>(argument);
        if (!records::FileNameOf(module->dlpi_name).starts_with(search.file_prefix)) return 0;
        search.address = module->dlpi_addr;
        return 1;
      },
      &search);
  if (search.address == 0) return base::String(name);
  return Concatenate({name, " (", records::FileNameOf(runtime::ModulePathOf(search.address)), ")"});
}

void ReportUnknownCall(std::string_view library, const runtime::LoadedModule& module,
                       std::string_view function) {
  runtime::ReportMisfit(
      {}, library,
      Concatenate({module.file_name, " calls ", function, ", which it does not know"}));
}

void ReportStrippedCopy(std::string_view library, const runtime::LoadedModule& module) {
  runtime::ReportMisfit({}, library,
                        Concatenate({"it is linked statically into ", module.file_name,
                                     ", which has no symbol table; do not strip that file"}));
}

std::string_view TakeIdentifier(std::string_view& mangled) {
  size_t size = 0;
  for (; !mangled.empty() && mangled[0] >= '0' && mangled[0] <= '9'; mangled.remove_prefix(1))
    size = size * 10 + (mangled[0] - '0');
  const std::string_view identifier = mangled.substr(0, size);
  mangled.remove_prefix(identifier.size());
  return identifier;
}

bool IsListed(std::string_view word, std::string_view list) {
  while (!list.empty()) {
    const size_t size = std::min(list.find(' '), list.size());
    if (list.substr(0, size) == word) return true;
    list.remove_prefix(std::min(size + 1, list.size()));
  }
  return false;
}

RACEGATE_EXPORT void __racegate_misfit(abi::Library library, const char* why) {
  constexpr std::string_view kNames[][2] = {{"oneTBB", "libtbb.so"},
                                            {"Arm Compute Library", "libarm_compute"},
                                            {"pthreadpool", "libpthreadpool"}};
  const auto& [name, file_prefix] = kNames[static_cast<size_t>(library)];
  runtime::ReportMisfit(RACEGATE_CALLER(), DescribeLibrary(name, file_prefix), why);
}

}  // namespace racegate::annotations
