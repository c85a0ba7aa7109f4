// Where a call really goes, past the PLT entries and veneers that a linker puts in its way.
// Everything here is for use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_LINKER_STUBS_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_LINKER_STUBS_H_

#include <cstdint>
#include <optional>

namespace racegate::runtime {

// The address that a check's target stands for; see abi::kTargetIsBranch.
uintptr_t NamedTarget(uintptr_t target);

// Empty if a PLT entry on the way is not bound yet.
std::optional<uintptr_t> FollowStubs(uintptr_t address);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_LINKER_STUBS_H_
