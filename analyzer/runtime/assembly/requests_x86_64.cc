// Serves what the trampoline cannot: turns a Request and the saved registers into runtime calls.

// lint-flags: --target=x86_64-linux-gnu

#include <bit>
#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/abi/x86/hooks.h"
#include "analyzer/runtime/assembly/caller_frame.h"

namespace racegate::assembly::x86 {

// The stack as the trampoline leaves it.
struct SavedState {
  uint64_t scratch[4];
  uint64_t rdx;
  uint64_t rcx;
  uint64_t rax;
  uint64_t flags;
  uintptr_t site;
  HookFrame hook;

  uintptr_t ReturnAddress(const Request& request) const {
    if (request.caller == 0) return 0;
    return *std::bit_cast<const uintptr_t*>(std::bit_cast<uintptr_t>(&hook) + request.caller);
  }
};

namespace {

using abi::Access;
using abi::AtomicOp;
using abi::Order;

// Of one, two, four or eight bytes.
int64_t ReadSigned(const void* bytes, uint64_t size) {
  uint64_t value = 0;
  for (uint64_t i = 0; i < size; ++i)
    value |= uint64_t{static_cast<const volatile uint8_t*>(bytes)[i]} << 8 * i;
  const uint64_t unused = 64 - 8 * size;
  return static_cast<int64_t>(value << unused) >> unused;
}

bool IsActive(const Request& request, const HookFrame& hook, uint64_t lane) {
  if (request.mask_is_vector != 0) return hook.mask[(lane + 1) * request.size - 1] >> 7 != 0;
  return (hook.mask[lane / 8] >> lane % 8 & 1) != 0;
}

void AnnounceLanes(uintptr_t address, const Request& request, const SavedState& state) {
  const auto access = static_cast<Access>(request.writes);
  const uint64_t size = request.size;
  const uint64_t index_size = request.indices_are_wide != 0 ? 8 : 4;
  // Lanes that follow one another in memory make one range.
  uintptr_t begin = address;
  uintptr_t end = address;
  for (uint64_t lane = 0; lane < request.lanes; ++lane) {
    if (!IsActive(request, state.hook, lane)) continue;
    uintptr_t element = address + lane * size;
    if (request.action == Action::kPacked) element = end;
    if (request.action == Action::kBroadcast) element = end = address;
    if (request.action == Action::kGather) {
      element = address + request.scale * static_cast<uint64_t>(ReadSigned(
                                              &state.hook.indices[lane * index_size], index_size));
    }
    if (element != end) {
      __racegate_range_at(state.site, begin, end - begin, access);
      begin = element;
    }
    end = element + size;
  }
  __racegate_range_at(state.site, begin, end - begin, access);
}

void AnnounceString(const Request& request, const SavedState& state) {
  constexpr uint64_t kDirectionFlag = 1 << 10;
  const auto operation = static_cast<StringOp>(request.operation);
  const uint64_t size = request.size;
  const bool descends = (state.flags & kDirectionFlag) != 0;
  const auto element = [&](uintptr_t first, uint64_t index) {
    return descends ? first - index * size : first + index * size;
  };
  const auto read = [&](uintptr_t first, uint64_t index) {
    return ReadSigned(std::bit_cast<const void*>(element(first, index)), size);
  };
  uint64_t count = request.repeat == Repeat::kOnce ? 1 : state.rcx;
  for (uint64_t i = 0; operation >= StringOp::kCompare && i + 1 < count; ++i) {
    const int64_t other =
        operation == StringOp::kScan ? ReadSigned(&state.rax, size) : read(state.hook.rsi, i);
    if ((read(state.hook.rdi, i) == other) != (request.repeat == Repeat::kWhileEqual))
      count = i + 1;
  }
  const auto announce = [&](uintptr_t first, Access access) {
    __racegate_range_at(state.site, descends ? element(first, count - 1) : first, count * size,
                        access);
  };
  if (operation != StringOp::kStore && operation != StringOp::kScan)
    announce(state.hook.rsi, Access::kRead);
  if (operation != StringOp::kLoad)
    announce(state.hook.rdi, operation <= StringOp::kStore ? Access::kWrite : Access::kRead);
}

// All else that x86-64 does is at least as strong as this.
Order OrderOf(AtomicOp op) {
  if (op == AtomicOp::kUpdate) return Order::kSeqCst;
  return op == AtomicOp::kLoad ? Order::kAcquire : Order::kRelease;
}

}  // namespace

extern "C" __attribute__((visibility("hidden"))) void __racegate_asm_serve(
    uintptr_t address, uint64_t bits, const SavedState* state) {
  const auto request = std::bit_cast<Request>(bits);
  if (request.in_thread_block != 0)
    address += reinterpret_cast<uintptr_t>(__builtin_thread_pointer());
  if (request.indexes_bits != 0) {
    const uint64_t size = request.size;
    address += (ReadSigned(state->hook.mask, size) >> std::countr_zero(8 * size)) * size;
  }
  const auto access = static_cast<Access>(request.writes);
  if (request.action == Action::kPlain && request.is_large == 0) {
    return __racegate_miss_at(state->site, state->ReturnAddress(request), address,
                              abi::ProbeShape(access, request.size));
  }
  const CallerFrame frame(state->ReturnAddress(request), state);
  const auto op = static_cast<AtomicOp>(request.operation);
  switch (request.action) {
    case Action::kPlain:
      return __racegate_range_at(state->site, address, request.size, access);
    case Action::kLanes:
    case Action::kPacked:
    case Action::kBroadcast:
    case Action::kGather:
      return AnnounceLanes(address, request, *state);
    case Action::kString:
      return AnnounceString(request, *state);
    case Action::kAtomicBegin:
      return __racegate_atomic_begin_at(state->site, address, request.size, op, OrderOf(op));
    case Action::kAtomicEnd:
      return __racegate_atomic_end(op, OrderOf(op));
    case Action::kFence:
      return __racegate_fence(static_cast<Order>(request.operation));
    case Action::kStoreFence:
      return __racegate_store_fence();
  }
}

}  // namespace racegate::assembly::x86
