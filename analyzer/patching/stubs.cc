#include "analyzer/patching/stubs.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "analyzer/abi/abi.h"
#include "analyzer/patching/branches.h"

namespace racegate::patching {
namespace {

using assembly::kHookFrameSize;

constexpr uint32_t kB = 0x14000000;
constexpr uint32_t kBl = 0x94000000;
constexpr uint32_t kMovz = 0xd2800000;
constexpr uint32_t kMovk = 0xf2800000;
constexpr uint32_t kMovn = 0x92800000;
constexpr uint32_t kLdr = 0xf9400000;
constexpr uint32_t kCallScratch = 16;

constexpr uint32_t Pair(uint32_t opcode, uint32_t first, uint32_t second, int offset) {
  return opcode | (offset / 8 & 0x7f) << 15 | second << 10 | kStackPointer << 5 | first;
}

// Either register may be sp.
constexpr uint32_t Add(uint32_t destination, uint32_t source, uint32_t immediate) {
  return 0x91000000 | immediate << 10 | source << 5 | destination;
}

// Strips a signature.
constexpr uint32_t Low48Bits(uint32_t destination, uint32_t source) {
  return 0xd340bc00 | source << 5 | destination;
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
    constexpr uint32_t kLoads[] = {0xb9400000, kLdr, 0xb9800000};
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
  Emit(Add(destination, destination, address & 0xfff));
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
  Emit(kLdr | destination << 5 | destination);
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
  Emit(Pair(0xa9800000, first, first + 1, -kHookFrameSize));
  Emit(Pair(0xa9000000, 2, kLinkRegister, 16));
}

void Stubs::Pop(uint32_t first) {
  Emit(Pair(0xa9400000, 2, kLinkRegister, 16));
  Emit(Pair(0xa8c00000, first, first + 1, kHookFrameSize));
}

void Stubs::CallAndPop(std::string_view trampoline) {
  LoadImport(kLinkRegister, trampoline);
  Emit(0xd63f0000 | kLinkRegister << 5);
  Pop(0);
}

void Stubs::AddToX0(int64_t offset) {
  const uint32_t subtracts = offset < 0 ? 1U << 30 : 0;
  const auto distance = static_cast<uint32_t>(std::abs(offset));
  if (distance % 4096 != 0) Emit(Add(0, 0, distance % 4096) | subtracts);
  if (distance >= 4096) Emit(Add(0, 0, distance / 4096) | subtracts | 1U << 22);
}

// Leaves the address in x0. Reads the program's registers before it writes any.
void Stubs::ComputeAddress(const Instruction& instruction) {
  const Operand& address = instruction.address;
  int64_t offset = address.offset_in_vectors ? 0 : address.offset;
  if (address.base == kStackPointer) offset += kHookFrameSize;
  if (address.base == kNoRegister) {
    Emit(kMovz);
  } else if (address.index != kNoRegister) {
    Emit(0x8b200000 | address.index << 16 | address.extension << 13 | address.shift << 10 |
         address.base << 5);
  } else {
    Emit(Add(0, address.base, offset > 0 && offset < 4096 ? std::exchange(offset, 0) : 0));
  }
  if (address.offset_in_vectors) {
    const int32_t step = address.offset * (1 << instruction.request.memory_shift);
    Emit(CountLanes(instruction.request.lane_shift));
    Emit((step < 0 ? kMovn | ~step << 5 : kMovz | step << 5) | 2);
    Emit(0x9b020020);  // madd x0, x1, x2, x0
  }
  AddToX0(offset);
}

void Stubs::MoveToX1(uint32_t value, bool keeps_upper_half) {
  Emit((keeps_upper_half ? kMovk : kMovz) | Field(value, 0, 16) << 5 | 1);
  if (value >> 16 != 0) Emit(kMovk | 1U << 21 | value >> 16 << 5 | 1);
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
  Emit(slot.Stores() ? Low48Bits(1, kLinkRegister) : Add(1, kStackPointer, kHookFrameSize));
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
  Emit(Pair(0xa9800000, scratch, target_register, -kHookFrameSize));
  LoadAddress(scratch, pointer);
  Emit(kLdr | scratch << 5 | scratch);
  Emit(0xca000000 | target_register << 16 | scratch << 5 | scratch);  // eor
  const uint32_t differs = Here();
  Emit(0xb5000000 | scratch);  // cbnz
  if (call.kind == LibraryCall::Kind::kCatches) {
    DeadFramesHook(2 * kHookFrameSize);
  } else {
    LibraryHook(call, site);
  }
  Link(differs, Here());
  Emit(Pair(0xa8c00000, scratch, target_register, kHookFrameSize));
}

// These functions take at most one floating-point argument, and x8 points to a large result.
void Stubs::CxxCallHook(abi::CxxCall call, uint64_t site) {
  constexpr int kFrameSize = 96;
  constexpr uint32_t kQ0InFrame = 0x3d800000 | 80 / 16 << 10 | kStackPointer << 5;
  const auto transfer = [&](uint32_t load) {
    for (uint32_t first = 0; first <= 8; first += 2)
      Emit(Pair(0xa9000000 | load, first, first < 8 ? first + 1 : kLinkRegister,
                static_cast<int>(8 * first)));
    Emit(kQ0InFrame | load);
  };
  Emit(Add(kStackPointer, kStackPointer, kFrameSize) | 1U << 30);
  transfer(0);
  Emit(Add(0, kStackPointer, 0));
  MoveToX1(std::bit_cast<uint32_t>(call));
  LoadAddress(2, site);
  LoadImport(kLinkRegister, "__racegate_cxx_call");
  Emit(0xd63f0000 | kLinkRegister << 5);
  transfer(1U << 22);
  Emit(Add(kStackPointer, kStackPointer, kFrameSize));
}

void Stubs::DeadFramesHook(uint32_t depth) {
  Push(0);
  Emit(kMovz);
  Emit(Add(1, kStackPointer, depth));
  CallAndPop("__racegate_asm_leave");
}

void Stubs::MarkHook(bool allocates) {
  Push(0);
  if (allocates) Emit(kMovz | abi::kAllocating << 5);
  CallAndPop("__racegate_asm_mark");
}

void Stubs::DirectBranchHook(uint64_t target) {
  Push(kCallScratch);
  LoadAddress(kCallScratch, target);
  LoadImport(kLinkRegister, "__racegate_check_indirect_call");
  Emit(0xd63f0000 | kLinkRegister << 5);
  Pop(kCallScratch);
}

uint32_t Stubs::BranchHook(uint32_t target_register) {
  Push(kCallScratch);
  Emit(Low48Bits(kCallScratch, target_register));
  LoadImport(kLinkRegister, "__racegate_check_indirect_call");
  Emit(0xd63f0000 | kLinkRegister << 5);
  const uint32_t site = Here();
  Pop(kCallScratch);
  return site;
}

}  // namespace racegate::patching
