// Writes the AArch64 hooks of analyzer/abi/assembly_hooks.h. A hook changes no register and no
// flag, and assembles whatever the target's features. Each of its lines is four bytes of code.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_A64_HOOKS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_A64_HOOKS_H_

#include <string>
#include <string_view>

#include "analyzer/instrument/assembly/a64_footprint.h"

namespace racegate::assembly::a64 {

// In a hook, stands for the label whose address names the site.
inline constexpr std::string_view kSitePlaceholder = "__racegate_site";

// Announces the access, or begins the atomic, that is about to run.
std::string AccessHook(const Footprint& footprint);

// Makes a request that has no address.
std::string RequestHook(const Request& request);

std::string UnseenHook(Blindness blindness);

}  // namespace racegate::assembly::a64

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_A64_HOOKS_H_
