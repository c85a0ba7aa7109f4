#include "analyzer/instrument/assembly/call_hooks.h"

#include "analyzer/abi/assembly_hooks.h"
#include "analyzer/abi/calls.h"

namespace racegate::assembly {
namespace {

constexpr char kTrampoline[] = "__racegate_check_indirect_call";

// From `load_target` to the instruction after the hook.
constexpr int kA64InstructionsToBranch = 6;

std::string A64Hook(const std::string& load_target) {
  const std::string frame = std::to_string(kHookFrameSize);
  return "stp x16, x17, [sp, #-" + frame + "]!\nstr x30, [sp, #16]\n" + load_target +
         "\nadrp x30, :got:" + kTrampoline + "\nldr x30, [x30, :got_lo12:" + kTrampoline +
         "]\nblr x30\nldr x30, [sp, #16]\nldp x16, x17, [sp], #" + frame + "\n";
}

}  // namespace

bool MayBeExternal(std::string_view operand) {
  return !StartsWithOneOf(operand, {".L", "#", "(", "__tls_get_addr"}) && !ParseInteger(operand) &&
         operand.find_first_of("+-") == std::string_view::npos;
}

std::string a64::RegisterCallHook(const Words& instruction) {
  if (instruction.operands.empty() ||
      (instruction.mnemonic != "br" && !StartsWithOneOf(instruction.mnemonic, {"blr", "bra"}))) {
    return "";
  }
  // The top bits may hold a signature.
  return A64Hook("and x16, " + std::string(instruction.operands[0]) + ", #0xffffffffffff");
}

std::string a64::DirectCallHook() {
  return A64Hook("adr x16, .+" +
                 std::to_string(4 * kA64InstructionsToBranch + abi::kTargetIsBranch));
}

std::string x86::CallHook(std::string_view operand) {
  std::string load;
  if (!ConsumePrefix(operand, "*")) {
    load = "leaq " + std::string(operand.substr(0, operand.find("@PLT"))) + "@PLT(%rip)";
  } else if (operand.find("(%rsp") != std::string_view::npos) {
    load = (operand.starts_with('(') ? "movq 136" : "movq 136+") + std::string(operand);
  } else {
    load = "movq " + std::string(operand);
  }
  // It steps over the red zone.
  return "leaq -128(%rsp), %rsp\npushq %r11\n" + load + ", %r11\ncallq *" + kTrampoline +
         "@GOTPCREL(%rip)\npopq %r11\nleaq 128(%rsp), %rsp\n";
}

}  // namespace racegate::assembly
