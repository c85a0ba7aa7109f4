#include "analyzer/patching/stubs.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "analyzer/abi/abi.h"
#include "analyzer/patching/branches.h"
#include "analyzer/patching/encodings.h"

namespace racegate::patching {
namespace {

using a64::AddConstant;
using a64::SetQuarter;
using assembly::kHookFrameSize;

constexpr uint32_t kB = 0x14000000;
constexpr uint32_t kBl = 0x94000000;
constexpr uint32_t kMovn = 0x92800000;
constexpr uint32_t kCallScratch = 16;

constexpr uint32_t Pair(uint32_t opcode, uint32_t first, uint32_t second, int offset) {
  return a64::MovePair(opcode, first, second, kStackPointer, offset);
}

constexpr uint32_t Constant(uint32_t destination, uint32_t value) {
  return SetQuarter(destination, 0, value, /*keeps_rest=*/false);
}

// Strips a signature.
constexpr uint32_t Low48Bits(uint32_t destination, uint32_t source) {
  return a64::Extract(destination, source, 0, 48);
}

// cntb, cnth, cntw or cntd x1.
constexpr uint32_t CountLanes(uint32_t lane_shift) { return 0x0420e3e1 | lane_shift << 22; }

// cntp x1, pN, pN.T
constexpr uint32_t CountActiveLanes(uint32_t predicate, uint32_t lane_shift) {
  return 0x25208001 | lane_shift << 22 | predicate << 10 | predicate << 5;
}

}  // namespace

void Stubs::EmitMoved(uint32_t word, uint64_t address) {
  const uint32_t destination = Field(word, 0, 5);
  if (const std::optional<uint64_t> taken = AddressTakenBy(word, address)) {
    if (destination != assembly::kRegister31) LoadAddress(destination, *taken);
    return;
  }
  if (!IsLiteralLoad(word)) return Emit(word);
  const uint32_t width = Field(word, 30, 2);
  if (Field(word, 26, 1) != 0) {
    constexpr uint32_t kVectorLoads[] = {0xbd400000, 0xfd400000, 0x3dc00000, 0};
    Push(0);
    LoadAddress(0, TargetOf(word, address));
    Emit(kVectorLoads[width] | destination);
    Pop(0);
  } else if (width != 3 && destination != assembly::kRegister31) {  // Not a prefetch.
    constexpr uint32_t kLoads[] = {0xb9400000, a64::kLoad, 0xb9800000};
    LoadAddress(destination, TargetOf(word, address));
    Emit(kLoads[width] | destination << 5 | destination);
  }
}

void Stubs::Link(uint32_t branch, uint32_t target) {
  words_[branch] = WithDistance(words_[branch], int64_t{target} - branch);
}

void Stubs::Jump(uint64_t target) { Branch(kB, target); }
void Stubs::Call(uint64_t target) { Branch(kBl, target); }

void Stubs::Branch(uint32_t opcode, uint64_t target) {
  reach_ = {std::min(reach_.begin, target), std::max(reach_.end, target)};
  fixups_.push_back(Here());
  Emit(WithDistance(opcode, static_cast<int64_t>(target / 4 - Here())));
}

void Stubs::JumpToImport(std::string_view name) {
  LoadImport(kCallScratch, name);
  Emit(0xd61f0000 | kCallScratch << 5);
}

void Stubs::LoadAddress(uint32_t destination, uint64_t address) {
  fixups_.push_back(Here());
  Emit(Adrp(destination, Here() * sizeof(uint32_t), address));
  Emit(AddConstant(destination, destination, Field(address, 0, 12)));
}

uint32_t Stubs::Import(std::string_view name) {
  const auto known = std::ranges::find(names_, name);
  if (known != names_.end()) return known - names_.begin();
  names_.emplace_back(name);
  return names_.size() - 1;
}

void Stubs::LoadImport(uint32_t destination, std::string_view name) {
  slot_loads_.push_back({Here(), Import(name)});
  Emit(destination);
  Emit(a64::kLoad | destination << 5 | destination);
}

void Stubs::Finish() {
  if (Here() % 2 != 0) Emit(0);
  for (const auto [index, name] : slot_loads_) {
    const uint64_t slot = Here() * sizeof(uint32_t) + name * sizeof(uint64_t);
    words_[index] = Adrp(words_[index], index * sizeof(uint32_t), slot);
    words_[index + 1] |= (slot & 0xfff) / sizeof(uint64_t) << 10;
  }
  words_.resize(words_.size() + 2 * names_.size());
}

// Saves this register and the next, x2 and x30.
void Stubs::Push(uint32_t first) {
  Emit(Pair(a64::kPushPair, first, first + 1, -kHookFrameSize));
  Emit(Pair(a64::kStorePair, 2, kLinkRegister, 16));
}

void Stubs::Pop(uint32_t first) {
  Emit(Pair(a64::kLoadPair, 2, kLinkRegister, 16));
  Emit(Pair(a64::kPopPair, first, first + 1, kHookFrameSize));
}

void Stubs::CallAndPop(std::string_view trampoline) {
  LoadImport(kLinkRegister, trampoline);
  Emit(a64::kCallLink);
  Pop(0);
}

void Stubs::AddToX0(int64_t offset) {
  if (offset % 4096 != 0) Emit(AddConstant(0, 0, offset % 4096));
  if (offset / 4096 != 0) Emit(AddConstant(0, 0, offset / 4096 * 4096));
}

// Leaves the address in x0. Reads the program's registers before it writes any.
void Stubs::ComputeAddress(const Instruction& instruction) {
  const Operand& address = instruction.address;
  int64_t offset = address.offset_in_vectors ? 0 : address.offset;
  if (address.base == kStackPointer) offset += kHookFrameSize;
  if (address.base == kNoRegister) {
    Emit(Constant(0, 0));
  } else if (address.index != kNoRegister) {
    Emit(0x8b200000 | address.index << 16 | address.extension << 13 | address.shift << 10 |
         address.base << 5);
  } else {
    Emit(AddConstant(0, address.base, offset > 0 && offset < 4096 ? std::exchange(offset, 0) : 0));
  }
  if (address.offset_in_vectors) {
    const int32_t step = address.offset * (1 << instruction.request.memory_shift);
    Emit(CountLanes(instruction.request.lane_shift));
    Emit(step < 0 ? kMovn | ~step << 5 | 2 : Constant(2, step));
    Emit(0x9b020020);  // madd x0, x1, x2, x0
  }
  AddToX0(offset);
}

void Stubs::MoveToX1(uint32_t value, bool keeps_upper_half) {
  Emit(SetQuarter(1, 0, Field(value, 0, 16), keeps_upper_half));
  if (value >> 16 != 0) Emit(SetQuarter(1, 1, value >> 16, /*keeps_rest=*/true));
}

void Stubs::AccessHook(const Instruction& instruction, uint64_t site) {
  const assembly::Request& request = instruction.request;
  std::string_view trampoline = "__racegate_asm_request";
  Push(0);
  ComputeAddress(instruction);
  if (instruction.kind == Kind::kPlain) {
    MoveToX1(abi::ProbeShape(static_cast<abi::Access>(request.operation), instruction.size));
    trampoline = "__racegate_asm_probe";
  } else if (instruction.kind == Kind::kPredicated || instruction.kind == Kind::kWholeRegister) {
    Emit(instruction.kind == Kind::kPredicated
             ? CountActiveLanes(request.predicate, request.lane_shift)
             : CountLanes(request.lane_shift));
    Emit(0xd3607c21);  // lsl x1, x1, #32
    MoveToX1(std::bit_cast<uint32_t>(request), /*keeps_upper_half=*/true);
    trampoline = "__racegate_asm_lanes";
  } else {
    MoveToX1(std::bit_cast<uint32_t>(request));
  }
  LoadAddress(2, site);
  CallAndPop(trampoline);
}

void Stubs::LiteralHook(const Instruction& instruction, uint64_t literal, uint64_t site) {
  Push(0);
  LoadAddress(0, literal);
  MoveToX1(abi::ProbeShape(abi::Access::kRead, instruction.size));
  LoadAddress(2, site);
  CallAndPop("__racegate_asm_probe");
}

void Stubs::RequestHook(const assembly::Request& request, uint64_t site) {
  Push(0);
  MoveToX1(std::bit_cast<uint32_t>(request));
  LoadAddress(2, site);
  CallAndPop("__racegate_asm_request");
}

void Stubs::FrameHook(const Instruction& slot) {
  Push(0);
  ComputeAddress(slot);
  Emit(slot.Stores() ? Low48Bits(1, kLinkRegister) : AddConstant(1, kStackPointer, kHookFrameSize));
  CallAndPop(slot.Stores() ? "__racegate_asm_enter" : "__racegate_asm_leave");
}

void Stubs::LibraryHook(const LibraryCall& call, uint64_t site) {
  if (call.kind == LibraryCall::Kind::kCxx) return CxxCallHook(call.cxx, site);
  if (call.kind == LibraryCall::Kind::kCatches) return DeadFramesHook();
  MarkHook(call.kind == LibraryCall::Kind::kAllocates);
}

void Stubs::LibraryHookIfAt(uint64_t pointer, uint32_t target_register, const LibraryCall& call,
                            uint64_t site) {
  const uint32_t scratch = target_register == kCallScratch ? kCallScratch + 1 : kCallScratch;
  Emit(Pair(a64::kPushPair, scratch, target_register, -kHookFrameSize));
  LoadAddress(scratch, pointer);
  Emit(a64::kLoad | scratch << 5 | scratch);
  Emit(a64::Compute(a64::kExclusiveOr, scratch, scratch, target_register));
  const uint32_t differs = Here();
  Emit(a64::kIfNotZero | scratch);
  if (call.kind == LibraryCall::Kind::kCatches) {
    DeadFramesHook(2 * kHookFrameSize);
  } else {
    LibraryHook(call, site);
  }
  Link(differs, Here());
  Emit(Pair(a64::kPopPair, scratch, target_register, kHookFrameSize));
}

// These functions take at most one floating-point argument, and x8 points to a large result.
void Stubs::CxxCallHook(abi::CxxCall call, uint64_t site) {
  constexpr int kFrameSize = 96;
  constexpr uint32_t kQ0InFrame = 0x3d800000 | 80 / 16 << 10 | kStackPointer << 5;
  const auto transfer = [&](uint32_t load) {
    for (uint32_t first = 0; first <= 8; first += 2)
      Emit(Pair(a64::kStorePair | load, first, first < 8 ? first + 1 : kLinkRegister,
                static_cast<int>(8 * first)));
    Emit(kQ0InFrame | load);
  };
  Emit(AddConstant(kStackPointer, kStackPointer, -kFrameSize));
  transfer(0);
  Emit(AddConstant(0, kStackPointer, 0));
  MoveToX1(std::bit_cast<uint32_t>(call));
  LoadAddress(2, site);
  LoadImport(kLinkRegister, "__racegate_cxx_call");
  Emit(a64::kCallLink);
  transfer(1U << 22);
  Emit(AddConstant(kStackPointer, kStackPointer, kFrameSize));
}

void Stubs::DeadFramesHook(uint32_t depth) {
  Push(0);
  Emit(Constant(0, 0));
  Emit(AddConstant(1, kStackPointer, depth));
  CallAndPop("__racegate_asm_leave");
}

void Stubs::MarkHook(bool allocates) {
  Push(0);
  if (allocates) Emit(Constant(0, abi::kAllocating));
  CallAndPop("__racegate_asm_mark");
}

void Stubs::DirectBranchHook(uint64_t target) {
  Push(kCallScratch);
  LoadAddress(kCallScratch, target);
  LoadImport(kLinkRegister, "__racegate_check_indirect_call");
  Emit(a64::kCallLink);
  Pop(kCallScratch);
}

uint32_t Stubs::BranchHook(uint32_t target_register) {
  Push(kCallScratch);
  Emit(Low48Bits(kCallScratch, target_register));
  LoadImport(kLinkRegister, "__racegate_check_indirect_call");
  Emit(a64::kCallLink);
  const uint32_t site = Here();
  Pop(kCallScratch);
  return site;
}

}  // namespace racegate::patching
