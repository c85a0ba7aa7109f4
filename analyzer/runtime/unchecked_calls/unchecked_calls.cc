#include "analyzer/runtime/unchecked_calls/unchecked_calls.h"

#include <unwind.h>

#include <bit>
#include <cerrno>
#include <optional>
#include <string_view>
#include <utility>

#include "analyzer/abi/calls.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/context/access_context.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/machine_code/machine_code.h"
#include "analyzer/runtime/modules/code_origin.h"
#include "analyzer/runtime/modules/known_calls.h"
#include "analyzer/runtime/modules/linker_stubs.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/stacks/unwinder.h"
#include "analyzer/runtime/threads/os_thread.h"

uintptr_t __racegate_known_calls[racegate::abi::kKnownCalls];

namespace racegate::runtime {

namespace {

using records::Tag;
using records::Type;

// How unchecked code came to run.
struct Entering {
  std::string_view how;
  uint32_t stack;
  TextId test;
};

constexpr std::string_view kCalledBesideThread = "called while another thread could run";
constexpr std::string_view kCalledInWindow = "called inside a window";
constexpr std::string_view kStartedAsThread = "started as a thread";
constexpr std::string_view kCalledAndStartedThread = "started a thread during this call";

// A call through a PLT entry that the loader was about to bind.
struct LazyCall {
  uintptr_t stub;
  const Module* module;
  Entering entering;
};

constinit base::SpinLock calls_lock;
constinit base::Lazy<base::HashSet<uint64_t>> calls_dealt_with;
constinit base::Lazy<base::Vector<LazyCall>> lazy_calls;

enum class Subject : uint8_t { kCall, kLazyCall, kCreatorStack, kDescribedCode };

bool IsNews(Subject subject, uint64_t first, uint64_t second) {
  const uint64_t key =
      base::Mix(base::Mix(module_generation + static_cast<uint64_t>(subject), first), second);
  const std::lock_guard hold(calls_lock);
  return calls_dealt_with->insert(key).second;
}

uintptr_t InnermostAddress(uint32_t stack) { return stack != 0 ? NodeOf(stack).return_address : 0; }

Fields DescribeCode(const CodeOrigin& origin, uintptr_t address) {
  Fields code;
  if (origin.module != nullptr) code.Text(Tag::kPath, origin.module->path);
  code.Text(Tag::kName, origin.archive);
  code.Text(Tag::kText, origin.object);
  code.Stack(PushFrame(0, address + 1));
  return code;
}

struct ReachedCode : CodeOrigin {
  bool may_change = false;
};

// For an address that control reaches. Machine code counts as instrumented once it is patched,
// which this does if need be.
ReachedCode Reach(uintptr_t address, bool has_caller = true) {
  ReachedCode code{OriginOf(address)};
  // Even what is instrumented may be assembly that nothing has shown to be code yet.
  const Patched patched = PatchCodeAt({address, has_caller ? 1U : 0U});
  if (patched != Patched::kNo) code.sort = CodeOrigin::Sort::kInstrumented;
  code.may_change = patched == Patched::kForNow;
  return code;
}

// Returns whether the code is unchecked, and not exempt. Names a system archive.
bool IsGap(const CodeOrigin& origin) {
  if (origin.sort == CodeOrigin::Sort::kSystem && !origin.archive.empty()) {
    Remark(Type::kSystemArchive, 0, origin.archive);
  }
  return origin.sort == CodeOrigin::Sort::kUnchecked;
}

void RecordCall(const CodeOrigin& origin, uintptr_t target, const Entering& entering) {
  if (!IsNews(Subject::kCall, InnermostAddress(entering.stack), target)) return;
  Record record(Type::kUncheckedCall);
  record.Nested(Tag::kCode, DescribeCode(origin, target));
  record.Text(Tag::kText, entering.how);
  record.Stack(entering.stack);
  record.Text(Tag::kTest, TextOf(entering.test));
  record.Write();
}

// Returns false if it must wait for the loader.
bool CheckCall(uintptr_t target, const Entering& entering) {
  const std::optional<uintptr_t> function = FollowStubs(target);
  if (!function) return false;
  if (const CodeOrigin origin = Reach(*function); IsGap(origin)) {
    RecordCall(origin, *function, entering);
  }
  return true;
}

void CheckCallOnceBound(uintptr_t target, const Entering& entering) {
  if (CheckCall(target, entering) ||
      !IsNews(Subject::kLazyCall, InnermostAddress(entering.stack), target)) {
    return;
  }
  const LazyCall call{target, FindModule(target), entering};
  const std::lock_guard hold(calls_lock);
  lazy_calls->push_back(call);
}

void LookAtCall(Thread& thread, const CallCheck& call) {
  if (call.memo != nullptr && call.target == abi::kUnsanitizedEntry) {
    Remark(Type::kUnsanitized, PushFrame(0, call.site), {});
    return Remember(call, CallState::kSettled);
  }
  CheckLazyCalls();
  const uintptr_t target = NamedTarget(call.target);
  const std::optional<uintptr_t> function = FollowStubs(target);
  const CallSite site = CallSiteOf(call.site);
  if (function) {
    const ReachedCode code = Reach(*function, site.passes_caller);
    if (code.may_change) return;
    if (!IsGap(code)) return Remember(call, CallState::kSettled);
  }
  if (!CouldRace(thread)) {
    if (function) Remember(call, CallState::kHarmlessSoFar);
    return;
  }
  CheckCallOnceBound(target,
                     {thread.window != nullptr ? kCalledInWindow : kCalledBesideThread,
                      PushFrame(CallersOf(*thread.os_thread), site.return_address), CurrentTest()});
  Remember(call, CallState::kSettled);
}

// The start of the function that a call returns to, or else an address in it.
uintptr_t FunctionOfFrame(uintptr_t return_address) {
  const void* start = _Unwind_FindEnclosingFunction(std::bit_cast<void*>(return_address));
  return start != nullptr ? Address(start) : return_address - 1;
}

struct UncheckedFrame {
  CodeOrigin origin;
  uintptr_t function;
};

// Records the unchecked frames of an unwound stack that instrumented code has called. Those outside
// all instrumented frames are a driver's, which nothing that we check has called.
void CheckCreatorStack(uint32_t stack, uint32_t shadow_stack) {
  base::Vector<UncheckedFrame> frames;
  const auto record_frames = [&](uint32_t callers) {
    for (; !frames.empty(); frames.pop_back()) {
      RecordCall(frames.back().origin, frames.back().function,
                 {kCalledAndStartedThread, callers, CurrentTest()});
    }
  };
  bool met_instrumented = false;
  for (; stack != 0; stack = NodeOf(stack).caller) {
    const uintptr_t function = FunctionOfFrame(NodeOf(stack).return_address);
    const CodeOrigin origin = Reach(function, /*has_caller=*/false);
    if (IsGap(origin)) frames.push_back({origin, function});
    if (origin.sort != CodeOrigin::Sort::kInstrumented) continue;
    met_instrumented = true;
    record_frames(stack);
  }
  // Code with no unwind tables hides its callers.
  if (!met_instrumented) record_frames(shadow_stack);
}

// The caller sends a memory notification. Returns whether it is instrumented. If not, records that
// the unchecked code on the stack describes itself.
bool CheckNotifier(Thread& thread, Caller caller) {
  if (!HasInstrumentedCode()) return false;
  const auto origin_of_frame = [](uintptr_t address) {
    return Reach(FunctionOfFrame(address), /*has_caller=*/false);
  };
  if (origin_of_frame(static_cast<uintptr_t>(caller)).sort == CodeOrigin::Sort::kInstrumented) {
    return true;
  }
  for (uint32_t stack = Unwind(*thread.os_thread, caller); stack != 0;
       stack = NodeOf(stack).caller) {
    const uintptr_t address = NodeOf(stack).return_address;
    const CodeOrigin origin = origin_of_frame(address);
    if (origin.sort == CodeOrigin::Sort::kInstrumented) break;
    if (!IsGap(origin) || !IsNews(Subject::kDescribedCode, address, 0)) continue;
    Record record(Type::kDescribedCode);
    record.Nested(Tag::kCode, DescribeCode(origin, address - 1));
    record.Write();
  }
  return false;
}

}  // namespace

void UncheckedCalls::Notified(Thread& thread, Caller caller, engine::Site site) {
  const uint64_t key = base::Mix(0, static_cast<uint32_t>(site));
  if (std::exchange(thread.GetWorkspace().recent.At(key).key, key) != key &&
      CheckNotifier(thread, caller)) {
    Remark(Type::kNotifiedSite, DescribeSite(site).stack, {});
  }
}

void UncheckedCalls::ProcessEnding() { CheckLazyCalls(); }

void CheckThreadStart(Thread& creator, Caller caller, uintptr_t routine) {
  OsThread& os_thread = *creator.os_thread;
  const uint32_t shadow_stack = CallersOf(os_thread);
  if (shadow_stack == 0) return;
  const uint32_t stack = Unwind(os_thread, caller);
  if (!IsNews(Subject::kCreatorStack, stack, routine)) return;
  CheckCreatorStack(stack, shadow_stack);
  CheckCallOnceBound(routine, {kStartedAsThread, stack, CurrentTest()});
}

void CheckLazyCalls() {
  base::Vector<LazyCall> calls;
  {
    const std::lock_guard hold(calls_lock);
    calls.swap(*lazy_calls);
  }
  std::erase_if(calls, [](const LazyCall& call) {
    return FindModule(call.stub) != call.module || CheckCall(call.stub, call.entering);
  });
  const std::lock_guard hold(calls_lock);
  lazy_calls->insert(lazy_calls->end(), calls.begin(), calls.end());
}

// The trampolines call this, with all registers saved.
extern "C" void __racegate_look_at_call(uintptr_t target, uintptr_t* memo, uintptr_t site) {
  const int saved_errno = errno;
  PatchModulesIfNew(target);
  if (const Scope thread; thread) LookAtCall(*thread, {target, memo, site});
  errno = saved_errno;
}

}  // namespace racegate::runtime

void __racegate_thread_routine(uintptr_t routine) {
  namespace runtime = racegate::runtime;
  if (const runtime::Scope thread; thread) {
    runtime::CheckCallOnceBound(
        routine, {runtime::kStartedAsThread,
                  runtime::StackAt(*thread->os_thread, RACEGATE_CALLER()), runtime::CurrentTest()});
  }
}
