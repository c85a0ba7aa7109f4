#include "analyzer/runtime/modules/entry_patch.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <utility>

#include "analyzer/base/system_call.h"
#include "analyzer/runtime/modules/x86_instruction.h"

namespace racegate::runtime {

namespace {

// A few instructions, and the address at which they will run.
class Stub {
 public:
  static constexpr uint32_t kRoom = 256;

  explicit Stub(uintptr_t address) : address_(address) {}

  uintptr_t Here() const { return address_ + size_; }
  void Add(const void* bytes, uint32_t size) {
    std::memcpy(bytes_ + size_, bytes, size);
    size_ += size;
  }
  template <typename... Numbers>
  void Put(Numbers... numbers) {
    (Add(&numbers, sizeof numbers), ...);
  }

  // The page stays executable throughout, since other code on it may be running.
  bool Install() const {
    const uintptr_t first = address_ - address_ % getpagesize();
    const auto protect = [&](int extra) {
      return base::SystemCall(SYS_mprotect, first, Here() - first, PROT_READ | PROT_EXEC | extra) ==
             0;
    };
    if (!protect(PROT_WRITE)) return false;
    auto* code = std::bit_cast<char*>(address_);
    std::memcpy(code, bytes_, size_);
    __builtin___clear_cache(code, code + size_);
    return protect(0);
  }

 private:
  uintptr_t address_;
  uint32_t size_ = 0;
  uint8_t bytes_[kRoom];
};

// Half of what one branch reaches, which leaves the rest for the function's own branches.
#if defined(__x86_64__)
constexpr int64_t kStubReach = int64_t{1} << 30;
#else
constexpr int64_t kStubReach = int64_t{64} << 20;
#endif

bool IsNear(uintptr_t a, uintptr_t b) { return std::abs(static_cast<int64_t>(a - b)) < kStubReach; }

// Returns 0 if there is none.
uintptr_t RoomForStubNear(uintptr_t function) {
  constexpr uintptr_t kChunk = 64 << 10;
  static constinit uintptr_t next = 0;
  if (next % kChunk != 0 && IsNear(next, function)) return std::exchange(next, next + Stub::kRoom);
  // Below first, since the heap grows from the executable's end.
  for (const uintptr_t step : {-kChunk, kChunk}) {
    for (uintptr_t at = function - function % kChunk; IsNear(at, function); at += step) {
      if (static_cast<intptr_t>(at) <= 0) break;
      const long mapped =
          base::SystemCall(SYS_mmap, at, kChunk, PROT_READ | PROT_EXEC,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0L);
      if (static_cast<uintptr_t>(mapped) == at) return next = at + Stub::kRoom, at;
      if (mapped > 0)
        base::SystemCall(SYS_munmap, mapped, kChunk);  // An emulator took it as a hint.
    }
  }
  return 0;
}

#if defined(__x86_64__)

constexpr uint32_t kJumpBytes = 5;
constexpr uint32_t kLandingMark = 0xfa1e0ff3;  // endbr64
constexpr uint32_t kPadding = 0x00441f0f;      // The start of a nop of kJumpBytes.

void PutDistance(Stub& stub, uintptr_t target) {
  stub.Put(static_cast<uint32_t>(target - stub.Here() - sizeof(uint32_t)));
}

void PutJump(Stub& stub, uintptr_t target) { stub.Put(uint8_t{0xe9}), PutDistance(stub, target); }

// jmp *0(%rip)
void PutFarJump(Stub& stub, uintptr_t target) { stub.Put(uint16_t{0x25ff}, uint32_t{0}, target); }

// Where the last branch in [begin, end) into [first, last) ends; or 0 if there is none. A loop that
// goes back that far closes early, before anything that cannot be decoded.
uintptr_t EndOfBranchesInto(uintptr_t first, uintptr_t last, uintptr_t begin, uintptr_t end) {
  uintptr_t found = 0;
  for (uintptr_t at = begin; at < end;) {
    const std::optional<X86Instruction> next = DecodeX86(std::bit_cast<const uint8_t*>(at));
    if (!next) break;
    at += next->size;
    if (next->flow != X86Instruction::Flow::kCall && next->target >= first && next->target < last)
      found = at;
  }
  return found;
}

// Whether the code at `at`, such as a function's cold part, may come back into [first, last).
bool MayComeBack(uintptr_t at, uintptr_t first, uintptr_t last) {
  using Flow = X86Instruction::Flow;
  while (const std::optional<X86Instruction> next = DecodeX86(std::bit_cast<const uint8_t*>(at))) {
    if (next->flow == Flow::kBranch || (next->target >= first && next->target < last)) return true;
    if (next->flow == Flow::kJump || next->flow == Flow::kLeave) return false;
    at += next->size;
  }
  return true;
}

// The bytes that the jump overwrites, and any loop that goes back into them.
struct MovedCode {
  static constexpr uint32_t kMostBytes = Stub::kRoom / 4;  // A branch grows threefold.

  uintptr_t begin;
  uintptr_t end;
  uintptr_t function_end;
  uintptr_t copies[kMostBytes] = {};  // Of each instruction, by its offset.
  bool has_loop = false;
};

bool MoveInstructions(Stub& stub, MovedCode& moved) {
  using Flow = X86Instruction::Flow;
  uintptr_t at = moved.begin;
  bool has_left = false;
  while (at < moved.end) {
    const auto* code = std::bit_cast<const uint8_t*>(at);
    std::optional<X86Instruction> next = DecodeX86(code);
    if (!next || (has_left && !next->is_padding)) return false;
    moved.copies[at - moved.begin] = stub.Here();
    at += next->size;
    if (has_left) continue;
    if (!moved.has_loop) {
      has_left = next->flow != Flow::kOnward && next->flow != Flow::kBranch;
    } else if (next->flow == Flow::kCall || next->flow == Flow::kIndirectCall) {
      return false;
    } else if (next->target >= moved.begin && next->target < moved.end) {
      const uintptr_t copy = moved.copies[next->target - moved.begin];
      if (copy != 0) next->target = copy;
    } else if (next->target != 0 && (next->target < at || next->target >= moved.function_end) &&
               MayComeBack(next->target, moved.begin, moved.end)) {
      return false;
    }
    // A call must return to the function itself, which the unwinder knows.
    if (next->flow == Flow::kCall || next->flow == Flow::kIndirectCall) {
      if (next->flow == Flow::kIndirectCall && next->relative_at == 0) return false;
      // push $low; movl $high, 4(%rsp)
      stub.Put(uint8_t{0x68}, static_cast<uint32_t>(at), uint32_t{0x042444c7},
               static_cast<uint32_t>(at >> 32));
    }
    if (next->flow == Flow::kBranch) {
      stub.Put(uint8_t{0x0f}, static_cast<uint8_t>(0x80 | next->condition));
      PutDistance(stub, next->target);
    } else if (next->target != 0) {
      PutJump(stub, next->target);
    } else if (next->relative_at == 0) {
      stub.Add(code, next->size);
    } else {
      uint32_t distance = 0;
      std::memcpy(&distance, code + next->relative_at, sizeof distance);
      distance += at - (stub.Here() + next->size);
      constexpr uint8_t kJumpOperand = 0x25;
      stub.Add(code, next->relative_at - 1);
      stub.Put(next->flow == Flow::kIndirectCall ? kJumpOperand : code[next->relative_at - 1],
               distance);
      const uint32_t immediate_at = next->relative_at + sizeof distance;
      stub.Add(code + immediate_at, next->size - immediate_at);
    }
  }
  PutJump(stub, at);
  return true;
}

bool MoveEntry(Stub& stub, uintptr_t function, uint64_t size) {
  MovedCode moved{function, function + kJumpBytes, function + size};
  for (uintptr_t end = 0; end != moved.end;) {
    end = moved.end;
    const uintptr_t loop_end = EndOfBranchesInto(function, end, function, moved.function_end);
    moved.has_loop = loop_end != 0;
    moved.end = std::max(end, loop_end);
  }
  if (moved.end - function > MovedCode::kMostBytes) return false;
  // The first pass only learns where each instruction's copy lies.
  Stub trial = stub;
  return MoveInstructions(trial, moved) && MoveInstructions(stub, moved);
}

#else

constexpr uint32_t kLandingMark = 0xd503245f;  // bti c
constexpr uint32_t kPadding = 0xd503201f;      // nop

// The signed field of `bits` bits from bit `low`.
int64_t SignedField(uint32_t word, int low, int bits) {
  return static_cast<int32_t>(word << (32 - low - bits)) >> (32 - bits);
}

void PutJump(Stub& stub, uintptr_t target) {
  stub.Put(static_cast<uint32_t>(0x14000000 | ((target - stub.Here()) >> 2 & 0x3ffffff)));
}

// ldr x16, 8; br x16
void PutFarJump(Stub& stub, uintptr_t target) { stub.Put(0x58000050U, 0xd61f0200U, target); }

struct BranchField {
  int low;
  int bits;
};

std::optional<BranchField> BranchFieldOf(uint32_t word) {
  if (word >> 26 == 0x05) return BranchField{0, 26};                                 // b
  if (word >> 24 == 0x54 || (word >> 25 & 0x3f) == 0x1a) return BranchField{5, 19};  // b.cond, cbz
  if ((word >> 25 & 0x3f) == 0x1b) return BranchField{5, 14};                        // tbz
  return std::nullopt;
}

bool MoveEntry(Stub& stub, uintptr_t function, uint64_t size) {
  const auto* words = std::bit_cast<const uint32_t*>(function);
  for (uint64_t i = 0; i < size / sizeof *words; ++i) {
    const std::optional<BranchField> field = BranchFieldOf(words[i]);
    if (field && i + SignedField(words[i], field->low, field->bits) == 0) return false;
  }
  const uint32_t word = *words;
  if (word >> 26 == 0x25 || (word & 0x3b000000) == 0x18000000) return false;  // bl, a literal load
  if (const std::optional<BranchField> field = BranchFieldOf(word)) {
    const uintptr_t target = function + 4 * SignedField(word, field->low, field->bits);
    // It now skips the jump back.
    stub.Put((word & ~(((1U << field->bits) - 1) << field->low)) | 2U << field->low);
    PutJump(stub, function + 4);
    PutJump(stub, target);
    return IsNear(target, function);
  }
  if ((word >> 24 & 0x1f) == 0x10) {  // adr or adrp, which becomes a load of its result.
    const int64_t distance = SignedField(word, 5, 19) * 4 + (word >> 29 & 3);
    stub.Put(0x58000040U | (word & 0x1f));
    PutJump(stub, function + 4);
    stub.Put(word >> 31 != 0 ? function - function % 4096 + distance * 4096 : function + distance);
    return true;
  }
  stub.Put(word);
  PutJump(stub, function + 4);
  return true;
}

#endif

}  // namespace

uintptr_t CopyEntry(uintptr_t function, uint64_t size) {
  const uintptr_t copy = RoomForStubNear(function);
  Stub stub(copy);
  return copy != 0 && MoveEntry(stub, function, size) && stub.Install() ? copy : 0;
}

bool BeginsWithPadding(uintptr_t function) {
  uint32_t word = 0;
  std::memcpy(&word, std::bit_cast<const void*>(function), sizeof word);
  if (word == kLandingMark)
    std::memcpy(&word, std::bit_cast<const void*>(function + 4), sizeof word);
  return word == kPadding;
}

bool Redirect(uintptr_t function, uintptr_t replacement) {
  const uintptr_t relay = RoomForStubNear(function);
  if (relay == 0) return false;
  Stub onward(relay);
  PutFarJump(onward, replacement);
  Stub entry(function);
  PutJump(entry, relay);
  return onward.Install() && entry.Install();
}

}  // namespace racegate::runtime
