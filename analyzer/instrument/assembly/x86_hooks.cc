#include "analyzer/instrument/assembly/x86_hooks.h"

#include <bit>
#include <cstddef>

#include "analyzer/abi/abi.h"
#include "analyzer/instrument/assembly/operands.h"

namespace racegate::assembly::x86 {
namespace {

constexpr int kWholeFrame = sizeof(HookFrame);

std::string OnStack(int offset) { return std::to_string(offset) + "(%RSP)"; }
std::string MoveStack(int bytes) { return "leaq " + OnStack(bytes) + ", %RSP\n"; }

std::string InFrame(const std::string& body) {
  return MoveStack(-kHookFrameSize) + "pushq %RDI\npushq %RSI\n" + body + "popq %RSI\npopq %RDI\n" +
         MoveStack(kHookFrameSize);
}

// Leaves it in rdi, as it was before rsp moved. May change rsi and the frame's indices.
std::string ComputeAddress(std::string_view address) {
  std::string load = "leaq " + std::string(address) + ", %RDI\n";
  if (address.find("(%rsp") != std::string_view::npos)
    return load + "leaq " + std::to_string(kWholeFrame) + "(%RDI), %RDI\n";
  if (address.find(kOperandPrefix) == std::string_view::npos) return load;
  // Only the compiler knows whether an operand counts from rsp. So this takes the address again,
  // with rsp twice as far away, and gives twice the first less the second.
  const std::string first = OnStack(offsetof(HookFrame, indices));
  return load + "movq %RDI, " + first + "\nmovq " + OnStack(offsetof(HookFrame, rdi)) + ", %RDI\n" +
         MoveStack(-kWholeFrame) + load + MoveStack(kWholeFrame) + "notq %RDI\nmovq " + first +
         ", %RSI\nleaq 1(%RDI,%RSI,2), %RDI\n";
}

// With an instruction that a processor has if it has the one that names the register.
std::string Store(const std::string& name, const Request& request, int offset) {
  if (name.empty()) return "";
  std::string mnemonic = "mov";
  if (name.starts_with("%k")) mnemonic = request.lanes > 16 ? "kmovq" : "kmovw";
  if (name.starts_with("%mm")) mnemonic = "movq";
  if (StartsWithOneOf(name, {"%xmm", "%ymm", "%zmm"}))
    mnemonic = request.action == Action::kLanes && request.size == 1 ? "movups" : "vmovups";
  return mnemonic + " " + name + ", " + OnStack(offset) + "\n";
}

}  // namespace

std::string AccessHook(const Footprint& footprint, std::optional<int64_t> depth) {
  Request request = footprint.request;
  if (depth && *depth >= 0 && *depth + kWholeFrame <= UINT16_MAX)
    request.caller = *depth + kWholeFrame;
  request.is_large = request.size > abi::kMaxProbeSize ? 1 : 0;
  const auto bits = std::bit_cast<uint64_t>(request);
  return InFrame(Store(footprint.indices, request, offsetof(HookFrame, indices)) +
                 Store(footprint.mask, request, offsetof(HookFrame, mask)) +
                 (footprint.address.empty() ? "" : ComputeAddress(footprint.address)) +
                 (bits <= UINT32_MAX ? "movl $" + std::to_string(bits) + ", %ESI\n"
                                     : "movabsq $" + std::to_string(bits) + ", %RSI\n") +
                 "callq *__racegate_asm_access@GOTPCREL(%RIP)\n");
}

std::string CallHook(std::string_view operand) {
  std::string load;
  if (!ConsumePrefix(operand, "*")) {
    load = "leaq " + std::string(operand.substr(0, operand.find("@PLT"))) + "@PLT(%RIP), %RDI\n";
  } else if (operand.starts_with('%') || operand.find("@GOT") != std::string_view::npos) {
    load = "movq " + std::string(operand) + ", %RDI\n";
  } else {
    load = ComputeAddress(operand) + "movq (%RDI), %RDI\n";
  }
  return InFrame(load +
                 "xchgq %RDI, %R11\ncallq *__racegate_check_indirect_call@GOTPCREL(%RIP)\n"
                 "movq %RDI, %R11\n");
}

}  // namespace racegate::assembly::x86
