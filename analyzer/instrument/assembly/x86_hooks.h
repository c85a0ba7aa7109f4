// Writes the hooks of analyzer/abi/x86/hooks.h and analyzer/abi/calls.h, as whole lines. A hook
// changes no register, no flag and nothing in the red zone.
//
// It names its own registers in capitals, which tells them from the stand-ins of x86_operands.h.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_HOOKS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_HOOKS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "analyzer/instrument/assembly/x86_footprint.h"

namespace racegate::assembly::x86 {

inline constexpr std::string_view kUnseenHook =
    "leaq -128(%RSP), %RSP\n"
    "callq *__racegate_asm_unseen@GOTPCREL(%RIP)\n"
    "leaq 128(%RSP), %RSP\n";

// `depth` leads from rsp to the return address of a function that has no shadow frame.
std::string AccessHook(const Footprint& footprint, std::optional<int64_t> depth);

// The operand is a call's or a jump's, in AT&T syntax: "name", "name@PLT" or "*%rax".
std::string CallHook(std::string_view operand);

}  // namespace racegate::assembly::x86

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_X86_HOOKS_H_
