// The contract between a hook, which announces an instruction, and its trampoline.
//
// An AArch64 hook lowers sp by kHookFrameSize, stores x0, x1, x2 and x30 there, and calls through
// the GOT, so that neither a linker veneer nor lazy binding runs. It passes the address in x0 and
// the site in x2. The trampoline preserves every other register and all flags.
//
//   __racegate_asm_probe    x1 is an abi::ProbeShape.
//   __racegate_asm_lanes    x1 is a Request, with the number of active lanes in its upper half.
//   __racegate_asm_request  x1 is a Request.
//
// A function in assembly pushes no shadow frame. Where x30 is sure to be its return address, the
// site has kSiteHasCaller added, and the runtime is called under a frame that names the caller.
//
// Patched machine code does for itself what the pass does for a function, with hooks that pass no
// site:
//
//   __racegate_asm_enter    Pushes a frame. The return address x1 is about to be saved at x0.
//   __racegate_asm_leave    Pops the frames below the stack pointer x1, and the one saved at x0.
//   __racegate_asm_mark     Sets abi::StackContext::freeing to x0.

#ifndef RACEGATE_ANALYZER_ABI_ASSEMBLY_HOOKS_H_
#define RACEGATE_ANALYZER_ABI_ASSEMBLY_HOOKS_H_

#include <cstdint>

#include "analyzer/abi/abi.h"

namespace racegate::assembly {

// The most that one stp can step. The unused part spares kernels that keep registers below sp.
inline constexpr int kHookFrameSize = 496;

inline constexpr uintptr_t kSiteHasCaller = 1;
// The site of a patched instruction is its end, as a call's is. It is this much less for a load or
// store that a compiler may have made of a relaxed atomic.
inline constexpr uintptr_t kSiteMayBeAtomic = 2;

// As a register's number: xzr in a Request, sp as a base.
inline constexpr int kRegister31 = 31;

enum class Action : uint32_t {
  kContiguous,      // `count` elements for each active lane, one lane after another.
  kReplicate,       // One element for each active lane among the first `count`.
  kBroadcast,       // One element, if any lane is active.
  kGather,          // One element for each active lane, at the address plus that lane of `reg`.
  kZeroBlock,       // The block that dc zva clears.
  kFence,           // With `order`.
  kAtomicBegin,     // `operation` with `order`. A `count` of zero says that it has no result.
  kAtomicEnd,       // As it began.
  kCompareEnd,      // `reg` now holds the value that was found.
  kExclusiveStore,  // Ends a sequence, adding `order`. `reg` holds the store's status.
  kExclusiveLeave,  // Ends a sequence that stored nothing.
  kUnseen,          // `count` is a Blindness.
  kStoreFence,      // Orders only writes.
  kCompareBegin,    // As kAtomicBegin, for compare-and-swap. `reg` is the expected value.
  kArrayVector,     // One vector of ZA, which lies `count` such vectors past the address.
  kBulk,            // Writes register `reg` bytes. Reads as many at register `count`, unless 31.
};

enum class Blindness : uint32_t { kInstruction, kExclusives };

// How lanes are widened: those of a gather's offsets to 64 bits, or any to 128 bits. A lane of 128
// bits is described as two of 64, each with half its bytes, of which the first speaks for both.
enum class Extension : uint32_t { kNone, kUnsignedWord, kSignedWord, kQuadword };

// trampolines_aarch64.S reads the first five fields. A kContiguous request with a `reg` is for
// `count` whole vectors, one after another, which that predicate-as-counter governs.
struct Request {
  Action action : 4 = Action::kUnseen;
  uint32_t operation : 2 = 0;     // An abi::Access, or an abi::AtomicOp.
  uint32_t memory_shift : 3 = 0;  // An element takes 2^memory_shift bytes in memory...
  uint32_t lane_shift : 2 = 0;    // ...and 2^lane_shift in its register, or in each of a pair.
  uint32_t count : 6 = 1;
  abi::Order order : 3 = abi::Order::kRelaxed;
  uint32_t predicate : 3 = 0;
  uint32_t reg : 5 = kRegister31;
  Extension extension : 2 = Extension::kNone;
  uint32_t scale : 2 = 0;  // A gather shifts its offsets left by this.
};
static_assert(sizeof(Request) == sizeof(uint32_t));

constexpr abi::Order OrderOf(bool acquires, bool releases) {
  if (acquires) return releases ? abi::Order::kAcqRel : abi::Order::kAcquire;
  return releases ? abi::Order::kRelease : abi::Order::kRelaxed;
}

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_ABI_ASSEMBLY_HOOKS_H_
