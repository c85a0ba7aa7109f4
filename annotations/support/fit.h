// Helps a model to check that it fits the library that is loaded. If it does not, the model calls
// runtime::ReportMisfit.

#ifndef RACEGATE_ANNOTATIONS_SUPPORT_FIT_H_
#define RACEGATE_ANNOTATIONS_SUPPORT_FIT_H_

#include <initializer_list>
#include <optional>
#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/libraries.h"

namespace racegate::annotations {

base::String Concatenate(std::initializer_list<std::string_view> parts);

// The name, with the file of the loaded library whose name starts with `file_prefix`, if there is
// one: "oneTBB (libtbb.so.12.8)".
base::String DescribeLibrary(std::string_view name, std::string_view file_prefix);

// Reports that the module calls a function of the library which the model does not know.
void ReportUnknownCall(std::string_view library, const runtime::LoadedModule& module,
                       std::string_view function);
// The module has the library inside it, and no symbols by which to find its functions.
void ReportStrippedCopy(std::string_view library, const runtime::LoadedModule& module);

// What follows the outer `scopes`, such as "3tbb6detail", in a mangled name that begins with them.
inline std::optional<std::string_view> MangledInside(std::string_view scopes,
                                                     std::string_view symbol) {
  if (!symbol.starts_with("_ZN")) return std::nullopt;
  symbol.remove_prefix(symbol.starts_with("_ZNK") ? 4 : 3);
  return symbol.starts_with(scopes) ? std::optional(symbol.substr(scopes.size())) : std::nullopt;
}

// Takes "5Mutex" from the front of a mangled name, and returns "Mutex". Empty if no name is there.
std::string_view TakeIdentifier(std::string_view& mangled);

// Whether `word` is one of those that spaces separate in `list`.
bool IsListed(std::string_view word, std::string_view list);

}  // namespace racegate::annotations

#endif  // RACEGATE_ANNOTATIONS_SUPPORT_FIT_H_
