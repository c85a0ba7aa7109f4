// Cuts source text into tokens. Stored fingerprints depend on where.

#ifndef RACEGATE_REPORTS_SOURCES_TOKENS_H_
#define RACEGATE_REPORTS_SOURCES_TOKENS_H_

#include <cstddef>
#include <cstdint>

#include "llvm/ADT/StringRef.h"

namespace racegate::reports {

enum class SourceSort : uint8_t { kSource, kHeader, kAssembly };

// By the name's extension.
SourceSort SortOf(llvm::StringRef file);

bool IsWordCharacter(char c);

// Each gives the length of what `rest` begins with: a literal, a word or a single character; a
// blank or a comment, if any; a preprocessor directive.
size_t TokenLength(llvm::StringRef rest);
size_t BlankLength(llvm::StringRef rest);
size_t DirectiveLength(llvm::StringRef rest);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_TOKENS_H_
