#include "analyzer/runtime/machine_code/shortcuts.h"

#include <array>
#include <bit>
#include <cstddef>
#include <cstdlib>
#include <span>
#include <utility>

#include "analyzer/abi/abi.h"
#include "analyzer/abi/assembly_hooks.h"
#include "analyzer/abi/calls.h"
#include "analyzer/abi/layout.h"
#include "analyzer/patching/branches.h"
#include "analyzer/patching/encodings.h"
#include "analyzer/records/stub_branches.h"
#include "analyzer/runtime/accesses/miss_queue.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/machine_code/code_pages.h"
#include "analyzer/runtime/threads/os_thread.h"

// Only AArch64 has it.
extern "C" __attribute__((weak)) void __racegate_asm_queue();

namespace racegate::runtime {

namespace {

using records::Shortcut;

namespace a64 = patching::a64;

// The runtime's thread-local variables are at the same distance in every thread.
uintptr_t FromThreadPointer(const void* variable) {
  return Address(variable) - Address(__builtin_thread_pointer());
}

uint32_t ShapeOf(const Shortcut& access) {
  return abi::ProbeShape(access.writes ? abi::Access::kWrite : abi::Access::kRead, access.size);
}

uint32_t RegistersOf(const Shortcut& operand) {
  return 1U << operand.base | (operand.has_index ? 1U << operand.index : 0);
}

// One shortcut. Like a hook it lowers sp, and it borrows four registers that it need not read.
class ShortcutWriter {
 public:
  ShortcutWriter(CodeWriter& code, CodeWriter& detour, uint32_t needed)
      : code_(code), detour_(detour) {
    using namespace a64;
    // A call passes its arguments in the first three, and x18 may be the platform's.
    uint32_t free = ~needed & 0x1ffbfff8;
    for (uint32_t* borrowed : {&context_, &address_, &first_, &second_}) {
      *borrowed = std::countr_zero(free);
      free &= free - 1;
    }
    Emit(MovePair(kPushPair, context_, address_, kSp, -assembly::kHookFrameSize));
    Emit(MovePair(kStorePair, first_, second_, kSp, 16));
  }

  void FindStackContext() {
    using namespace a64;
    Emit(Move(kLoad, context_, context_, FindThreadLocal(context_, &this_os_thread.stack_context)));
    GiveUp(kIfZero | context_);
  }

  // The probe of abi.h, and on a miss the trampoline's way into the queue.
  void Access(const EarlyAccess& access) {
    using namespace a64;
    const uint32_t size = access.shortcut.size;
    const uint32_t head = size <= abi::kMaxInlineSize ? size : size / 2;
    Branches misses;
    FindOperand(access.shortcut, access.advance);
    TestFilter(head, access.shortcut.writes, misses);
    if (head != size) {
      misses.Add(Emit(kIfNotZero | first_));
      Emit(AddConstant(address_, address_, head));
      TestFilter(size - head, access.shortcut.writes, misses);
    }
    const uintptr_t hit = Emit(kIfZero | first_);
    misses.LinkTo(code_.Here());
    Queue(access);
    CodeWriter::Link(hit, code_.Here());
  }

  // As __racegate_asm_enter, if the top frame is alive and has a callee.
  void Enter(const Shortcut& slot) {
    using namespace a64;
    FindSlotAndTop(slot);
    Emit(AddConstant(second_, second_, -8));
    Emit(Extract(second_, second_, 63, 1));
    GiveUp(kIfNotZero | second_);
    Emit(Move(kLoad, first_, first_, RACEGATE_FRAME_CALLEE));
    GiveUp(kIfZero | first_);
    Emit(Extract(second_, kLink, 0, 48));
    Emit(MovePair(kStorePair, kZero, second_, first_, RACEGATE_FRAME_STACK));
    Emit(Move(kStore, address_, first_, RACEGATE_FRAME_STACK_POINTER));
    Emit(Move(kStore, first_, context_, RACEGATE_STACK_CONTEXT_TOP));
  }

  // As __racegate_asm_leave, if the top frame is the function's own.
  void Leave(const Shortcut& slot) {
    using namespace a64;
    FindSlotAndTop(slot);
    GiveUp(kIfNotZero | second_);
    Emit(Move(kLoad, first_, first_, RACEGATE_FRAME_CALLER));
    Emit(Move(kStore, first_, context_, RACEGATE_STACK_CONTEXT_TOP));
  }

  // The test of abi/calls.h, for the check that returns to `site`.
  void Branch(uint32_t target, uintptr_t site) {
    using namespace a64;
    Emit(Extract(address_, target, 0, 48));
    code_.LoadAddress(first_, site);
    Emit(Compute(kAdd, first_, address_, first_, 1));
    Emit(Extract(first_, first_, 3, std::countr_zero(abi::kKnownCalls)));
    code_.LoadConstant(second_, Address(__racegate_known_calls));
    Emit(Compute(kAdd, first_, second_, first_, 3));
    Emit(Move(kLoad, first_, first_, 0));
    Emit(Compute(kExclusiveOr, first_, first_, address_));
    GiveUp(kIfNotZero | first_);
  }

  void Finish(uintptr_t stub) {
    Restore(code_);
    failures_.LinkTo(detour_.Here());
    Restore(detour_);
    detour_.Jump(stub);
  }

 private:
  // Those that lead to one place, which comes later.
  class Branches {
   public:
    void Add(uintptr_t branch) { branches_[count_++] = branch; }
    void LinkTo(uintptr_t target) const {
      for (const uintptr_t branch : std::span(branches_).first(count_))
        CodeWriter::Link(branch, target);
    }

   private:
    std::array<uintptr_t, 3> branches_{};
    size_t count_ = 0;
  };

  uintptr_t Emit(uint32_t word) { return code_.Emit(word); }
  void GiveUp(uint32_t branch) { failures_.Add(Emit(branch)); }

  void Restore(CodeWriter& code) const {
    using namespace a64;
    code.Emit(MovePair(kLoadPair, first_, second_, kSp, 16));
    code.Emit(MovePair(kPopPair, context_, address_, kSp, assembly::kHookFrameSize));
  }

  // Leaves it in `address_`, and changes no other register.
  void FindOperand(const Shortcut& operand, Advance advance = {}) {
    using namespace a64;
    constexpr uint32_t kAddExtended = kAdd | 1U << 21;
    constexpr uint32_t kWhole = 3 << 13;
    const int64_t offset =
        operand.offset + advance.bytes + (operand.base == kSp ? assembly::kHookFrameSize : 0);
    const int64_t low = offset % 4096;
    uint32_t from = operand.base;
    const auto next = [&] { return std::exchange(from, address_); };
    if (advance.steps != 0) {
      code_.LoadConstant(address_, advance.steps);
      Emit(Multiply(address_, advance.step));
      Emit(Compute(kAddExtended | kWhole, address_, next(), address_));
    }
    if (operand.has_index)
      Emit(Compute(kAddExtended | operand.extension << 13, address_, next(), operand.index,
                   operand.shift));
    if (from != address_ || low != 0) Emit(AddConstant(address_, next(), low));
    if (offset != low) Emit(AddConstant(address_, address_, offset - low));
  }

  // Returns the variable's distance from what it leaves in the register.
  uint32_t FindThreadLocal(uint32_t in, const void* variable) {
    using namespace a64;
    const uintptr_t distance = FromThreadPointer(variable);
    Emit(kReadThreadPointer | in);
    if (distance >= 4096) Emit(AddConstant(in, in, static_cast<int64_t>(distance)));
    return distance % 4096;
  }

  // Leaves the top frame in `first_`, and in `second_` how far its slot lies above this one.
  void FindSlotAndTop(const Shortcut& slot) {
    using namespace a64;
    FindOperand(slot);
    FindStackContext();
    Emit(Move(kLoad, first_, context_, RACEGATE_STACK_CONTEXT_TOP));
    Emit(Move(kLoad, second_, first_, RACEGATE_FRAME_STACK_POINTER));
    Emit(ClearLowestBit(second_));  // The runtime keeps a flag there.
    Emit(Compute(kSubtract, second_, second_, address_));
  }

  // Leaves `first_` zero if the bytes at `address_` have been announced, unless it branches.
  void TestFilter(uint32_t size, bool writes, Branches& misses) {
    using namespace a64;
    Emit(Extract(first_, address_, abi::kFilterBlockBits, RACEGATE_FILTER_ENTRY_BITS));
    Emit(Compute(kAdd, first_, context_, first_, std::countr_zero(sizeof(abi::FilterEntry))));
    Emit(MovePair(kLoadPair, second_, first_, first_, RACEGATE_STACK_CONTEXT_FILTER));
    Emit(RotateRight(second_, abi::kFilterBlockBits));
    Emit(Compute(kExclusiveOr | kShiftsRight, second_, second_, address_, abi::kFilterBlockBits));
    Emit(FlipHighBits(second_, abi::kFilterBlockBits));
    misses.Add(Emit(kIfNotZero | second_));
    Emit(Compute(kAdd | kShiftsRight, first_, first_, address_, 3));
    Emit(Move(kLoad, first_, first_, writes ? abi::kWriteBitmap : 0));
    Emit(Extract(second_, address_, 0, 3));
    Emit(Compute(kShiftRight, first_, first_, second_));
    Emit(Extract(first_, first_, 0, size));
  }

  void Queue(const EarlyAccess& access) {
    using namespace a64;
    constexpr uint32_t kQueue = RACEGATE_STACK_CONTEXT_QUEUE % 4096;
    constexpr int64_t kPages = RACEGATE_STACK_CONTEXT_QUEUE - kQueue;
    constexpr int kLastFree = kQueue + RACEGATE_QUEUE_MISSES - RACEGATE_MISS_SIZE;
    static_assert(RACEGATE_STATE_OUTSIDE == 1);
    Emit(AddConstant(first_, context_, kPages));
    Emit(Move(kLoad, first_, first_, kQueue + RACEGATE_QUEUE_ROOM));
    Emit(Move(kLoad, second_, context_, RACEGATE_STACK_CONTEXT_TOP));
    Emit(Move(kLoad, second_, second_, RACEGATE_FRAME_STACK));
    // One sign tells whether the thread is outside the runtime, has room, and knows its stack.
    Emit(LoadByte(address_, address_, FindThreadLocal(address_, &this_os_thread.state)));
    Emit(FlipLowestBit(address_));
    Emit(Compute(kSubtract, address_, first_, address_, 32));
    Emit(AddConstant(address_, address_, -1));
    Emit(Compute(kOrNot, address_, address_, second_, 63 - RACEGATE_STACK_IS_KNOWN_BIT));
    Emit(Extract(address_, address_, 63, 1));
    CodeWriter::Link(Emit(kIfNotZero | address_), detour_.Here());

    Emit(Compute(kAdd, first_, first_, context_));
    Emit(AddConstant(first_, first_, kPages));
    FindOperand(access.shortcut, access.advance);
    Emit(
        MovePair(kStorePair, address_, second_, first_, kLastFree + offsetof(QueuedMiss, address)));
    code_.LoadAddress(address_, access.address + access.shortcut.site);
    Emit(SetQuarter(address_, RACEGATE_MISS_SHAPE_SHIFT / 16, ShapeOf(access.shortcut),
                    /*keeps_rest=*/true));
    Emit(MovePair(kStorePair, address_, kLink, first_,
                  kLastFree + offsetof(QueuedMiss, site_and_shape)));
    Emit(AddConstant(second_, context_, kPages));
    Emit(Compute(kSubtract, first_, first_, second_));
    Emit(AddConstant(first_, first_, -RACEGATE_MISS_SIZE));
    Emit(kOrderStores);
    Emit(Move(kStore, first_, second_, kQueue + RACEGATE_QUEUE_ROOM));

    const uintptr_t after = code_.Here();
    std::swap(code_, detour_);
    CallTrampoline(access);
    code_.Jump(after);
    std::swap(code_, detour_);
  }

  // A hook, with a frame that is no larger than it must be.
  void CallTrampoline(const EarlyAccess& access) {
    using namespace a64;
    constexpr int kFrameSize = 32;
    FindOperand(access.shortcut, access.advance);
    Emit(MovePair(kPushPair, kX0, kX1, kSp, -kFrameSize));
    Emit(MovePair(kStorePair, kX2, kLink, kSp, 16));
    Emit(AddConstant(kX0, address_, 0));
    code_.LoadConstant(kX1, ShapeOf(access.shortcut));
    code_.LoadAddress(kX2, access.address + access.shortcut.site);
    code_.LoadConstant(kLink, std::bit_cast<uintptr_t>(&__racegate_asm_queue));
    Emit(kCallLink);
    Emit(MovePair(kLoadPair, kX2, kLink, kSp, 16));
    Emit(MovePair(kPopPair, kX0, kX1, kSp, kFrameSize));
  }

  CodeWriter& code_;
  CodeWriter& detour_;
  uint32_t context_ = 0;
  uint32_t address_ = 0;
  uint32_t first_ = 0;
  uint32_t second_ = 0;
  Branches failures_;
};

}  // namespace

uintptr_t CodeWriter::Emit(uint32_t word) {
  InstructionAt(here_) = word;
  return std::exchange(here_, here_ + records::kInstructionBytes);
}

uintptr_t CodeWriter::Jump(uintptr_t target) {
  const uintptr_t branch = Emit(records::kBranch);
  Link(branch, target);
  return branch;
}

void CodeWriter::LoadAddress(uint32_t destination, uintptr_t address) {
  Emit(patching::Adrp(destination, here_, address));
  Emit(a64::AddConstant(destination, destination, static_cast<int64_t>(address % 4096)));
}

void CodeWriter::LoadConstant(uint32_t destination, uint64_t value) {
  for (uint32_t quarter = 0; quarter == 0 || value != 0; ++quarter, value >>= 16)
    Emit(a64::SetQuarter(destination, quarter, value & 0xffff, /*keeps_rest=*/quarter != 0));
}

void CodeWriter::Link(uintptr_t branch, uintptr_t target) {
  InstructionAt(branch) =
      patching::WithDistance(InstructionAt(branch), static_cast<int64_t>(target - branch) / 4);
}

bool CanTakeShortcuts() { return FromThreadPointer(&this_os_thread + 1) < uintptr_t{1} << 24; }

void EmitShortcut(std::span<const EarlyAccess> accesses, uintptr_t stub, CodeWriter& code,
                  CodeWriter& detour) {
  // Each access needs at most three of the 25 that may be borrowed.
  static_assert(3 * AccessRun::kMostAccesses + 4 <= 25);
  uint32_t needed = 0;
  for (const EarlyAccess& access : accesses)
    needed |= RegistersOf(access.shortcut) | 1U << access.advance.step;
  ShortcutWriter writer(code, detour, needed);
  writer.FindStackContext();
  for (const EarlyAccess& access : accesses) writer.Access(access);
  writer.Finish(stub);
}

void EmitShortcut(const Shortcut& shortcut, uintptr_t stub, CodeWriter& code, CodeWriter& detour) {
  ShortcutWriter writer(code, detour, RegistersOf(shortcut));
  if (shortcut.kind == Shortcut::kEnter) writer.Enter(shortcut);
  if (shortcut.kind == Shortcut::kLeave) writer.Leave(shortcut);
  if (shortcut.kind == Shortcut::kBranch) writer.Branch(shortcut.base, stub + shortcut.site);
  writer.Finish(stub);
}

}  // namespace racegate::runtime
