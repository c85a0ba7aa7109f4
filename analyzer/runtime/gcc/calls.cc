// The entry points with which GCC's -fsanitize=thread announces modules and functions.
//
// They keep the shadow call stack of abi.h, which the pass keeps inline.

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {
namespace {

// Pages of code whose module is registered. GCC reaches __tsan_init by a tail call, which hides the
// module, so each is registered when its first function runs.
constexpr int kPageBits = 12;
constexpr size_t kKnownPages = 1024;
constinit std::atomic<uintptr_t> known_pages[kKnownPages];

void RegisterCodeAt(Caller caller) {
  const auto address = static_cast<uintptr_t>(caller);
  const uintptr_t page = address >> kPageBits;
  std::atomic<uintptr_t>& known = known_pages[page % kKnownPages];
  if (known.load(std::memory_order_acquire) == page) [[likely]]
    return;
  RegisterModule(address, records::Coverage::kGccInstrumented);
  const Scope thread;
  if (!thread) return;
  MarkChecked(records::Coverage::kGccInstrumented);
  known.store(page, std::memory_order_release);
}

}  // namespace

RACEGATE_EXPORT void __tsan_init() {
  Activate();
  // The new module may lie where an unloaded one did. Its code runs only after this returns.
  for (std::atomic<uintptr_t>& known : known_pages) known.store(0, std::memory_order_relaxed);
}

RACEGATE_EXPORT void __tsan_func_entry(void* return_address) {
  RegisterCodeAt(RACEGATE_CALLER());
  const uintptr_t stack_pointer = Address(__builtin_dwarf_cfa());
  abi::StackContext* stack_context = __racegate_stack_context;
  // Frames that longjmp left behind.
  while (stack_context->top->stack_pointer <= stack_pointer &&
         this_os_thread.OnStack(stack_context->top->stack_pointer) &&
         this_os_thread.OnStack(stack_pointer)) {
    stack_context->top = stack_context->top->caller;
  }
  abi::Frame* frame = stack_context->top->callee;
  if (frame == nullptr) frame = __racegate_grow_stack();
  frame->return_address = Address(return_address);
  frame->stack_pointer = stack_pointer;
  frame->stack = 0;
  // Inside the allocator the frame may be a stand-in, which __tsan_func_exit would not find.
  if (frame->stack_context == __racegate_stack_context) frame->stack_context->top = frame;
}

RACEGATE_EXPORT void __tsan_func_exit() {
  abi::StackContext* stack_context = __racegate_stack_context;
  if (stack_context->top->caller != nullptr) stack_context->top = stack_context->top->caller;
}

}  // namespace racegate::runtime
