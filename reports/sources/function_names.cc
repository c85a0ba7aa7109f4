#include "reports/sources/function_names.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringRef.h"
#include "reports/sources/tokens.h"

namespace racegate::reports {
namespace {

using llvm::StringRef;

constexpr StringRef kLambda = "{lambda}";

// Drops the group that `text` begins with.
void SkipGroup(StringRef& text, char open, char close) {
  int depth = 0;
  do {
    depth += static_cast<int>(text[0] == open) - static_cast<int>(text[0] == close);
    text = text.drop_front();
  } while (depth > 0 && !text.empty());
}

// The length of the symbol after the word `operator`.
size_t OperatorLength(StringRef text) {
  for (const StringRef symbol :
       {"()", "[]", "<=>", "<<=", ">>=", "->*", "<<", ">>", "->", "<", ">"}) {
    if (text.starts_with(symbol)) return symbol.size();
  }
  return 0;
}

struct Name {
  std::string qualified;
  std::string parameters;
  bool is_generic = false;  // It is a template's or a lambda's.
};

Name Split(StringRef text) {
  Name name;
  std::string& out = name.qualified;
  // A dot that begins a name is part of it, as in ".omp_outlined.".
  text = text.take_front(text.find('.', 1));
  bool in_operator = false;
  while (!text.empty()) {
    if (text.consume_front("(anonymous namespace)")) {
      out += "{anonymous}";
    } else if (text.consume_front("$_") || text.consume_front("'lambda")) {
      text = text.drop_while(llvm::isDigit);
      text.consume_front("'");
      out += kLambda;
      name.is_generic = true;
    } else if (text[0] == '<') {
      SkipGroup(text, '<', '>');
      name.is_generic = true;
    } else if (text.starts_with("[abi:")) {
      SkipGroup(text, '[', ']');
    } else if (text[0] == '(') {
      const StringRef from = text;
      SkipGroup(text, '(', ')');
      while (text.consume_front(" const") || text.consume_front(" volatile") ||
             text.consume_front(" &&") || text.consume_front(" &")) {
      }
      name.parameters = from.drop_back(text.size());
      in_operator = false;
    } else if (text[0] == ' ' && !in_operator) {
      text = text.drop_front();
      out.clear();  // That was the return type.
    } else {
      const StringRef word =
          IsWordCharacter(text[0]) ? text.take_while(IsWordCharacter) : text.take_front();
      size_t length = word.size();
      if (word == "operator") {
        in_operator = true;
        length += OperatorLength(text.drop_front(length));
      }
      out += text.take_front(length);
      text = text.drop_front(length);
    }
  }
  return name;
}

}  // namespace

std::string StableName(std::string_view name) {
  const Name parts = Split(name);
  return parts.is_generic ? parts.qualified : parts.qualified + parts.parameters;
}

bool IsLambda(std::string_view function) {
  return StringRef(Split(function).qualified).contains(kLambda);
}

std::string EnclosingName(std::string_view function) {
  return StringRef(Split(function).qualified).split(kLambda).first.rtrim(':').str();
}

std::string BaseName(std::string_view function) {
  const std::string qualified = Split(function).qualified;
  return qualified.substr(qualified.rfind(':') + 1);
}

}  // namespace racegate::reports
