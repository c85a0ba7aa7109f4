// Plain labels in assembly. LLVM's symbolizer takes each for a function that lasts until the next
// symbol.

#ifndef RACEGATE_REPORTS_SOURCES_INNER_LABELS_H_
#define RACEGATE_REPORTS_SOURCES_INNER_LABELS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "reports/sources/code_file.h"

namespace racegate::reports {

// The function that holds `offset`, if `symbol` is LLVM's answer and has no size. Its name is empty
// if it is one that has no symbol.
std::optional<CodeSymbol> FunctionInPlaceOf(CodeFile& file, std::string_view symbol,
                                            uint64_t offset);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_INNER_LABELS_H_
