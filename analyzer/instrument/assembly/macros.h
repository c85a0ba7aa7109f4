// An assembler macro outlives the asm statement that defines it, and a later one may use it.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_MACROS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_MACROS_H_

#include <map>
#include <string>
#include <string_view>

namespace racegate::assembly {

// The text from ".macro" to ".endm", by name.
using Macros = std::map<std::string, std::string>;

// The outermost definitions in `text`. Of two with one name, the later wins.
Macros MacrosOf(std::string_view text);

// The definitions and the .purgem directives outside all macros, in order. A listing lacks them.
std::string MacroChanges(std::string_view text);

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_MACROS_H_
