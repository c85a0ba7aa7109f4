// Parts of the demangled names that the compiler gives.

#ifndef RACEGATE_REPORTS_SOURCES_FUNCTION_NAMES_H_
#define RACEGATE_REPORTS_SOURCES_FUNCTION_NAMES_H_

#include <string>
#include <string_view>

namespace racegate::reports {

// Without what differs between builds and instantiations: template arguments, the numbers of
// lambdas and the suffixes of copies. Parameters stay where they cannot depend on a template's.
// "void n::Fill<int>(int*)::$_2::operator()() const" gives "n::Fill::{lambda}::operator()".
std::string StableName(std::string_view name);

bool IsLambda(std::string_view function);

// The function in whose lines this one stands, or else itself, with no parameters: "n::Fill".
std::string EnclosingName(std::string_view function);

// What a call writes: "Fill".
std::string BaseName(std::string_view function);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_FUNCTION_NAMES_H_
