#include "analyzer/runtime/stacks/places.h"

#include <unwind.h>

#include <atomic>
#include <bit>
#include <optional>

#include "analyzer/base/address_map.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/debug.h"
#include "analyzer/base/lock_free_reading.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/records/hiding.h"
#include "analyzer/runtime/stacks/frames.h"
#include "analyzer/runtime/stacks/unwinder.h"
#include "analyzer/runtime/threads/workspace.h"

namespace racegate::runtime {

namespace {

using base::NumberMap;
using records::AccessKind;

struct Node : StackNode {
  uintptr_t function;  // The one that holds the return address.
  // The outermost frame, up to this one, whose function is known to be recursive; or 0.
  uint32_t recursion_root;
  uint32_t descendants;  // Counted for such a root.
};

struct KnownPlace : Place {
  enum class Hidden : uint8_t { kUnknown, kNever, kMaybe };
  Hidden hidden = Hidden::kUnknown;  // Accessed atomically.
};

constinit base::SpinLock places_lock;  // For adding to the following.
constinit base::NumberedList<Node> nodes;
constinit base::NumberedList<KnownPlace> places;
constinit base::Lazy<base::HashSet<uintptr_t>> recursive_functions;
constinit NumberMap numbers;

// What a key of `numbers` asks for.
enum class Question : uint64_t { kPush = 1, kInstrumentedPush, kSite, kInstrumentedSite };

NumberMap::Key KeyOf(Question question, uint32_t stack, uintptr_t address, uint64_t detail = 0) {
  // Relaxed: code that replaces an unloaded module is ordered after its unloading.
  const uint64_t generation = module_generation.load(std::memory_order_relaxed);
  return {static_cast<uint64_t>(question) << 61 | detail << 48 | address, generation << 32 | stack};
}

template <typename Make>
__attribute__((noinline)) uint32_t AskAllThreads(NumberMap::Key key, const Make& make) {
  RACEGATE_COUNT("stacks: a number is not in the thread's cache");
  if (const std::optional<uint32_t> known = numbers.Find(key)) return *known;
  const uint32_t number = make();
  const std::lock_guard hold(places_lock);
  if (!numbers.Find(key)) numbers.Add(key, number);
  return number;
}

// `make` runs under no lock, and must give each caller the same number.
template <typename Make>
__attribute__((always_inline)) inline uint32_t Ask(Question question, uint32_t stack,
                                                   uintptr_t address, uint64_t detail,
                                                   const Make& make) {
  const NumberMap::Key key = KeyOf(question, stack, address, detail);
  // The instructions of one function get neighbouring entries.
  const uint64_t hash = std::rotr(key.first + key.second * base::kHashMultiplier, 2);
  return this_os_thread.workspace->stacks_and_sites.Get(hash,
                                                        [&] { return AskAllThreads(key, make); });
}

// Returns the stack on which a frame of this function goes.
//
// Without folding, each node of a recursive walk would be a stack of its own. A function that calls
// itself keeps one frame. One that comes round again through others keeps two, so that a helper
// which is merely nested in itself loses nothing. That leaves the paths through a large cycle,
// which can still be exponentially many: past a budget, they start again from the cycle's entry.
uint32_t FoldRecursion(uint32_t caller, uintptr_t function) {
  constexpr uint32_t kMostStacksInCycle = 4096;
  if (caller == 0) return 0;
  if (nodes[caller].function == function) return nodes[caller].caller;
  uint32_t inner = 0;
  for (uint32_t at = caller; at != 0; at = nodes[at].caller) {
    if (nodes[at].function != function) continue;
    if (inner != 0) {
      for (uint32_t in = caller; in != nodes[inner].caller; in = nodes[in].caller)
        recursive_functions->insert(nodes[in].function);
      return nodes[inner].caller;
    }
    inner = at;
  }
  const uint32_t root = nodes[caller].recursion_root;
  if (root == 0 || nodes[root].descendants < kMostStacksInCycle ||
      !recursive_functions->contains(function)) {
    return caller;
  }
  return nodes[root].function == function ? nodes[root].caller : root;
}

uint32_t AddNode(uint32_t caller, uintptr_t return_address) {
  const Module* module = FindModule(return_address - 1);
  uintptr_t function = Address(_Unwind_FindEnclosingFunction(std::bit_cast<void*>(return_address)));
  if (function == 0) function = return_address;
  const std::lock_guard hold(places_lock);
  caller = FoldRecursion(caller, function);
  const NumberMap::Key key = KeyOf(Question::kPush, caller, return_address);
  if (const std::optional<uint32_t> known = numbers.Find(key)) return *known;
  RACEGATE_COUNT("stacks: a new node");
  const uint32_t root = caller != 0 ? nodes[caller].recursion_root : 0;
  const uint32_t stack = nodes.Add({{caller, return_address, module}, function, root, 0});
  if (root != 0) {
    ++nodes[root].descendants;
  } else if (recursive_functions->contains(function)) {
    nodes[stack].recursion_root = stack;
  }
  numbers.Add(key, stack);
  return stack;
}

uint64_t DetailOf(AccessKind kind, uint32_t size) {
  return size << 3 | static_cast<uint32_t>(kind);
}

engine::Site SiteOfStack(uint32_t stack, AccessKind kind, uint32_t size) {
  static_assert(static_cast<int>(AccessKind::kAtomicWrite) ==
                static_cast<int>(engine::AccessKind::kAtomicWrite));
  const NumberMap::Key key = KeyOf(Question::kSite, stack, 0, DetailOf(kind, size));
  if (const std::optional<uint32_t> known = numbers.Find(key)) return engine::Site{*known};
  const std::lock_guard hold(places_lock);
  if (const std::optional<uint32_t> known = numbers.Find(key)) return engine::Site{*known};
  const engine::Site site =
      engine::MakeSite(places.Add({{stack, kind, size}}),
                       kind <= AccessKind::kAtomicWrite ? static_cast<engine::AccessKind>(kind)
                                                        : engine::AccessKind::kWrite);
  numbers.Add(key, static_cast<uint32_t>(site));
  return site;
}

uint32_t CallersOfThisThread(OsThread& os_thread) {
  return os_thread.stack_context != nullptr ? ResolveStack(*os_thread.stack_context) : 0;
}

// 0 if the caller is not instrumented.
uint32_t InstrumentedStack(uint32_t callers, Caller caller) {
  if (CoverageOf(caller) == records::Coverage::kNone) return 0;
  return PushFrame(callers, static_cast<uintptr_t>(caller));
}

__attribute__((noinline)) bool AnyFrameHides(const Place& place) {
  using records::Hiding;
  uint8_t hides = Hiding::kInStack | Hiding::kAtTop;
  if (place.kind == AccessKind::kRead) hides |= Hiding::kReadsAtTop;
  if (place.kind != AccessKind::kRead && place.kind != AccessKind::kAtomicRead)
    hides |= Hiding::kWritesInStack;
  if (place.kind == AccessKind::kFree) hides |= Hiding::kFrees;
  if (place.kind == AccessKind::kAllocate) hides |= Hiding::kAllocations;
  for (uint32_t at = place.stack; at != 0; at = nodes[at].caller) {
    const uint8_t hiding = HidingAt(nodes[at].module, nodes[at].return_address);
    if ((hiding & hides) != 0) return true;
    if ((hiding & Hiding::kPassesTop) == 0) hides &= ~(Hiding::kAtTop | Hiding::kReadsAtTop);
  }
  return false;
}

}  // namespace

__attribute__((always_inline)) uint32_t PushFrame(uint32_t caller, uintptr_t return_address) {
  // Pointer authentication signs return addresses in their top bits.
  return_address %= base::kAddressLimit;
  return Ask(Question::kPush, caller, return_address, 0,
             [&] { return AddNode(caller, return_address); });
}

StackNode NodeOf(uint32_t stack) { return nodes[stack]; }

uint32_t internal::ResolveFrames(abi::Frame& top) {
  abi::Frame* frame = top.caller;
  while (frame->stack == 0) frame = frame->caller;
  uint32_t stack = frame->stack;
  while (frame != &top) {
    RACEGATE_COUNT("stacks: a frame is looked up");
    frame = frame->callee;
    stack = PushFrame(stack, frame->return_address);
    frame->stack = kStackIsKnown | stack;
  }
  return stack;
}

uint32_t CallersOf(const OsThread& os_thread) {
  if (os_thread.stack_context == nullptr) return 0;
  const abi::Frame* top = os_thread.stack_context->top;
  const abi::Frame* frame = top;
  while (!IsRoot(*frame)) frame = frame->caller;
  uint32_t stack = 0;
  while (frame != top) {
    frame = frame->callee;
    stack = PushFrame(stack, frame->return_address);
  }
  return stack;
}

uint32_t StackAt(OsThread& os_thread, Caller caller) {
  const uint32_t callers = CallersOfThisThread(os_thread);
  const uint32_t stack = Ask(Question::kInstrumentedPush, callers, static_cast<uintptr_t>(caller),
                             0, [&] { return InstrumentedStack(callers, caller); });
  return stack != 0 ? stack : Unwind(os_thread, caller);
}

Place DescribeSite(engine::Site site) { return places[engine::PlaceOf(site)]; }

bool internal::LookUpHiding(engine::Site site) {
  using Hidden = KnownPlace::Hidden;
  KnownPlace& place = places[engine::PlaceOf(site)];
  // Relaxed: it publishes nothing, and any thread's answer will do.
  const std::atomic_ref known(place.hidden);
  Hidden hidden = known.load(std::memory_order_relaxed);
  if (hidden == Hidden::kUnknown) [[unlikely]] {
    hidden = AnyFrameHides(place) ? Hidden::kMaybe : Hidden::kNever;
    known.store(hidden, std::memory_order_relaxed);
  }
  return hidden == Hidden::kMaybe;
}

engine::Site InstrumentedSite(uint32_t callers, Caller caller, AccessKind kind, uint32_t size) {
  return engine::Site{Ask(Question::kInstrumentedSite, callers, static_cast<uintptr_t>(caller),
                          DetailOf(kind, size), [&] {
                            const uint32_t stack = InstrumentedStack(callers, caller);
                            return stack != 0
                                       ? static_cast<uint32_t>(SiteOfStack(stack, kind, size))
                                       : 0;
                          })};
}

engine::Site SiteAt(OsThread& os_thread, Caller caller, AccessKind kind, uint32_t size) {
  engine::Site site = InstrumentedSite(CallersOfThisThread(os_thread), caller, kind, size);
  if (site == engine::Site{}) site = SiteOfStack(Unwind(os_thread, caller), kind, size);
  return NoteExecution(site, caller);
}

}  // namespace racegate::runtime
