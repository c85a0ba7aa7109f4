#include "analyzer/runtime/places.h"

#include <algorithm>
#include <array>
#include <bit>

#include "analyzer/runtime/intern_table.h"
#include "analyzer/runtime/unwinder.h"

namespace racegate::runtime {

namespace {

using records::AccessKind;

constinit InternTable stacks;
constinit InternTable places;

uint32_t StackOfFrame(Workspace& workspace, const abi::Frame* top) {
  const uint64_t generation = module_generation;
  base::Vector<const abi::Frame*> unknown;
  uint32_t stack = 0;
  for (const abi::Frame* frame = top; frame->caller != nullptr; frame = frame->caller) {
    if (const auto& entry = workspace.stacks.At(frame->hash + generation);
        entry.key == frame->hash + generation) {
      stack = entry.id;
      break;
    }
    unknown.push_back(frame);
  }
  for (; !unknown.empty(); unknown.pop_back()) {
    const abi::Frame& frame = *unknown.back();
    stack = PushFrame(stack, frame.return_address);
    workspace.stacks.At(frame.hash + generation) = {frame.hash + generation, stack};
  }
  return stack;
}

engine::Site InternSite(uint32_t stack, AccessKind kind, uint32_t size) {
  static_assert(static_cast<int>(AccessKind::kAtomicWrite) ==
                static_cast<int>(engine::AccessKind::kAtomicWrite));
  const std::array<uint64_t, 1> word{uint64_t{stack} << 32 | size << 8 |
                                     static_cast<uint32_t>(kind)};
  return engine::MakeSite(places.Intern(word), kind <= AccessKind::kAtomicWrite
                                                   ? static_cast<engine::AccessKind>(kind)
                                                   : engine::AccessKind::kWrite);
}

}  // namespace

uint32_t PushFrame(uint32_t caller, uintptr_t return_address) {
  // Pointer authentication signs return addresses in their top bits.
  return_address &= (uintptr_t{1} << 48) - 1;
  const std::array<uint64_t, 3> words{caller, return_address,
                                      Address(FindModule(return_address - 1))};
  return stacks.Intern(words);
}

StackNode NodeOf(uint32_t stack) {
  const InternTable::Words words = stacks.Get(stack);
  return {static_cast<uint32_t>(words[0]), words[1], std::bit_cast<const Module*>(words[2])};
}

uint32_t CallersOf(Carrier& carrier) {
  return carrier.strand != nullptr ? StackOfFrame(*carrier.workspace, carrier.strand->top) : 0;
}

Place DescribeSite(engine::Site site) {
  const uint64_t word = places.Get(engine::PlaceOf(site))[0];
  return {static_cast<uint32_t>(word >> 32), static_cast<AccessKind>(word & 0xff),
          static_cast<uint32_t>(word) >> 8};
}

uint32_t internal::ShadowStack(Carrier& carrier, Caller caller) {
  if (CoverageOf(caller) == records::Coverage::kNone) return kMustUnwind;
  return PushFrame(CallersOf(carrier), static_cast<uintptr_t>(caller));
}

uint32_t internal::ShadowSite(Carrier& carrier, Caller caller, AccessKind kind, uint32_t size) {
  const uint32_t stack = ShadowStack(carrier, caller);
  return stack != kMustUnwind ? static_cast<uint32_t>(InternSite(stack, kind, size)) : kMustUnwind;
}

uint32_t internal::UnwoundStackAt(Carrier& carrier, Caller caller) {
  return Unwind(carrier, caller);
}

engine::Site internal::UnwoundSite(Carrier& carrier, Caller caller, AccessKind kind,
                                   uint32_t size) {
  const uint32_t stack = Unwind(carrier, caller);
  const uint64_t key = base::Mix(stack, size << 8 | static_cast<uint32_t>(kind));
  return engine::Site{carrier.workspace->places.Get(
      key, [&] { return static_cast<uint32_t>(InternSite(stack, kind, size)); })};
}

}  // namespace racegate::runtime
