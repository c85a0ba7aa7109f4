// The inline sequences of abi.h as functions, for code in which they would cost too much stack,
// compile time or exactness.

#include <atomic>
#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/accesses/accesses.h"
#include "analyzer/runtime/accesses/stack_context.h"
#include "analyzer/runtime/api/caller.h"

namespace abi = racegate::abi;
namespace runtime = racegate::runtime;

abi::Frame* __racegate_enter(uintptr_t return_address) {
  abi::Frame* frame = __racegate_stack_context->top->callee;
  if (frame == nullptr) [[unlikely]]
    frame = runtime::GrowStack(RACEGATE_CALLER());
  frame->return_address = return_address;
  frame->stack_pointer = runtime::Address(__builtin_dwarf_cfa());
  frame->stack = 0;
  // A signal handler must not find the frame half filled.
  std::atomic_signal_fence(std::memory_order_release);
  frame->stack_context->top = frame;
  return frame;
}

void __racegate_leave(abi::Frame* frame) { frame->stack_context->top = frame->caller; }

void __racegate_probe(uintptr_t address, uint32_t shape) {
  runtime::Probe(RACEGATE_CALLER(), address, shape);
}

#define RACEGATE_PROBE(name, access, size)                                     \
  RACEGATE_EXPORT void __racegate_##name##size(uintptr_t address) {            \
    runtime::Probe(RACEGATE_CALLER(), address, abi::ProbeShape(access, size)); \
  }
#define RACEGATE_PROBES(size)                    \
  RACEGATE_PROBE(read, abi::Access::kRead, size) \
  RACEGATE_PROBE(write, abi::Access::kWrite, size)

RACEGATE_PROBES(1)
RACEGATE_PROBES(2)
RACEGATE_PROBES(4)
RACEGATE_PROBES(8)
RACEGATE_PROBES(16)
