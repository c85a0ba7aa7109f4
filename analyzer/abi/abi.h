// The contract between instrumented code and the runtime.
//
// The runtime names an access by the return address of the call that announces it. So every call
// carries the access's debug location, and is neither merged with another nor made a tail call.
//
// A call may be made at any point between the synchronizations that surround its access.

#ifndef RACEGATE_ANALYZER_ABI_ABI_H_
#define RACEGATE_ANALYZER_ABI_ABI_H_

#include <cstddef>
#include <cstdint>

namespace racegate::abi {

// Raised when an object file built before the change would be misread.
inline constexpr uint32_t kVersion = 2;

enum class Access : uint32_t { kRead, kWrite };
enum class AtomicOp : uint32_t { kLoad, kStore, kUpdate };
// The values of __ATOMIC_RELAXED and its siblings.
enum class Order : uint32_t { kRelaxed, kConsume, kAcquire, kRelease, kAcqRel, kSeqCst };

constexpr bool Acquires(Order order) {
  return order != Order::kRelaxed && order != Order::kRelease;
}

struct StackContext;

// One level of the shadow call stack. A function that accesses memory or makes a call runs:
//
//   entry:  stack_context = __racegate_stack_context; frame = stack_context->top->callee;
//           if (!frame) { frame = __racegate_grow_stack(); stack_context = frame->stack_context; }
//           frame->return_address = ...; frame->stack_pointer = ...;
//           frame->stack = 0; stack_context->top = frame;
//   return: stack_context->top = frame->caller;
//   landing pad, or after a call that returns twice: stack_context->top = frame;
//
// Unwinding needs no cleanup: the runtime drops dead frames by their stack pointers.
struct Frame {
  Frame* callee;
  Frame* caller;
  StackContext* stack_context;
  uint64_t stack;  // The runtime's number for the calls up to here, once it has needed one.
  uintptr_t return_address;
  uintptr_t stack_pointer;  // Any address in the function's own machine frame.
};

// The same-epoch filter says which bytes the thread has already announced since it last
// synchronized. An access to those needs no call. For each block of memory it has two bitmaps, in
// which a bit is set while a read, or a write, of that byte must still be announced:
//
//   entry = stack_context->filter[address / kFilterBlockBytes % kFilterEntries];
//   if (entry.last_byte != (address | (kFilterBlockBytes - 1)) ||
//       (LoadUnaligned(entry.bitmaps + address / 8 + (writes ? kWriteBitmap : 0)) >> address % 8 &
//        ((1 << size) - 1)) != 0) {
//     stack_context->miss(address, ProbeShape(access, size));
//   }
//
// That sequence is a probe. Each bitmap is followed by a word of set bits, so an access that runs
// past its block misses. An entry may change in any call, and so must be loaded again after one.
struct FilterEntry {
  uintptr_t last_byte;
  uintptr_t bitmaps;
};
inline constexpr int kFilterBlockBits = 11;
inline constexpr uintptr_t kFilterBlockBytes = uintptr_t{1} << kFilterBlockBits;
inline constexpr size_t kFilterEntries = 8192;
inline constexpr size_t kWriteBitmap = kFilterBlockBytes / 8 + sizeof(uint64_t);

// The most bytes that one load from a bitmap covers, and that one miss announces.
inline constexpr uint32_t kMaxInlineSize = 56;
inline constexpr uint32_t kMaxProbeSize = 256;

constexpr uint32_t ProbeShape(Access access, uint32_t size) {
  return size << 1 | static_cast<uint32_t>(access);
}

using MissHandler = __attribute__((preserve_most)) void (*)(uintptr_t address, uint32_t shape);

inline constexpr uintptr_t kAllocating = 1;

// The state of one machine stack: a thread's, a fiber's or a signal handler's. A function may keep
// the pointer for its whole activation, even if its fiber moves to another thread.
struct StackContext {
  Frame* top;
  MissHandler miss;
  // Set to the pointer just before free, realloc or operator delete: the release is then a write.
  // Set to kAllocating just before malloc, operator new or the like, to the same effect.
  uintptr_t freeing;
  alignas(64) FilterEntry filter[kFilterEntries];
};

// One loop of a summary. The stride may be negative or zero; a count of zero means no access.
struct Dimension {
  int64_t stride;
  uint64_t count;
};
inline constexpr uint32_t kMaxDimensions = 6;

}  // namespace racegate::abi

#pragma GCC visibility push(default)
extern "C" {

// Never null.
extern __thread racegate::abi::StackContext* __racegate_stack_context
    __attribute__((tls_model("initial-exec")));

// Called by a constructor of every instrumented object file, before its other constructors.
void __racegate_module_init(uint32_t abi_version);

// Returns the callee of the top frame, which it creates along with the stack context if need be.
racegate::abi::Frame* __racegate_grow_stack();

// Frame's entry and return, out of line.
racegate::abi::Frame* __racegate_enter(uintptr_t return_address);
void __racegate_leave(racegate::abi::Frame* frame);

// A probe, out of line. `shape` is a ProbeShape. Each power of two up to 16 also has functions of
// its own, such as __racegate_read4(address) and __racegate_write16(address).
void __racegate_probe(uintptr_t address, uint32_t shape);

// `size` bytes, possibly none.
void __racegate_range(uintptr_t address, uint64_t size, racegate::abi::Access access);

// `size` bytes at address + i0 * stride0 + i1 * stride1 + ..., for every i below its count. The
// dimensions may come in any order; the runtime sorts them and joins those that are contiguous.
void __racegate_strided(uintptr_t address, uint64_t size, racegate::abi::Access access,
                        const racegate::abi::Dimension* dimensions, uint32_t dimension_count);

// Bracket one atomic instruction, with nothing else between them. `begin` takes the strongest
// operation and order that can result; `end` takes those that did, so a compare-exchange that
// failed ends as a load with its failure order.
void __racegate_atomic_begin(uintptr_t address, uint32_t size, racegate::abi::AtomicOp op,
                             racegate::abi::Order order);
void __racegate_atomic_end(racegate::abi::AtomicOp op, racegate::abi::Order order);

// Begins a weak compare-exchange, as an update. If it returns 1, that must fail, whatever it
// reads.
uint32_t __racegate_weak_exchange_begin(uintptr_t address, uint32_t size,
                                        racegate::abi::Order order);

// A fence between threads; not a signal fence.
void __racegate_fence(racegate::abi::Order order);
// Orders the thread's earlier writes, and none of its earlier reads, before its later atomic
// writes.
void __racegate_store_fence();

// Code is about to touch memory in a way that cannot be described. `what` is a constant string.
void __racegate_unseen(const char* what);

// For assembly: the same calls, where `pc` stands for the return address.
// A function that has pushed no frame gives a miss its `return_address`, and any other 0.
void __racegate_miss_at(uintptr_t pc, uintptr_t return_address, uintptr_t address, uint32_t shape);
void __racegate_range_at(uintptr_t pc, uintptr_t address, uint64_t size,
                         racegate::abi::Access access);
void __racegate_atomic_begin_at(uintptr_t pc, uintptr_t address, uint32_t size,
                                racegate::abi::AtomicOp op, racegate::abi::Order order);
// Ends an atomic that throws away what it read, so that only a full fence orders that read.
void __racegate_atomic_end_without_result(racegate::abi::AtomicOp op, racegate::abi::Order order);
void __racegate_unseen_at(uintptr_t pc, const char* what);

// A local variable begins its life, in a function that opens a window.
void __racegate_fresh_local(uintptr_t address, uint64_t size);

// A GoogleTest test begins, before its fixture is built; or it ends, with both names null.
void __racegate_test(const char* suite, const char* name);
// A test of doctest or Catch2 begins; it ends as above. Catch2 gives its getResultCapture, and its
// RunContext::getCurrentTestName for libstdc++ and for libc++. Those three may be null.
void __racegate_doctest_test(const char* name);
void __racegate_catch2_test(void* (*get_run)(), void* libstdcxx_name, void* libcxx_name,
                            void (*operator_delete)(void*));

}  // extern "C"
#pragma GCC visibility pop

#endif  // RACEGATE_ANALYZER_ABI_ABI_H_
