// The hooks with which assembly says where a call or a jump goes; see analyzer/abi/calls.h. A hook
// changes no register and no flag.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_CALL_HOOKS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_CALL_HOOKS_H_

#include <string>
#include <string_view>

#include "analyzer/instrument/assembly/statement.h"

namespace racegate::assembly {

// Whether a branch's operand, which is no label of the text at hand, may be another object's. Not
// so for __tls_get_addr: the linker rewrites that call together with what precedes it.
bool MayBeExternal(std::string_view operand);

namespace a64 {

// Empty unless the instruction branches through a register, and is no return.
std::string RegisterCallHook(const Words& instruction);

// Goes just before a `b` or a `bl`.
std::string DirectCallHook();

}  // namespace a64

namespace x86 {

// The operand is a call's or a jump's, in AT&T syntax: "name", "name@PLT" or "*%rax".
std::string CallHook(std::string_view operand);

}  // namespace x86
}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_CALL_HOOKS_H_
