#include "analyzer/runtime/interceptors/clones.h"

#include <sched.h>
#include <sys/syscall.h>

#include <bit>
#include <cstddef>
#include <cstdint>

#include "analyzer/abi/abi.h"
#include "analyzer/base/allocator.h"
#include "analyzer/base/system_call.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/process/ending.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/registry.h"

namespace racegate::runtime {

namespace {

// With either, the child does not get a copy of its thread's state.
constexpr uint64_t kUnlikeFork = CLONE_VM | CLONE_SETTLS;

// More than programs give. Only the pages that are used cost memory.
constexpr size_t kChildStackBytes = size_t{64} << 20;

struct CloneStart {
  int (*routine)(void*);
  void* argument;
};

int RunClonedProcess(void* copied) {
  const auto [routine, argument] = *static_cast<CloneStart*>(copied);
  AfterForkInChild();
  const int status = routine(argument);
  // libc now ends this thread with a raw system call.
  EndProcessIfLastThread(status);
  return status;
}

// The runtime's state for a thread is thread-local, and cannot serve two at once.
void AbandonThisThread(Caller caller) {
  ReportLoss(caller,
             "clone was called with CLONE_VM and without CLONE_VFORK, so the child shares this "
             "thread's thread-local storage; nothing was checked from then on");
  SetPaused(true);
  if (const Scope thread; thread) Flush(*thread);
  if (this_os_thread.GetState() == OsThread::State::kOutside)
    this_os_thread.state = OsThread::State::kMuted;
}

}  // namespace

void EndProcessIfLastThread(int status) {
  if (!IsActive() || !OwnsRecordFile() || program_os_threads != 1) return;
  Finish(records::Ending::kExit, status);
  // The runtime's own threads would keep the process alive.
  base::SystemCall(SYS_exit_group, status);
}

bool ActsAsFork(long number, long first, long second) {
#if defined(SYS_fork)
  if (number == SYS_fork) return true;
#endif
  if (number == SYS_clone) return (first & kUnlikeFork) == 0 && second == 0;
  // The start of the kernel's clone_args, which older headers lack.
  constexpr long kClone3 = 435;
  struct Arguments {
    uint64_t flags, descriptor, child_id, parent_id, exit_signal, stack;
  };
  const auto* arguments = std::bit_cast<const Arguments*>(first);
  return number == kClone3 && arguments != nullptr && second >= long{sizeof *arguments} &&
         (arguments->flags & kUnlikeFork) == 0 && arguments->stack == 0;
}

// As in libc, the last three arguments are taken whether or not they were given.
RACEGATE_INTERCEPTOR(int, clone, int (*routine)(void*), void* stack, int flags, void* argument,
                     pid_t* parent_id, void* storage, pid_t* child_id) {
  const auto real_clone = [&, real = RACEGATE_REAL(clone)](int (*start)(void*), void* given) {
    return real(start, stack, flags, given, parent_id, storage, child_id);
  };
  if (!IsActive() || routine == nullptr || stack == nullptr || (flags & CLONE_SETTLS) != 0)
    return real_clone(routine, argument);
  if ((flags & CLONE_VM) == 0) {
    CloneStart start{routine, argument};
    // The stack that was given may have no room for the runtime: GoogleTest's has two pages.
    auto* own_stack = static_cast<char*>(base::MapPages(kChildStackBytes));
    stack = own_stack + kChildStackBytes;
    // Only the parent returns.
    const int child = ForkWithoutHandlers([&] { return real_clone(RunClonedProcess, &start); });
    base::UnmapPages(own_stack, kChildStackBytes);
    return child;
  }
  if ((flags & CLONE_VFORK) == 0) {
    AbandonThisThread(RACEGATE_CALLER());
    return real_clone(routine, argument);
  }
  // The child stands in for this thread until it ends or execs, perhaps deep in calls.
  abi::StackContext* stack_context = this_os_thread.stack_context;
  abi::Frame* top = stack_context != nullptr ? stack_context->top : nullptr;
  const int child = real_clone(routine, argument);
  if (stack_context != nullptr) stack_context->top = top;
  return child;
}

}  // namespace racegate::runtime
