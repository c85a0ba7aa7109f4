// The inline sequences of abi.h as functions, for code in which they would cost too much stack,
// compile time or exactness.

#include <atomic>
#include <bit>
#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/strand.h"

namespace racegate::runtime {
namespace {

__attribute__((always_inline)) inline void ProbeFromCall(Caller caller, uintptr_t address,
                                                         uint32_t shape) {
  const abi::Frame& frame = *__racegate_strand->top;
  const auto pc = static_cast<uintptr_t>(caller);
  const uint64_t element = std::rotr(address, static_cast<int>(shape >> 4 & 0xf));
  // The top byte gives each misalignment a slot of its own.
  const uint64_t site = abi::StackHash(frame.hash, pc) + (element >> 56);
  const uint64_t position = element + (site << abi::kMarkBits);
  const uint64_t mark = position % abi::kMarks;
  abi::Strand* strand = frame.strand;  // Null where the runtime is off, as in an allocator.
  if (strand != nullptr && strand->keys[mark >> abi::kMarkBits] == position >> abi::kMarkBits)
      [[likely]] {
    strand->marks[mark] = 1;
  } else {
    __racegate_miss_at(pc, address, position, shape);
  }
}

}  // namespace
}  // namespace racegate::runtime

namespace abi = racegate::abi;
namespace runtime = racegate::runtime;

uintptr_t __racegate_enter(uintptr_t return_address) {
  abi::Frame* top = __racegate_strand->top;
  if (top->strand != nullptr && top->strand->recursing != 0) {
    top->strand->recursing = 0;
    return runtime::Address(top) + abi::kSharedFrame;
  }
  abi::Frame* frame = top->callee;
  if (frame == nullptr) [[unlikely]]
    frame = runtime::GrowStack(RACEGATE_CALLER());
  frame->return_address = return_address;
  frame->stack_pointer = runtime::Address(__builtin_dwarf_cfa());
  frame->hash = abi::StackHash(frame->caller->hash, return_address);
  // A signal handler must not find the frame half filled.
  std::atomic_signal_fence(std::memory_order_release);
  frame->strand->top = frame;
  return runtime::Address(frame);
}

void __racegate_leave(uintptr_t activation) {
  auto* frame = std::bit_cast<abi::Frame*>(activation & ~abi::kSharedFrame);
  frame->strand->top = (activation & abi::kSharedFrame) != 0 ? frame : frame->caller;
}

void __racegate_probe(uintptr_t address, uint32_t shape) {
  runtime::ProbeFromCall(RACEGATE_CALLER(), address, shape);
}

#define RACEGATE_PROBE(name, access, size)                                            \
  RACEGATE_EXPORT void __racegate_##name##size(uintptr_t address) {                   \
    runtime::ProbeFromCall(RACEGATE_CALLER(), address,                                \
                           abi::ProbeShape(access, std::countr_zero(size##U), size)); \
  }
#define RACEGATE_PROBES(size)                    \
  RACEGATE_PROBE(read, abi::Access::kRead, size) \
  RACEGATE_PROBE(write, abi::Access::kWrite, size)

RACEGATE_PROBES(1)
RACEGATE_PROBES(2)
RACEGATE_PROBES(4)
RACEGATE_PROBES(8)
RACEGATE_PROBES(16)
