#include "analyzer/runtime/modules/linker_stubs.h"

#include <bit>
#include <cstring>

#include "analyzer/abi/calls.h"
#include "analyzer/runtime/modules/code_origin.h"
#include "analyzer/runtime/modules/modules.h"

namespace racegate::runtime {

namespace {

// Reads instructions, as far as a module's code goes. Past that they are zero.
class CodeReader {
 public:
  explicit CodeReader(uintptr_t address) : address_(address) {}

  uintptr_t address() const { return address_; }

  template <typename Unit>
  Unit Take() {
    Unit unit = 0;
    if (IsModuleCode(address_, address_ + sizeof unit)) {
      std::memcpy(&unit, std::bit_cast<const void*>(address_), sizeof unit);
    }
    address_ += sizeof unit;
    return unit;
  }

  template <typename Unit>
  bool TakeIf(Unit wanted) {
    if (CodeReader(address_).Take<Unit>() != wanted) return false;
    address_ += sizeof wanted;
    return true;
  }

 private:
  uintptr_t address_;
};

// Relaxed: the loader may be binding it, and either value will do.
uintptr_t GotEntry(uintptr_t address) {
  if (address % sizeof(uintptr_t) != 0 || FindModule(address) == nullptr) return 0;
  // The top bits may hold a signature.
  return __atomic_load_n(std::bit_cast<const uintptr_t*>(address), __ATOMIC_RELAXED) << 16 >> 16;
}

#if defined(__x86_64__)

constexpr uint32_t kEndbr64 = 0xfa1e0ff3;
constexpr uint8_t kBndPrefix = 0xf2;

// Where the stub at this address jumps to; 0 if it is none.
uintptr_t StubTarget(uintptr_t address) {
  CodeReader code(address);
  code.TakeIf(kEndbr64);
  if (code.TakeIf<uint16_t>(0xbb41)) code.Take<uint32_t>();  // mold's `mov $index, %r11d`.
  code.TakeIf(kBndPrefix);
  if (!code.TakeIf<uint16_t>(0x25ff)) return 0;  // jmp *distance(%rip)
  const auto distance = code.Take<int32_t>();
  return GotEntry(code.address() + distance);
}

bool CallsLoader(uintptr_t address) {
  CodeReader code(address);
  code.TakeIf(kEndbr64);
  if (code.TakeIf<uint32_t>(0x35ff5341)) return true;  // mold's `push %r11; push distance(%rip)`.
  if (!code.TakeIf<uint8_t>(0x68)) return false;       // push $index
  code.Take<uint32_t>();
  code.TakeIf(kBndPrefix);
  return code.TakeIf<uint8_t>(0xe9);  // jmp
}

#else

constexpr uint32_t kBtiC = 0xd503245f;

int64_t SignExtended(uint64_t value, int bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

uintptr_t StubTarget(uintptr_t address) {
  constexpr uint32_t kOffsetField = 0xfff << 10;
  CodeReader code(address);
  code.TakeIf(kBtiC);
  const uintptr_t own_page = code.address() & ~uintptr_t{0xfff};
  const auto first = code.Take<uint32_t>();
  if ((first & 0x9f00001f) != 0x90000010) return 0;  // adrp x16, page
  const uintptr_t page =
      own_page + SignExtended((first >> 5 & 0x7ffff) << 2 | (first >> 29 & 3), 21) * 0x1000;
  const auto second = code.Take<uint32_t>();
  const uintptr_t offset = (second & kOffsetField) >> 10;
  // A PLT entry goes on with `ldr x17, [x16, offset]`; a veneer with `add x16, x16, offset; br
  // x16`.
  if ((second & ~kOffsetField) == 0xf9400211) return GotEntry(page + offset * sizeof(uintptr_t));
  const bool is_veneer = (second & ~kOffsetField) == 0x91000210 && code.TakeIf(0xd61f0200);
  return is_veneer ? page + offset : 0;
}

bool CallsLoader(uintptr_t address) {
  CodeReader code(address);
  code.TakeIf(kBtiC);
  // stp x16, x30, [sp, #-16]!, and then a jump through the GOT.
  return code.TakeIf(0xa9bf7bf0) && StubTarget(code.address()) != 0;
}

#endif

}  // namespace

uintptr_t NamedTarget(uintptr_t target) {
#if defined(__aarch64__)
  if ((target & abi::kTargetIsBranch) != 0) {
    const uintptr_t branch = target - abi::kTargetIsBranch;
    const auto instruction = CodeReader(branch).Take<uint32_t>();
    // For a weak function that nothing defines, the linker leaves a nop.
    const bool branches = (instruction & 0x7c000000) == 0x14000000;
    return branches ? branch + SignExtended(instruction & 0x3ffffff, 26) * 4 : branch;
  }
#endif
  return target;
}

std::optional<uintptr_t> FollowStubs(uintptr_t address) {
  // A veneer, the caller's PLT entry, and a program's that stands for the function's address.
  constexpr int kMostStubs = 4;
  for (int i = 0; i < kMostStubs; ++i) {
    // What only looks like a stub may jump through a pointer that changes.
    if (OriginOf(address).sort == CodeOrigin::Sort::kUnchecked &&
        !OriginOf(address).object.empty()) {
      break;
    }
    const uintptr_t next = StubTarget(address);
    if (next == 0) break;
    if (CallsLoader(next)) return std::nullopt;
    address = next;
  }
  return address;
}

}  // namespace racegate::runtime
