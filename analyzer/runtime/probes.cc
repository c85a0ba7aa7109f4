#include "analyzer/runtime/probes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <span>

#if defined(__x86_64__)
#include <emmintrin.h>
#else
#include <arm_neon.h>
#endif

#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/places.h"
#include "analyzer/runtime/scattered.h"

namespace racegate::runtime {

namespace {

using engine::Region;

// No position has all its top bits set, since it is shifted down.
constexpr uint64_t kClosedKey = ~uint64_t{0};

// One bit for each of a slot's marks.
uint64_t ReadMarks(const uint8_t* marks) {
#if defined(__x86_64__)
  uint64_t bits = 0;
  for (int i = 0; i < 4; ++i) {
    const __m128i sixteen = _mm_load_si128(reinterpret_cast<const __m128i*>(marks) + i);
    bits |= uint64_t{static_cast<uint32_t>(_mm_movemask_epi8(_mm_slli_epi64(sixteen, 7)))}
            << 16 * i;
  }
  return bits;
#else
  const int8x16_t shifts = {0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7};
  const auto weigh = [&](size_t i) { return vshlq_u8(vld1q_u8(marks + 16 * i), shifts); };
  const uint8x16_t sums = vpaddq_u8(vpaddq_u8(weigh(0), weigh(1)), vpaddq_u8(weigh(2), weigh(3)));
  return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
#endif
}

void NoteEviction(Strand& strand, uint64_t marks) {
  if (IsOverflowing(strand)) return;
  strand.waste =
      std::popcount(marks) <= 3 ? strand.waste + 1 : strand.waste - std::min(strand.waste, 2U);
  if (IsOverflowing(strand) && strand.bitmaps == nullptr) [[unlikely]] {
    strand.bitmaps = static_cast<PageBitmaps*>(base::MapPages(sizeof(PageBitmaps)));
  }
}

// The marks as one region, if they are equal runs at equal distances.
std::optional<Region> AsStrided(const Strand::Block& block, uint64_t marks) {
  const uint64_t first = std::countr_zero(marks);
  const uint64_t bits = marks >> first;
  const uint32_t length = std::countr_one(bits);
  const uint32_t width = std::bit_width(bits);
  const uint32_t period = length + std::countr_zero(bits >> length);
  if (bits >> period != (bits & engine::BitRange(0, width - period)) ||
      (width - length) % period != 0) {
    return std::nullopt;
  }
  return engine::MakeRegion(block.base + (first << block.shift),
                            (uint64_t{length - 1} << block.shift) + block.size,
                            uint64_t{period} << block.shift, (width - length) / period + 1);
}

// Elements of up to 8 bytes that fill their lines, with no branch that depends on the marks' runs.
void EnqueueElements(Thread& thread, Strand& strand, const Strand::Block& block, uint64_t marks) {
  // By shift: the bytes of eight elements.
  static constexpr auto kBytes = [] {
    std::array<std::array<uint64_t, 256>, 4> bytes{};
    for (uint32_t shift = 0; shift < bytes.size(); ++shift) {
      for (uint32_t eight = 1; eight < 256; ++eight) {
        const uint32_t lowest = std::countr_zero(eight);
        bytes[shift][eight] = bytes[shift][eight & (eight - 1)] |
                              engine::BitRange(lowest << shift, (lowest + 1) << shift);
      }
    }
    return bytes;
  }();
  for (uintptr_t line = block.base; marks != 0; line += engine::kLineBytes) {
    uint64_t mask = 0;
    for (uint32_t byte = 0; byte < engine::kLineBytes; byte += 8 << block.shift, marks >>= 8) {
      mask |= kBytes[block.shift][marks & 0xff] << byte;
    }
    if (mask != 0) EnqueueMask(thread, strand, block.site, line, mask);
  }
}

__attribute__((noinline)) void CheckManyMarks(Thread& thread, Strand& strand,
                                              const Strand::Block& block, uint64_t marks) {
  const auto start = [&](uint64_t element) { return block.base + (element << block.shift); };
  if (block.size < uint32_t{1} << block.shift) {
    for (; marks != 0; marks &= marks - 1) {
      Enqueue(thread, strand, block.site, start(std::countr_zero(marks)),
              start(std::countr_zero(marks)) + block.size);
    }
    return;
  }
  // One bit for each run, and then for each after the second.
  uint64_t starts = marks & ~(marks << 1);
  starts &= starts - 1;
  const bool few_runs = (starts & (starts - 1)) == 0;
  if (const std::optional<Region> region = few_runs ? std::nullopt : AsStrided(block, marks)) {
    return AddPending(thread, block.site, *region);
  }
  if (!few_runs && block.size == 1U << block.shift && block.shift <= 3 &&
      block.base % engine::kLineBytes == 0) {
    return EnqueueElements(thread, strand, block, marks);
  }
  engine::ForEachBitRun(marks, [&](uint32_t first, uint32_t last) {
    const uintptr_t end = start(last - 1) + block.size;
    // A run at the block's edge may go on in the next block.
    if (few_runs && (first == 0 || last == abi::kMarksPerSlot)) {
      AddPending(thread, block.site, {start(first), end - start(first)});
    } else {
      Enqueue(thread, strand, block.site, start(first), end);
    }
  });
}

__attribute__((always_inline)) inline void CheckMarks(Thread& thread, Strand& strand,
                                                      const Strand::Block& block, uint64_t marks) {
  if ((marks & (marks - 1)) != 0) return CheckManyMarks(thread, strand, block, marks);
  if (marks == 0) return;
  const uintptr_t begin = block.base + (uintptr_t{1} << block.shift) * std::countr_zero(marks);
  Enqueue(thread, strand, block.site, begin, begin + block.size);
}

// These two need no Scope: they write only hints, and a sheet may be asked at any time.

__attribute__((preserve_most, noinline)) void OnOldBytes(uintptr_t address, uint64_t position,
                                                         uint32_t shape);

// For a strand that is past its early accesses and in no window, while its thread builds a
// structure of small blocks. Most misses in that end here. A few go on, so that a block that keeps
// missing gets a slot.
__attribute__((preserve_most)) void OnLateMiss(uintptr_t address, uint64_t position,
                                               uint32_t shape) {
  __builtin_prefetch(std::bit_cast<const void*>(address));
  Carrier& carrier = this_carrier;
  if (carrier.strand == nullptr ||
      !shadow.IsFresh(carrier.thread->timeline.Now(), address, shape >> 8)) {
    [[clang::musttail]] return OnOldBytes(address, position, shape);
  }
  if (++carrier.strand->fresh_misses != 0) return;
  [[clang::musttail]] return OnMiss(address, position, shape);
}

// Where slots are scarce, a block earns one if it continues a stream or misses twice running.
// Otherwise it would only evict another before it is used again.
__attribute__((always_inline)) inline bool EarnsSlot(const Strand& strand, uint64_t position) {
  const uint64_t key = position >> abi::kMarkBits;
  const uint32_t element = position % abi::kMarksPerSlot;
  if (element < 2 || element >= abi::kMarksPerSlot - 2) {
    const uint64_t neighbour = element < 2 ? key - 1 : key + 1;
    if (strand.keys[neighbour % abi::kSlots] == neighbour) return true;
  }
  return strand.candidates[key % Strand::kCandidates] == key;
}

void NoteCandidate(Strand& strand, uint64_t position) {
  const uint64_t key = position >> abi::kMarkBits;
  strand.candidates[key % Strand::kCandidates] = key;
}

__attribute__((noinline)) void AddLate(Thread& thread, Strand& strand, engine::Site site,
                                       uintptr_t address, uint64_t position, uint32_t shape) {
  const auto shift = static_cast<uint16_t>(shape >> 4 & 0xf);
  const auto size = static_cast<uint16_t>(shape >> 8);
  thread.has_pending = true;
  if (thread.window == nullptr && thread.allocated_on_sheet == thread.timeline.Now())
    strand.miss = OnLateMiss;
  const uint32_t element = position % abi::kMarksPerSlot;
  const uintptr_t base = address - (uintptr_t{element} << shift);
  if ((IsOverflowing(strand) && !EarnsSlot(strand, position)) ||
      !IsCheckable(base, ((abi::kMarksPerSlot - 1) << shift) + size)) {
    NoteCandidate(strand, position);
    return Enqueue(thread, strand, site, address, address + size);
  }
  const uint32_t slot = position % abi::kMarks >> abi::kMarkBits;
  uint8_t* marks = &strand.marks[slot * abi::kMarksPerSlot];
  // A stream comes to one of these next.
  __builtin_prefetch(marks - abi::kMarksPerSlot, 1);
  __builtin_prefetch(marks + abi::kMarksPerSlot, 1);
  if (strand.keys[slot] == 0) {
    strand.used_slots[strand.used_slot_count++] = slot;
  } else {
    const uint64_t evicted = ReadMarks(marks);
    NoteEviction(strand, evicted);
    CheckMarks(thread, strand, strand.blocks[slot], evicted);
  }
  strand.keys[slot] = position >> abi::kMarkBits;
  strand.blocks[slot] = {base, site, size, shift};
  std::memset(marks, 0, abi::kMarksPerSlot);
  marks[element] = 1;
}

__attribute__((always_inline)) inline void Miss(Caller caller, uintptr_t address, uint64_t position,
                                                uint32_t shape) {
  const Scope thread;
  const auto access = static_cast<abi::Access>(shape & 1);
  if (!thread || IsIgnoring(*thread, access)) return;
  const uint32_t size = shape >> 8;
  if (Untagged(address) > engine::kAddressLimit - size) [[unlikely]]
    return ReportUncheckable(*thread, caller, Untagged(address));
  Strand& strand = StrandOf(*thread->carrier);
  const engine::Site site = SiteOfProbe(this_carrier, caller, address, position, shape);
  address = Untagged(address);
  IsEarly(strand) ? AddEarly(*thread, strand, site, address, size)
                  : AddLate(*thread, strand, site, address, position, shape);
}

__attribute__((preserve_most, noinline)) void OnOldBytes(uintptr_t address, uint64_t position,
                                                         uint32_t shape) {
  Strand* strand = this_carrier.strand;
  if (strand != nullptr && address < engine::kAddressLimit && !EarnsSlot(*strand, position) &&
      AlreadyChecked(*this_carrier.thread, address, shape >> 8,
                     static_cast<abi::Access>(shape & 1))) {
    return NoteCandidate(*strand, position);
  }
  [[clang::musttail]] return OnMiss(address, position, shape);
}

}  // namespace

void DrainSlots(Thread& thread, Strand& strand, Drain how) {
  for (const uint16_t slot : std::span(strand.used_slots, strand.used_slot_count)) {
    uint8_t* marks = &strand.marks[size_t{slot} * abi::kMarksPerSlot];
    const uint64_t elements = ReadMarks(marks);
    if (how == Drain::kEmpty) {
      strand.keys[slot] = 0;
    } else {
      if (how == Drain::kCloseSlots) strand.keys[slot] = kClosedKey;
      // Byte by byte, so that a mark being made at this moment is not wiped.
      for (uint64_t rest = elements; rest != 0; rest &= rest - 1) {
        std::atomic_ref(marks[std::countr_zero(rest)]).store(0, std::memory_order_relaxed);
      }
    }
    CheckMarks(thread, strand, strand.blocks[slot], elements);
  }
  if (how == Drain::kEmpty) strand.used_slot_count = 0;
  strand.miss = OnMiss;
}

__attribute__((preserve_most, noinline)) void OnMiss(uintptr_t address, uint64_t position,
                                                     uint32_t shape) {
  // The program's own cache miss then overlaps the work here.
  __builtin_prefetch(std::bit_cast<const void*>(address));
  Miss(RACEGATE_CALLER(), address, position, shape);
}

}  // namespace racegate::runtime

void __racegate_miss_at(uintptr_t pc, uintptr_t address, uint64_t position, uint32_t shape) {
  racegate::runtime::Miss(racegate::runtime::Caller{pc}, address, position, shape);
}
