#include "analyzer/instrument/assembly/macros.h"

#include <algorithm>

#include "analyzer/instrument/assembly/statement.h"

namespace racegate::assembly {
namespace {

// Calls visit(name, text) for each outermost definition. A .purgem has no name.
template <typename Visitor>
void ForEachChange(std::string_view text, const Visitor& visit) {
  std::string_view name;
  size_t start = 0;
  int depth = 0;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find_first_of("\n;", begin), text.size());
    std::string_view statement = Trim(text.substr(begin, end - begin));
    if (ConsumePrefix(statement, ".macro") && depth++ == 0) {
      name = Trim(statement);
      name = name.substr(0, name.find_first_of(" \t,"));
      start = begin;
    } else if (statement.starts_with(".endm") && depth > 0) {
      if (--depth == 0) visit(name, std::string(text.substr(start, end - start)) + "\n");
    } else if (statement.starts_with(".purgem") && depth == 0) {
      visit("", std::string(statement) + "\n");
    }
  }
}

}  // namespace

Macros MacrosOf(std::string_view text) {
  Macros macros;
  ForEachChange(text, [&](std::string_view name, const std::string& definition) {
    if (!name.empty()) macros[std::string(name)] = definition;
  });
  return macros;
}

std::string MacroChanges(std::string_view text) {
  std::string changes;
  ForEachChange(text, [&](std::string_view, const std::string& change) { changes += change; });
  return changes;
}

}  // namespace racegate::assembly
