#include "reports/sources/tokens.h"

#include <algorithm>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

namespace racegate::reports {

bool IsWordCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

size_t TokenLength(llvm::StringRef rest) {
  if (rest.starts_with("R\"")) {
    const llvm::StringRef tag = rest.substr(2, 16).split('(').first;
    const size_t end = rest.find(")" + tag.str() + "\"");
    return end == llvm::StringRef::npos ? rest.size() : end + tag.size() + 2;
  }
  size_t length = 1;
  if (rest[0] == '"' || rest[0] == '\'') {
    while (length < rest.size() && rest[length] != rest[0] && rest[length] != '\n') {
      length += rest[length] == '\\' ? 2 : 1;
    }
    return std::min(length + 1, rest.size());
  }
  const bool number = llvm::isDigit(rest[0]);
  while (IsWordCharacter(rest[0]) && length < rest.size() &&
         (IsWordCharacter(rest[length]) || (number && rest[length] == '\''))) {
    ++length;
  }
  return length;
}

size_t BlankLength(llvm::StringRef rest) {
  if (rest.starts_with("//")) return std::min(rest.find('\n'), rest.size());
  if (rest.starts_with("/*")) return std::min(rest.find("*/", 2), rest.size() - 2) + 2;
  return llvm::isSpace(rest[0]) ? 1 : 0;
}

size_t DirectiveLength(llvm::StringRef rest) {
  size_t end = rest.find('\n');
  while (end != llvm::StringRef::npos && rest.take_front(end).rtrim('\r').ends_with("\\")) {
    end = rest.find('\n', end + 1);
  }
  return std::min(end, rest.size());
}

SourceSort SortOf(llvm::StringRef file) {
  const std::string extension = llvm::sys::path::extension(file).lower();
  if (extension == ".s" || extension == ".sx") return SourceSort::kAssembly;
  return extension.starts_with(".c") ? SourceSort::kSource : SourceSort::kHeader;
}

}  // namespace racegate::reports
