// ucontext fibers. A fiber's accesses are those of the thread that runs it, but each machine stack
// needs a stack context of its own.
//
// All the work comes before a switch, which is a tail call: a context may be resumed many times, so
// it must hold no frame of ours.

#include <ucontext.h>

#include <array>
#include <cstdarg>
#include <cstdint>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/accesses/stack_context.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/process/signals.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

// A stack that nobody runs on keeps its stack context here, until a new fiber is made on its bytes.
// So the number of stack contexts is bounded by the addresses that stacks have had, not by the
// fibers made.
struct MachineStack {
  uintptr_t begin;
  StackContext* parked;
};
using MachineStacks = base::OrderedMap<uintptr_t, MachineStack>;  // By their ends; disjoint.

constinit base::SpinLock machine_stacks_lock;
constinit base::Lazy<MachineStacks> fiber_stacks;
// Apart, since a fiber's stack may be a local variable.
constinit base::Lazy<MachineStacks> thread_stacks;

MachineStack* FindMachineStack(uintptr_t stack_pointer) {
  for (MachineStacks* stacks : {&*fiber_stacks, &*thread_stacks}) {
    const auto found = stacks->lower_bound(stack_pointer);
    if (found != stacks->end() && found->second.begin < stack_pointer) return &found->second;
  }
  return nullptr;
}

void AddMachineStack(MachineStacks& stacks, uintptr_t begin, uintptr_t end) {
  StackContext* kept = nullptr;
  for (auto at = stacks.upper_bound(begin); at != stacks.end() && at->second.begin < end;) {
    // Fibers that take turns on one stack, and copy it, go on sharing its stack context.
    if (at->first == end && at->second.begin == begin) {
      kept = at->second.parked;
    } else if (at->second.parked != nullptr) {
      ReturnStackContext(*at->second.parked);
    }
    at = stacks.erase(at);
  }
  if (kept != nullptr) kept->top = &kept->root;
  stacks[end] = {begin, kept};
}

uintptr_t StackPointerOf(const ucontext_t& context) {
#if defined(__x86_64__)
  return context.uc_mcontext.gregs[REG_RSP];
#else
  return context.uc_mcontext.sp;
#endif
}

void SwitchStacks(uintptr_t stack_pointer, const ucontext_t& target) {
  const Scope thread;
  if (!thread || this_os_thread.announces_fibers) return;
  Flush(*thread);
  const OsThread& os_thread = this_os_thread;
  const std::lock_guard hold(machine_stacks_lock);
  if (FindMachineStack(stack_pointer) == nullptr && os_thread.OnStack(stack_pointer)) {
    AddMachineStack(*thread_stacks, os_thread.stack_begin, os_thread.stack_end);
  }
  MachineStack* from = FindMachineStack(stack_pointer);
  MachineStack* to = FindMachineStack(StackPointerOf(target));
  if (from == to) return;
  StackContext* left =
      SwapStackContext(to != nullptr ? std::exchange(to->parked, nullptr) : nullptr);
  // What was parked there belonged to an earlier user of these addresses.
  StackContext* stale = from != nullptr ? std::exchange(from->parked, left) : nullptr;
  if (stale != nullptr) ReturnStackContext(*stale);
}

constexpr size_t kMostFiberArguments = 32;

template <size_t>
using FiberArgument = uintptr_t;

// libc goes on to the linked context by itself once this returns.
template <size_t... kIndex>
void RunFiber(void (*routine)(FiberArgument<kIndex>...), const ucontext_t* link,
              FiberArgument<kIndex>... arguments) {
  routine(arguments...);
  if (link != nullptr) SwitchStacks(StackPointer(), *link);
}

template <size_t... kIndex>
void MakeFiber(ucontext_t* context, void (*routine)(),
               const std::array<uintptr_t, kMostFiberArguments>& arguments,
               std::index_sequence<kIndex...>) {
  RACEGATE_REAL(makecontext)(context, reinterpret_cast<void (*)()>(&RunFiber<kIndex...>),
                             2 + sizeof...(kIndex), routine, context->uc_link,
                             arguments[kIndex]...);
}

}  // namespace

RACEGATE_INTERCEPTOR(void, makecontext, ucontext_t* context, void (*routine)(), int count, ...) {
  std::array<uintptr_t, kMostFiberArguments> arguments{};
  if (std::cmp_greater(count, arguments.size())) GiveUp("makecontext has more than 32 arguments");
  va_list rest;
  va_start(rest, count);
  for (int i = 0; i < count; ++i) arguments[i] = va_arg(rest, uintptr_t);
  va_end(rest);
  if (const Scope thread; thread) {
    const uintptr_t begin = Address(context->uc_stack.ss_sp);
    const std::lock_guard hold(machine_stacks_lock);
    AddMachineStack(*fiber_stacks, begin, begin + context->uc_stack.ss_size);
  }
  MakeFiber(context, routine, arguments, std::make_index_sequence<kMostFiberArguments>());
}

RACEGATE_INTERCEPTOR(int, swapcontext, ucontext_t* saved, const ucontext_t* target) {
  SwitchStacks(Address(__builtin_dwarf_cfa()), *target);
  const auto real = RACEGATE_REAL_AS(int (*)(ucontext_t*, const ucontext_t*), swapcontext);
  [[clang::musttail]] return real(saved, target);
}

RACEGATE_INTERCEPTOR(int, setcontext, const ucontext_t* target) {
  LeaveSignalHandlers();
  SwitchStacks(Address(__builtin_dwarf_cfa()), *target);
  return RACEGATE_REAL(setcontext)(target);
}

}  // namespace racegate::runtime
