// Who built the code at an address. Everything here is for use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_CODE_ORIGIN_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_CODE_ORIGIN_H_

#include <cstdint>
#include <string_view>

#include "analyzer/runtime/modules/modules.h"

namespace racegate::runtime {

struct CodeOrigin {
  enum class Sort : uint8_t {
    kInstrumented,
    kExempt,  // See records::IsExemptByName.
    kSystem,
    kUnchecked,
  };

  Sort sort;
  const Module* module = nullptr;  // Null for generated code.
  // File names, valid for good. Empty unless the module's link record has them.
  std::string_view archive = {};
  std::string_view object = {};
};

// Give the start of the function if it is known: a mark lies only there.
CodeOrigin OriginOf(uintptr_t address);

// Whether the module is a system library, or exempt by its name.
bool IsSystemOrExempt(const Module& module);

// Whether all these bytes lie in one executable segment of a module, and so can be read.
bool IsModuleCode(uintptr_t begin, uintptr_t end);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_CODE_ORIGIN_H_
