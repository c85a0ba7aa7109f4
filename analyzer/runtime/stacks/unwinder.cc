#include "analyzer/runtime/stacks/unwinder.h"

#include <unwind.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/base/containers.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/workspace.h"

namespace racegate::runtime {

struct UnwoundStack {
  struct Witness {
    uintptr_t offset;  // From the stack pointer; ascending.
    uintptr_t value;
  };

  UnwoundStack* next;
  uint64_t key;
  uint32_t stack;
  base::Vector<Witness> witnesses;
};

namespace {

constexpr size_t kMostFrames = 48;
constexpr int kLongestChain = 32;

struct Walk {
  uintptr_t caller;
  uintptr_t origin;
  uintptr_t callee_bottom;
  bool repeatable;
  base::Vector<uintptr_t> frames;
  base::Vector<UnwoundStack::Witness> witnesses;
};

uintptr_t WordAt(uintptr_t address) { return *std::bit_cast<const uintptr_t*>(address); }

// Notes where the callee, whose frame ends at `top`, keeps its return address.
bool FindWitness(Walk& walk, uintptr_t top, uintptr_t return_address) {
  if (top <= walk.callee_bottom || !this_os_thread.OnStack(top - 1)) return false;
#if defined(__x86_64__)
  const uintptr_t bottom = top - sizeof(uintptr_t);
#else
  const uintptr_t bottom = walk.callee_bottom;
#endif
  const size_t before = walk.witnesses.size();
  for (uintptr_t at = bottom; at < top; at += sizeof(uintptr_t)) {
    // The top bits may hold a signature. A stale copy only makes the entry miss more often.
    if ((WordAt(at) ^ return_address) << 16 == 0)
      walk.witnesses.push_back({at - walk.origin, WordAt(at)});
  }
  return walk.witnesses.size() > before;
}

_Unwind_Reason_Code Step(_Unwind_Context* context, void* data) {
  Walk& walk = *static_cast<Walk*>(data);
  const uintptr_t return_address = _Unwind_GetIP(context);
  const uintptr_t callee_top = _Unwind_GetCFA(context);
  if (return_address == 0) return _URC_END_OF_STACK;
  if (!walk.frames.empty()) {
    walk.repeatable = walk.repeatable && FindWitness(walk, callee_top, return_address);
  }
  if (!walk.frames.empty() || return_address == walk.caller) walk.frames.push_back(return_address);
  walk.callee_bottom = callee_top;
  return walk.frames.size() < kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

bool StillHolds(const UnwoundStack& entry, const OsThread& os_thread, uintptr_t origin) {
  return (entry.witnesses.empty() || os_thread.OnStack(origin + entry.witnesses.back().offset)) &&
         std::ranges::all_of(entry.witnesses, [origin](const UnwoundStack::Witness& witness) {
           return WordAt(origin + witness.offset) == witness.value;
         });
}

}  // namespace

__attribute__((noinline)) uint32_t Unwind(OsThread& os_thread, Caller caller) {
  const uintptr_t origin = StackPointer();
  const uint64_t key =
      base::Mix(module_generation + (os_thread.stack_end - origin) * base::kHashMultiplier,
                static_cast<uintptr_t>(caller));
  UnwoundStack*& chain =
      os_thread.workspace->unwound[key % std::size(os_thread.workspace->unwound)];
  const bool on_stack = os_thread.OnStack(origin);
  int length = 0;
  for (UnwoundStack** link = &chain; on_stack && *link != nullptr; link = &(*link)->next) {
    UnwoundStack* entry = *link;
    if (entry->key == key && StillHolds(*entry, os_thread, origin)) {
      *link = entry->next;
      entry->next = std::exchange(chain, entry);
      return entry->stack;
    }
    if (++length == kLongestChain) {
      base::Delete(std::exchange(*link, nullptr));
      break;
    }
  }

  Walk walk{static_cast<uintptr_t>(caller), origin, origin, on_stack, {}, {}};
  _Unwind_Backtrace(Step, &walk);
  if (walk.frames.empty()) walk.frames.push_back(walk.caller);
  uint32_t stack = 0;
  for (size_t i = walk.frames.size(); i-- > 0;) stack = PushFrame(stack, walk.frames[i]);
  if (walk.repeatable)
    chain = base::New<UnwoundStack>(chain, key, stack, std::move(walk.witnesses));
  return stack;
}

}  // namespace racegate::runtime
