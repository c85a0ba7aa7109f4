#include "analyzer/instrument/libraries/cxx_signature.h"

#include <cstdlib>

#include "llvm/Demangle/Demangle.h"

namespace racegate::instrument::cxx {

using namespace llvm;

namespace {

std::string Owned(char* text) {
  const std::string copy = text == nullptr ? "" : text;
  std::free(text);
  return copy;
}

std::string ShortName(StringRef name) {
  std::string result;
  for (int depth = 0; !name.empty();) {
    if (any_of(ArrayRef<StringRef>{"std::", "__1::", "__cxx11::", "__fs::", "basic_"},
               [&](StringRef noise) { return name.consume_front(noise); })) {
      continue;
    }
    depth += name.front() == '<';
    if (depth == 0) result += name.front();
    depth -= name.front() == '>';
    name = name.drop_front();
  }
  return result;
}

unsigned CharSize(StringRef name, StringRef spelling) {
  if (name == "filesystem::path" || spelling == "std::string") return 1;
  if (name != "string_view" && (name != "string" || !spelling.contains("::allocator<"))) return 0;
  const StringRef character = spelling.split('<').second.split(',').first;
  if (character == "wchar_t") return sizeof(wchar_t);
  return character == "char" ? 1 : 0;
}

SourceType ParseType(StringRef spelling) {
  SourceType type;
  if (spelling.consume_back("&&") || spelling.consume_back("&")) {
    type.form = SourceType::Form::kReference;
  } else if (spelling.consume_back("*")) {
    type.form = SourceType::Form::kPointer;
  }
  type.is_const = spelling.consume_back(" const");
  type.is_template = spelling.ends_with(">");
  type.name = ShortName(spelling);
  type.char_size = CharSize(type.name, spelling);
  if (spelling.starts_with("std::__1")) {
    type.library = abi::CxxLibrary::kLibcxx;
  } else if (type.char_size != 0 && !spelling.contains("__cxx11")) {
    type.library = abi::CxxLibrary::kLibstdcxxOldAbi;
  }
  return type;
}

// `list` is in parentheses.
SmallVector<SourceType> ParseParameters(StringRef list) {
  SmallVector<SourceType> types;
  int depth = 0;
  for (size_t i = 0, start = 1; i < list.size(); ++i) {
    depth += StringRef("(<").contains(list[i]) - StringRef(")>").contains(list[i]);
    if (i > start && (depth == 0 || (depth == 1 && list[i] == ','))) {
      types.push_back(ParseType(list.slice(start, i).trim()));
      start = i + 1;
    }
  }
  return types;
}

}  // namespace

std::optional<Signature> SignatureOf(const Function& function) {
  StringRef name = function.getName();
  if (!name.consume_front("_Z") || !name.ltrim("NKRO").starts_with("S")) return std::nullopt;
  const std::string mangled = function.getName().str();
  ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(mangled.c_str()) || !demangler.isFunction()) return std::nullopt;

  Signature signature;
  std::string member = Owned(demangler.getFunctionBaseName(nullptr, nullptr));
  if (demangler.isCtorOrDtor()) {
    signature.is_destructor = member.starts_with('~');
    signature.is_constructor = !signature.is_destructor;
    member = signature.is_destructor ? "destructor" : "constructor";
  }
  const std::string context = Owned(demangler.getFunctionDeclContextName(nullptr, nullptr));
  signature.owner = ParseType(context);
  signature.owner.is_const = name.starts_with("NK");
  signature.name = ShortName(context + "::") + member;
  signature.parameters = ParseParameters(Owned(demangler.getFunctionParameters(nullptr, nullptr)));
  return signature;
}

}  // namespace racegate::instrument::cxx
