// What a mangled name says about a function of the C++ standard library.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_CXX_SIGNATURE_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_CXX_SIGNATURE_H_

#include <optional>
#include <string>

#include "analyzer/abi/cxx_library.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/Function.h"

namespace racegate::instrument::cxx {

// Names are short: they have no template arguments, no "std::" or inline namespace, and no
// "basic_".
struct SourceType {
  enum class Form : uint8_t { kValue, kPointer, kReference };

  std::string name;  // Of what a pointer or a reference refers to.
  Form form = Form::kValue;
  bool is_const = false;
  bool is_template = false;
  abi::CxxLibrary library = abi::CxxLibrary::kLibstdcxx;
  unsigned char_size = 0;  // Of a std::string, a std::wstring, a view of one, or a path.
};

struct Signature {
  // Such as "ostream::write", "filesystem::path::constructor" or "getline".
  std::string name;
  SourceType owner;  // The class, as `this` points to it; or the namespace.
  bool is_constructor = false;
  bool is_destructor = false;
  llvm::SmallVector<SourceType> parameters;
};

// Nothing for a function outside namespace std.
std::optional<Signature> SignatureOf(const llvm::Function& function);

}  // namespace racegate::instrument::cxx

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LIBRARIES_CXX_SIGNATURE_H_
