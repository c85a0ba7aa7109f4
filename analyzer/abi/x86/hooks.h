// The contract between a hook in x86-64 assembly and its trampoline.
//
// A hook lowers rsp by kHookFrameSize, pushes rdi and then rsi, and calls __racegate_asm_access
// through the GOT, with an address in rdi and a Request in rsi. The return address names the site.
// The trampoline preserves every other register and all flags.
//
// A hook that only steps over the red zone may call __racegate_asm_unseen, with no argument.

#ifndef RACEGATE_ANALYZER_ABI_X86_HOOKS_H_
#define RACEGATE_ANALYZER_ABI_X86_HOOKS_H_

#include <cstdint>

namespace racegate::assembly::x86 {

// The stack of a hook, from rsp at its call.
struct HookFrame {
  uint64_t rsi;
  uint64_t rdi;
  // Copies of the registers that only some requests need.
  uint8_t indices[64];
  uint8_t mask[64];  // Or a bit's number.
  uint8_t red_zone[128];
};
inline constexpr int kHookFrameSize = sizeof(HookFrame) - 2 * sizeof(uint64_t);

enum class Action : uint64_t {
  kPlain,
  kLanes,      // The active ones of `lanes` elements.
  kPacked,     // As many elements as there are active lanes.
  kBroadcast,  // One element, if any lane is active.
  kGather,     // One element for each active lane, at the address plus that lane's index.
  kString,     // `operation` is a StringOp, on the registers that it implies.
  kAtomicBegin,
  kAtomicEnd,  // For both, `operation` is an abi::AtomicOp.
  kFence,      // `operation` is an abi::Order.
  kStoreFence,
};

enum class StringOp : uint64_t { kMove, kStore, kLoad, kCompare, kScan };
enum class Repeat : uint64_t { kOnce, kWhileEqual, kWhileUnequal };

// trampolines_x86_64.S serves one whose upper half is zero, and whose size is that of a probe.
struct Request {
  uint64_t writes : 1 = 0;
  uint64_t size : 15 = 0;  // Of the access, or of one of its elements.
  // Where the return address is, from the HookFrame, in a function that has pushed no shadow
  // frame. Zero in any other, or if that is not known.
  uint64_t caller : 16 = 0;
  Action action : 4 = Action::kPlain;
  uint64_t operation : 3 = 0;
  Repeat repeat : 2 = Repeat::kOnce;
  uint64_t lanes : 7 = 0;
  uint64_t mask_is_vector : 1 = 0;  // Then a lane is active if its sign is set.
  uint64_t indices_are_wide : 1 = 0;
  uint64_t scale : 4 = 0;
  uint64_t in_thread_block : 1 = 0;  // The address counts from the base of fs.
  uint64_t indexes_bits : 1 = 0;     // As bt does with a register.
  uint64_t is_large : 1 = 0;         // Than a probe.
  uint64_t unused : 7 = 0;
};
static_assert(sizeof(Request) == sizeof(uint64_t));

}  // namespace racegate::assembly::x86

#endif  // RACEGATE_ANALYZER_ABI_X86_HOOKS_H_
