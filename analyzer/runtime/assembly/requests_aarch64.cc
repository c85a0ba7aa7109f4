// Serves what a trampoline cannot: turns a Request and the saved registers into runtime calls.

// lint-flags: --target=aarch64-linux-gnu

#include <sys/auxv.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "analyzer/abi/abi.h"
#include "analyzer/abi/assembly_hooks.h"
#include "analyzer/runtime/assembly/caller_frame.h"

namespace racegate::assembly {

using abi::AtomicOp;
using abi::Order;

// The stack as the trampoline leaves it.
struct SavedState {
  uint64_t general[31];
  const uint8_t* vectors;  // z0 to z31, then p0 to p15. Set only where there is SVE.
  uint64_t vector_size;
  uint64_t padding;
  uint64_t hook[4];  // x0, x1, x2 and x30.

  uint64_t General(uint32_t number) const {
    if (number == kRegister31) return 0;
    if (number == 30) return hook[3];
    return number < 3 ? hook[number] : general[number];
  }

  const uint8_t* Predicate(uint32_t number) const {
    return vectors + 32 * vector_size + number * (vector_size / 8);
  }

  bool IsActive(const Request& request, uint64_t lane) const {
    const uint64_t bit = lane << request.lane_shift;
    return (Predicate(request.predicate)[bit / 8] >> (bit % 8) & 1) != 0;
  }

  uint64_t Offset(const Request& request, uint64_t lane) const {
    const uint8_t* bytes = vectors + request.reg * vector_size + (lane << request.lane_shift);
    if (request.extension == Extension::kSignedWord) {
      return static_cast<uint64_t>(*reinterpret_cast<const int32_t*>(bytes));
    }
    if (request.extension == Extension::kUnsignedWord) {
      return *reinterpret_cast<const uint32_t*>(bytes);
    }
    return *reinterpret_cast<const uint64_t*>(bytes);
  }
};

namespace {

struct Comparand {
  uint64_t low = 0;
  uint64_t high = 0;
  bool operator==(const Comparand&) const = default;
};

// The atomic instruction or exclusive sequence that this thread has begun.
struct Bracket {
  bool open = false;
  Order order = Order::kRelaxed;
  bool has_result = true;
  Comparand expected;
  std::optional<Comparand> found;  // Where the registers will not tell.
};
constinit thread_local Bracket bracket __attribute__((tls_model("initial-exec")));

Comparand ReadComparand(const Request& request, const SavedState& state) {
  const uint64_t mask = ~uint64_t{0} >> (64 - (8 << request.lane_shift));
  const bool pair = request.memory_shift > request.lane_shift && request.reg != kRegister31;
  return {state.General(request.reg) & mask, pair ? state.General(request.reg + 1) & mask : 0};
}

// What a compare-and-swap is about to find, if it will load some of that into the zero register.
std::optional<Comparand> PeekComparand(uintptr_t address, const Request& request) {
  const bool pair = request.memory_shift > request.lane_shift;
  if (request.action != Action::kCompareBegin || request.reg + (pair ? 1 : 0) != kRegister31) {
    return std::nullopt;
  }
  const auto peek = [&](uintptr_t at) -> uint64_t {
    if (request.lane_shift == 0) return *std::bit_cast<const volatile uint8_t*>(at);
    if (request.lane_shift == 1) return *std::bit_cast<const volatile uint16_t*>(at);
    if (request.lane_shift == 2) return *std::bit_cast<const volatile uint32_t*>(at);
    return *std::bit_cast<const volatile uint64_t*>(at);
  };
  return Comparand{peek(address), pair ? peek(address + (1U << request.lane_shift)) : 0};
}

// Does nothing if a branch entered an exclusive sequence in its middle.
void EndBracket(AtomicOp op, Order order) {
  if (!bracket.open) return;
  bracket.open = false;
  (bracket.has_result ? __racegate_atomic_end : __racegate_atomic_end_without_result)(op, order);
}

void EndAsLoad() { EndBracket(AtomicOp::kLoad, OrderOf(Acquires(bracket.order), false)); }

void AnnounceLanes(uintptr_t site, uintptr_t address, const Request& request,
                   const SavedState& state) {
  const auto access = static_cast<abi::Access>(request.operation);
  const bool replicates = request.action == Action::kReplicate;
  const uint64_t size = uint64_t{replicates ? 1U : request.count} << request.memory_shift;
  uint64_t lanes = state.vector_size >> request.lane_shift;
  if (replicates && request.count < lanes) lanes = request.count;
  const uint64_t step = request.extension == Extension::kQuadword ? 2 : 1;

  // Lanes that follow one another in memory make one range.
  uintptr_t begin = 0;
  uintptr_t end = 0;
  for (uint64_t lane = 0; lane < lanes; lane += step) {
    if (!state.IsActive(request, lane)) continue;
    if (request.action == Action::kBroadcast) {
      __racegate_range_at(site, address, size, access);
      return;
    }
    const uintptr_t element =
        address + (request.action == Action::kGather ? state.Offset(request, lane) << request.scale
                                                     : lane * size);
    if (element != end) {
      if (begin != end) __racegate_range_at(site, begin, end - begin, access);
      begin = element;
    }
    end = element + size * step;
  }
  if (begin != end) __racegate_range_at(site, begin, end - begin, access);
}

// The lowest bit that is set in a predicate-as-counter gives the size of the elements that it
// counts, and the bits above give the count. Those elements are active or, with bit 15, the others.
void AnnounceCounted(uintptr_t site, uintptr_t address, const Request& request,
                     const SavedState& state) {
  const uint64_t counter = *reinterpret_cast<const uint16_t*>(state.Predicate(request.reg));
  if (counter % 16 == 0) return;
  const uint64_t counted_size = uint64_t{1} << std::countr_zero(counter);
  const uint64_t size = uint64_t{1} << request.memory_shift;
  const uint64_t stride = std::max(counted_size, size);
  const uint64_t all = request.count * state.vector_size;
  const uint64_t counted = (counter % std::bit_ceil(8 * state.vector_size) - counted_size) / 2;
  const uint64_t border = std::min(all, (counted + size - 1) & -size);
  const bool inverted = counter >> 15 != 0;
  const uint64_t begin = inverted ? border : 0;
  const uint64_t end = inverted ? all : border;
  const auto access = static_cast<abi::Access>(request.operation);
  if (stride == size) return __racegate_range_at(site, address + begin, end - begin, access);
  for (uint64_t at = begin; at < end; at += stride)
    __racegate_range_at(site, address + at, size, access);
}

__attribute__((target("sme"))) uint64_t StreamingVectorSize() {
  uint64_t size = 0;
  asm volatile("rdsvl %0, #1" : "=r"(size));
  return size;
}

void AnnounceArrayVector(uintptr_t site, uintptr_t address, const Request& request) {
  const uint64_t size = StreamingVectorSize();
  __racegate_range_at(site, address + request.count * size, size,
                      static_cast<abi::Access>(request.operation));
}

void AnnounceBulk(uintptr_t site, uintptr_t address, const Request& request,
                  const SavedState& state) {
  const uint64_t size = state.General(request.reg);
  if (request.count != kRegister31)
    __racegate_range_at(site, state.General(request.count), size, abi::Access::kRead);
  __racegate_range_at(site, address, size, abi::Access::kWrite);
}

void AnnounceZeroBlock(uintptr_t site, uintptr_t address) {
  const uint64_t size = uint64_t{4} << (__builtin_arm_rsr64("dczid_el0") & 15);
  __racegate_range_at(site, address & -size, size, abi::Access::kWrite);
}

const char* Describe(Blindness blindness) {
  switch (blindness) {
    case Blindness::kExclusives:
      return "assembly with exclusive accesses that cannot be followed";
    case Blindness::kInstruction:
      break;
  }
  return "an assembly instruction whose footprint is not known";
}

}  // namespace

#pragma GCC visibility push(hidden)
extern "C" {

// Bit 0: SVE. Bit 1: SME. Bit 2: the FFR in streaming mode. Bit 3: FPMR.
uint32_t __racegate_asm_features = 0;

__attribute__((constructor(101))) void __racegate_asm_detect_features() {
  constexpr int kSmeBit = 23;
  constexpr int kFullStreamingSetBit = 30;
  constexpr int kFpmrBit = 48;
  const uint64_t later = getauxval(AT_HWCAP2);
  __racegate_asm_features = ((getauxval(AT_HWCAP) & HWCAP_SVE) != 0 ? 1 : 0) |
                            (later >> kSmeBit & 1) << 1 | (later >> kFullStreamingSetBit & 1) << 2 |
                            (later >> kFpmrBit & 1) << 3;
}

void __racegate_asm_serve_miss(uintptr_t address, uint32_t shape, uintptr_t site,
                               const SavedState* state) {
  __racegate_miss_at(site & ~kSiteHasCaller, (site & kSiteHasCaller) != 0 ? state->General(30) : 0,
                     address, shape);
}

void __racegate_asm_serve_enter(uintptr_t slot, uintptr_t return_address) {
  abi::Frame* frame = __racegate_grow_stack();
  frame->return_address = return_address;
  frame->stack_pointer = slot;
  frame->stack = 0;
  // Inside the allocator the frame may be a stand-in, which no hook would find to pop it.
  if (frame->stack_context == __racegate_stack_context) frame->stack_context->top = frame;
}

void __racegate_asm_serve_request(uintptr_t address, uint64_t bits, uintptr_t site,
                                  const SavedState* state) {
  const CallerFrame frame((site & kSiteHasCaller) != 0 ? state->General(30) : 0, state);
  site &= ~kSiteHasCaller;
  const auto request = std::bit_cast<Request>(static_cast<uint32_t>(bits));
  const auto op = static_cast<AtomicOp>(request.operation);
  switch (request.action) {
    case Action::kContiguous:
      (request.reg != kRegister31 ? AnnounceCounted : AnnounceLanes)(site, address, request,
                                                                     *state);
      break;
    case Action::kReplicate:
    case Action::kBroadcast:
    case Action::kGather:
      AnnounceLanes(site, address, request, *state);
      break;
    case Action::kArrayVector:
      AnnounceArrayVector(site, address, request);
      break;
    case Action::kBulk:
      AnnounceBulk(site, address, request, *state);
      break;
    case Action::kZeroBlock:
      AnnounceZeroBlock(site, address);
      break;
    case Action::kFence:
      __racegate_fence(request.order);
      break;
    case Action::kStoreFence:
      __racegate_store_fence();
      break;
    case Action::kAtomicBegin:
    case Action::kCompareBegin:
      // An exclusive load does not know yet whether its store will release.
      __racegate_atomic_begin_at(
          site, address, 1U << request.memory_shift, op,
          op == AtomicOp::kUpdate ? OrderOf(Acquires(request.order), true) : request.order);
      bracket = {.open = true,
                 .order = request.order,
                 .has_result = request.count != 0,
                 .expected = ReadComparand(request, *state),
                 .found = PeekComparand(address, request)};
      break;
    case Action::kAtomicEnd:
      EndBracket(op, request.order);
      break;
    case Action::kCompareEnd:
      if (bracket.found.value_or(ReadComparand(request, *state)) == bracket.expected) {
        EndBracket(op, request.order);
      }
      EndAsLoad();
      break;
    case Action::kExclusiveStore:
      if (static_cast<uint32_t>(state->General(request.reg)) == 0) {
        EndBracket(op, OrderOf(Acquires(bracket.order), request.order == Order::kRelease));
      }
      EndAsLoad();
      break;
    case Action::kExclusiveLeave:
      EndAsLoad();
      break;
    case Action::kUnseen:
      __racegate_unseen_at(site, Describe(static_cast<Blindness>(request.count)));
      break;
  }
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace racegate::assembly
