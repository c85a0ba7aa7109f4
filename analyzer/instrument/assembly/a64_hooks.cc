#include "analyzer/instrument/assembly/a64_hooks.h"

#include <bit>
#include <cstdlib>

namespace racegate::assembly::a64 {
namespace {

using Kind = Footprint::Kind;
using std::to_string;

std::string Encoded(uint32_t word) { return ".inst " + to_string(word) + "\n"; }

// cntb, cnth, cntw or cntd x1.
std::string CountLanes(uint32_t lane_shift) { return Encoded(0x0420e3e1 | lane_shift << 22); }

// cntp x1, pN, pN.T
std::string CountActiveLanes(const Request& request) {
  const uint32_t predicate = request.predicate;
  return Encoded(0x25208001 | uint32_t{request.lane_shift} << 22 | predicate << 10 |
                 predicate << 5);
}

// Leaves the address in x0. Reads the program's registers before it writes any.
std::string ComputeAddress(const Footprint& footprint) {
  const Address& address = footprint.address;
  if (!address.label.empty()) return "adr x0, " + address.label + "\n";
  std::string code = address.addend.empty()
                         ? "mov x0, " + address.base + "\n"
                         : "add x0, " + address.base + ", " + address.addend + "\n";
  int64_t offset = address.offset;
  if (address.offset_in_vectors) {
    code += CountLanes(footprint.request.lane_shift);
    code += "mov x2, #" + to_string(offset * (1 << footprint.request.memory_shift)) + "\n";
    code += "madd x0, x1, x2, x0\n";
    offset = 0;
  }
  if (address.base == "sp") offset += kHookFrameSize;
  const std::string step = offset < 0 ? "sub x0, x0, #" : "add x0, x0, #";
  offset = std::abs(offset);
  if (offset % 4096 != 0) code += step + to_string(offset % 4096) + "\n";
  if (offset >= 4096) code += step + to_string(offset / 4096) + ", lsl #12\n";
  return code;
}

std::string InsertRequest(std::string_view first_move, const Request& request) {
  const auto bits = std::bit_cast<uint32_t>(request);
  return std::string(first_move) + " x1, #" + to_string(bits & 0xffff) + "\nmovk x1, #" +
         to_string(bits >> 16) + ", lsl #16\n";
}

std::string Hook(const std::string& arguments, const std::string& trampoline) {
  const std::string frame = to_string(kHookFrameSize);
  std::string code = "stp x0, x1, [sp, #-" + frame + "]!\nstp x2, x30, [sp, #16]\n" + arguments;
  code.append("adr x2, ").append(kSitePlaceholder);
  code += "\nadrp x30, :got:" + trampoline + "\nldr x30, [x30, :got_lo12:" + trampoline + "]\n";
  return code + "blr x30\nldp x2, x30, [sp, #16]\nldp x0, x1, [sp], #" + frame + "\n";
}

}  // namespace

std::string AccessHook(const Footprint& footprint) {
  const Request& request = footprint.request;
  const std::string address = ComputeAddress(footprint);
  if (footprint.kind == Kind::kPlain) {
    const uint32_t shape =
        abi::ProbeShape(static_cast<abi::Access>(request.operation), footprint.size);
    return Hook(address + "mov x1, #" + to_string(shape) + "\n", "__racegate_asm_probe");
  }
  if (footprint.kind == Kind::kPredicated || footprint.kind == Kind::kWholeRegister) {
    const std::string count = footprint.kind == Kind::kPredicated ? CountActiveLanes(request)
                                                                  : CountLanes(request.lane_shift);
    return Hook(address + count + "lsl x1, x1, #32\n" + InsertRequest("movk", request),
                "__racegate_asm_lanes");
  }
  return Hook(address + InsertRequest("movz", request), "__racegate_asm_request");
}

std::string RequestHook(const Request& request) {
  return Hook(InsertRequest("movz", request), "__racegate_asm_request");
}

std::string UnseenHook(Blindness blindness) {
  return RequestHook({.action = Action::kUnseen, .count = static_cast<uint32_t>(blindness)});
}

}  // namespace racegate::assembly::a64
