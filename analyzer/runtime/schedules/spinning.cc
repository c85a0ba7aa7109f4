#include "analyzer/runtime/schedules/spinning.h"

#include <unwind.h>

#include <algorithm>
#include <bit>
#include <span>
#include <string_view>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/stamp.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/accesses/stack_context.h"
#include "analyzer/runtime/accesses/streams.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/process/signals.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

using records::Operation;

// Whether the table had the hash. It has it afterwards.
bool Recurs(std::span<uint64_t> table, uint64_t hash) {
  if (std::ranges::count(table, hash) != 0) return true;
  std::shift_right(table.begin(), table.end(), 1);
  table.front() = hash;
  return false;
}

#if defined(__x86_64__)
constexpr int kCalleeSaved[] = {3, 6, 12, 13, 14, 15};  // By their DWARF numbers.
#else
constexpr int kCalleeSaved[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
#endif

// Of the caller's registers, and of its stack as far as a loop's state is likely to lie. 0 if the
// caller cannot be found.
uint64_t HashOfState(const OsThread& os_thread, Caller caller) {
  struct Search {
    uintptr_t return_address;
    uintptr_t stack_pointer = 0;
    uint64_t hash = 0;
  } search{static_cast<uintptr_t>(caller)};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        Search& found = *static_cast<Search*>(data);
        if (_Unwind_GetIP(context) != found.return_address) return _URC_NO_REASON;
        found.stack_pointer = _Unwind_GetCFA(context);
        for (const int number : kCalleeSaved)
          found.hash = base::Mix(found.hash, _Unwind_GetGR(context, number));
        return _URC_END_OF_STACK;
      },
      &search);
  if (!os_thread.OnStack(search.stack_pointer)) return 0;
  constexpr uintptr_t kMostBytes = 4096;
  const uintptr_t end = std::min(search.stack_pointer + kMostBytes, os_thread.stack_end);
  for (uintptr_t at = search.stack_pointer; at + sizeof at <= end; at += sizeof at)
    search.hash = base::Mix(search.hash, *std::bit_cast<const uintptr_t*>(at));
  return base::Mix(search.hash, search.return_address);
}

bool HasPendingWrite(const Thread& thread) {
  bool writes = false;
  if (StackContext* stack_context = FindStackContext(*thread.os_thread)) {
    stack_context->streams.ForEachOpen([&](const Stream& stream) {
      writes |= engine::KindOf(stream.site) == engine::AccessKind::kWrite;
    });
    writes |= stack_context->logs.HasWrite() ||
              std::ranges::any_of(stack_context->queue.Waiting(), &QueuedMiss::Writes);
  }
  return writes;
}

bool IsBesidePause(uintptr_t instruction) {
  constexpr uintptr_t kReach = 32;
  const uintptr_t page = engine::RoundDown(instruction, engine::kPageBytes);
  const uintptr_t begin = std::max(instruction - kReach, page);
  const std::string_view code(std::bit_cast<const char*>(begin),
                              std::min(instruction + kReach, page + engine::kPageBytes) - begin);
#if defined(__x86_64__)
  constexpr std::string_view kPauses[] = {"\xf3\x90"};
#else
  // YIELD, WFE and ISB.
  constexpr std::string_view kPauses[] = {"\x3f\x20\x03\xd5", "\x5f\x20\x03\xd5",
                                          "\xdf\x3f\x03\xd5"};
#endif
  return std::ranges::any_of(
      kPauses, [&](std::string_view pause) { return code.find(pause) != std::string_view::npos; });
}

}  // namespace

bool Spinning::NoteStep(const Step& step, uint64_t changes) {
  // A spin may be bounded and long, so it gives way more and more seldom.
  constexpr uint64_t kLongestSpin = 4096;
  if (changes_ != changes) *this = {};
  changes_ = changes;
  if (step.operation == Operation::kYield || step.operation == Operation::kSpin) return true;
  const bool may_poll =
      step.operation == Operation::kAtomicLoad || step.operation == Operation::kAtomicUpdate;
  if (!may_poll) repeats_ = 0;
  if (!may_poll || !Recurs(steps_, base::Mix(static_cast<uintptr_t>(step.caller), step.object)))
    return false;
  ++repeats_;
  return repeats_ >= kFirstYield && (std::has_single_bit(repeats_) || repeats_ % kLongestSpin == 0);
}

bool Spinning::NoteState(Thread& thread, const Step& step) {
  if (step.operation == Operation::kSpin) {
    same_states_ += 8;
    return true;
  }
  // Any other step may have flushed since.
  const bool shows_writes =
      step.operation == Operation::kYield || step.operation == Operation::kAtomicLoad ||
      step.operation == Operation::kAtomicUpdate || step.operation == Operation::kFence;
  if (!shows_writes || HasPendingWrite(thread)) return false;
  Flush(thread);
  const uint64_t state = HashOfState(*thread.os_thread, step.caller);
  same_states_ = state != 0 && Recurs(states_, state) ? same_states_ + 1 : 0;
  return true;
}

bool SpinSamples::Add(const ucontext_t& context) {
  constexpr uintptr_t kLoopBytes = 256;
  const auto instruction = static_cast<uintptr_t>(InterruptedAt(context));
#if defined(__x86_64__)
  const auto registers = std::span(context.uc_mcontext.gregs).first(REG_RIP);
#else
  const auto registers = std::span(context.uc_mcontext.regs);
#endif
  uint64_t hash = instruction / kLoopBytes;
  for (const auto value : registers) hash = base::Mix(hash, value);
  alike_ = std::exchange(hash_, hash) == hash ? alike_ + 1 : 0;
  ++count_;
  beside_pause_ += IsBesidePause(instruction) ? 1 : 0;
  return alike_ >= 2;
}

}  // namespace racegate::runtime
