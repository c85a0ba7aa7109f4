#include "analyzer/instrument/assembly/differential/recorder.h"

namespace abi = racegate::abi;
using racegate::assembly::recorder;

namespace {

void Clobber() { ClobberMachine(__racegate_asm_features != 0); }

}  // namespace

__thread abi::StackContext* __racegate_stack_context = &recorder.stack_context;

// Each form ends with a jump, whose target is of no interest.
extern "C" __attribute__((naked)) void __racegate_check_indirect_call() { asm("ret"); }

void __racegate_module_init(uint32_t abi_version) {
  if (abi_version != abi::kVersion) abort();
}

__attribute__((constructor)) static void SetUpStack() {
  static abi::Frame frame;
  frame.stack_context = &recorder.stack_context;
  frame.stack = racegate::assembly::kStack;
  recorder.stack_context.top = &frame;
}

// The stubs are not functions, so no hook knows a caller.
abi::Frame* __racegate_grow_stack() { abort(); }

void __racegate_range_at(uintptr_t /*pc*/, uintptr_t address, uint64_t size, abi::Access access) {
  recorder.Note(address, size, 1 << static_cast<int>(access));
  Clobber();
}

void __racegate_miss_at(uintptr_t pc, uintptr_t /*return_address*/, uintptr_t address,
                        uint32_t shape) {
  recorder.Miss(pc, address, shape);
  Clobber();
}

void __racegate_atomic_begin_at(uintptr_t /*pc*/, uintptr_t address, uint32_t size,
                                abi::AtomicOp /*op*/, abi::Order /*order*/) {
  recorder.Begin(address, size);
  Clobber();
}

void __racegate_atomic_end(abi::AtomicOp op, abi::Order /*order*/) {
  recorder.End(op);
  Clobber();
}

void __racegate_atomic_end_without_result(abi::AtomicOp op, abi::Order order) {
  __racegate_atomic_end(op, order);
}

void __racegate_fence(abi::Order /*order*/) { Clobber(); }

void __racegate_store_fence() { Clobber(); }

void __racegate_unseen_at(uintptr_t /*pc*/, const char* /*what*/) { recorder.stray = true; }
