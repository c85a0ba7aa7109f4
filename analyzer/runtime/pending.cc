#include "analyzer/runtime/pending.h"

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

#include "analyzer/engine/race_check.h"
#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/places.h"

namespace racegate::runtime {

constinit bool accesses_are_paused = false;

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

void CheckQueue(Thread& thread, Strand& strand) {
  const std::span queue(strand.queue, std::exchange(strand.queued, 0));
  if (queue.size() > strand.early_accesses || strand.early_accesses == Strand::kEarlyAccesses)
    engine::PrefetchLines(shadow, queue);
  CheckNow(thread, queue);
}

__attribute__((always_inline)) inline void EnqueueLine(Thread& thread, Strand& strand,
                                                       engine::Site site, uintptr_t line,
                                                       uint64_t mask) {
  engine::LineAccess& last = strand.queue[(strand.queued - 1) % Strand::kQueueLength];
  if (last.address == line && last.site == site && strand.queued > 0) {
    last.mask |= mask;
    return;
  }
  if (strand.queued == Strand::kQueueLength) CheckQueue(thread, strand);
  strand.queue[strand.queued++] = {line, mask, site};
}

__attribute__((noinline)) void DrainBitmaps(Thread& thread, Strand& strand) {
  strand.bitmaps->Drain([&](engine::Site site, uintptr_t page, const PageBitmaps::Masks& masks) {
    if (std::ranges::all_of(masks, [](uint64_t mask) { return mask == ~uint64_t{0}; })) {
      return CheckNow(thread, site, {page, engine::kPageBytes});
    }
    uint64_t lines = 0;
    for (uint32_t line = 0; line < engine::kLines; ++line)
      lines |= uint64_t{masks[line] != 0} << line;
    for (; lines != 0; lines &= lines - 1) {
      const uintptr_t line = std::countr_zero(lines);
      EnqueueLine(thread, strand, site, page + line * engine::kLineBytes, masks[line]);
    }
  });
}

// Whether slots have kept being evicted before they were of use, since the last flush.
bool IsOverflowing(const Strand& strand) { return strand.waste > Strand::kMostWaste; }

void NoteEviction(Strand& strand, uint64_t marks) {
  if (IsOverflowing(strand)) return;
  strand.waste =
      std::popcount(marks) <= 3 ? strand.waste + 1 : strand.waste - std::min(strand.waste, 2U);
  if (IsOverflowing(strand) && strand.bitmaps == nullptr) [[unlikely]] {
    strand.bitmaps = static_cast<PageBitmaps*>(base::MapPages(sizeof(PageBitmaps)));
  }
}

__attribute__((always_inline)) inline void EnqueueMask(Thread& thread, Strand& strand,
                                                       engine::Site site, uintptr_t line,
                                                       uint64_t mask) {
  if (!IsOverflowing(strand)) return EnqueueLine(thread, strand, site, line, mask);
  if (strand.bitmaps->Full()) DrainBitmaps(thread, strand);
  strand.bitmaps->Add(site, line, mask);
}

__attribute__((always_inline)) inline void Enqueue(Thread& thread, Strand& strand,
                                                   engine::Site site, uintptr_t begin,
                                                   uintptr_t end) {
  uintptr_t line = begin & -uintptr_t{engine::kLineBytes};
  do {
    const uint64_t mask =
        engine::BitRange(begin - line, std::min<uintptr_t>(end - line, engine::kLineBytes));
    EnqueueMask(thread, strand, site, line, mask);
    begin = line += engine::kLineBytes;
  } while (begin < end);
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

// A few scattered bytes are cheapest as masks.
bool IsScattered(const Strand& strand, const Region& region) {
  return region.size <= (IsOverflowing(strand) ? 8 : 1) * engine::kLineBytes && region.count <= 2;
}

void CheckOrEnqueue(Thread& thread, Strand& strand, engine::Site site, const Region& region) {
  if (!IsScattered(strand, region)) return CheckNow(thread, site, region);
  for (uint64_t i = 0; i < region.count; ++i) {
    const uintptr_t begin = region.begin + i * region.stride;
    Enqueue(thread, strand, site, begin, begin + region.size);
  }
}

void CheckRange(Thread& thread, Strand& strand, const Strand::OpenRange& range) {
  if (range.repeats == 1) return CheckOrEnqueue(thread, strand, range.site, range.region);
  std::array<engine::Loop, 2> storage{
      {{static_cast<int64_t>(range.region.stride), range.region.count},
       {range.step, range.repeats}}};
  std::span<engine::Loop> loops(storage);
  const Region region = engine::Flatten(range.region.begin, range.region.size, loops);
  engine::ForEachRegion(
      region, loops, [&](const Region& part) { CheckOrEnqueue(thread, strand, range.site, part); });
}

__attribute__((noinline)) void EvictRange(Thread& thread, Strand& strand,
                                          const Strand::OpenRange& range) {
  uint64_t hash = range.step;
  for (const uint64_t word : {range.region.begin, range.region.size, range.region.stride,
                              range.region.count << 32 ^ range.repeats}) {
    hash = base::Mix(hash * abi::kStackHashMultiplier, word);
  }
  if (!IsRepeat(thread, range.site, hash)) CheckRange(thread, strand, range);
}

bool Extend(Strand::OpenRange& range, const Region& region) {
  if (range.repeats == 1 && engine::Merge(range.region, region)) return true;
  if (region.size != range.region.size || region.stride != range.region.stride ||
      region.count != range.region.count) {
    return false;
  }
  const auto distance = static_cast<int64_t>(region.begin - range.region.begin);
  if (range.repeats == 1) range.step = distance;
  if (distance != range.step * static_cast<int64_t>(range.repeats)) return false;
  ++range.repeats;
  return true;
}

__attribute__((noinline)) void OpenLease(Thread& thread, const engine::LineAccess& access) {
  CheckNow(thread, {&access, 1});
  thread.GetWorkspace().leases.Open(shadow, StampFor(thread, access.site));
}

// Whether a lease takes care of this read.
__attribute__((always_inline)) inline bool IsLeased(Thread& thread, Strand& strand,
                                                    const engine::LineAccess& access) {
  using Answer = engine::ReadLeases::Answer;
  const Answer answer =
      thread.GetWorkspace().leases.Renew(shadow, access, thread.timeline.Now(),
                                         [&] { return StampFor(thread, access.site).situation; });
  if (answer == Answer::kRepeated) ++strand.early_accesses;
  if (answer == Answer::kEarned) OpenLease(thread, access);
  return answer != Answer::kNone;
}

bool IsEarly(const Strand& strand) { return strand.early_accesses < Strand::kEarlyAccesses; }

// The first few accesses after a flush skip the tables, which a short critical section would only
// fill and empty again. Their records are fetched meanwhile; those in lists take two steps, which
// come one access apart.
__attribute__((always_inline)) inline void AddEarly(Thread& thread, Strand& strand,
                                                    engine::Site site, uintptr_t address,
                                                    uint32_t size) {
  const uint32_t offset = address % engine::kLineBytes;
  if (offset + size > engine::kLineBytes) [[unlikely]] {
    Enqueue(thread, strand, site, address, address + size);
  } else {
    const engine::LineAccess access{address - offset, engine::BitRange(0, size) << offset, site};
    if (engine::KindOf(site) == engine::AccessKind::kRead && thread.window == nullptr &&
        IsLeased(thread, strand, access)) {
      return;
    }
    EnqueueLine(thread, strand, site, access.address, access.mask);
  }
  thread.has_pending = true;
  ++strand.early_accesses;
  if (const engine::Line* line = shadow.Prefetch(address)) {
    if (const engine::Line* previous = std::exchange(strand.previous_line, line))
      previous->Prefetch();
  }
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
  if (IsOverflowing(strand) && !EarnsSlot(strand, position)) {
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
  const uint32_t element = position % abi::kMarksPerSlot;
  strand.keys[slot] = position >> abi::kMarkBits;
  strand.blocks[slot] = {address - (uintptr_t{element} << shift), site, size, shift};
  std::memset(marks, 0, abi::kMarksPerSlot);
  marks[element] = 1;
}

// Whether a block of marks around the address is sure to be.
bool IsBlockCheckable(uintptr_t address) {
  constexpr uint64_t kReach = abi::kMarksPerSlot * abi::kMaxProbeSize;
  return address - kReach < engine::kAddressLimit - 2 * kReach;
}

__attribute__((always_inline)) inline void Miss(Caller caller, uintptr_t address, uint64_t position,
                                                uint32_t shape) {
  const Scope thread;
  const auto access = static_cast<abi::Access>(shape & 1);
  if (!thread || IsIgnoring(*thread, access)) return;
  if (!IsBlockCheckable(Untagged(address))) [[unlikely]]
    return ReportUncheckable(*thread, caller, Untagged(address));
  Strand& strand = StrandOf(*thread->carrier);
  const uint32_t size = shape >> 8;
  const engine::Site site = SiteOfProbe(this_carrier, caller, address, position, shape);
  address = Untagged(address);
  IsEarly(strand) ? AddEarly(*thread, strand, site, address, size)
                  : AddLate(*thread, strand, site, address, position, shape);
}

__attribute__((preserve_most, noinline)) void OnEnteringMiss(uintptr_t address, uint64_t position,
                                                             uint32_t shape) {
  Miss(RACEGATE_CALLER(), address, position, shape);
}

// It only reads, but for a hint of the thread's own, and so needs no Scope.
__attribute__((preserve_most, noinline)) void OnLateMiss(uintptr_t address, uint64_t position,
                                                         uint32_t shape) {
  Strand& strand = *this_carrier.strand;
  if (address < engine::kAddressLimit && !EarnsSlot(strand, position) &&
      AlreadyChecked(*this_carrier.thread, address, shape >> 8,
                     static_cast<abi::Access>(shape & 1))) {
    return NoteCandidate(strand, position);
  }
  [[clang::musttail]] return OnEnteringMiss(address, position, shape);
}

}  // namespace

void AddPending(Thread& thread, engine::Site site, const Region& region) {
  Strand& strand = StrandOf(*thread.carrier);
  if (region.count == 1 && region.size <= engine::kLineBytes) {
    if (IsEarly(strand)) return AddEarly(thread, strand, site, region.begin, region.size);
    thread.has_pending = true;
    if (IsOverflowing(strand)) return Enqueue(thread, strand, site, region.begin, region.End());
  }
  const uint32_t index = engine::PlaceOf(site) % Strand::kOpenRanges;
  Strand::OpenRange& range = strand.ranges[index];
  if (range.site == site && Extend(range, region)) return;
  if (range.site == engine::Site{}) {
    strand.used_ranges[strand.used_range_count++] = index;
    thread.has_pending = true;
  } else {
    EvictRange(thread, strand, range);
  }
  range = {region, 0, 1, site};
}

void DrainPending(Thread& thread, Strand& strand, Drain how) {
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
  for (const uint8_t index : std::span(strand.used_ranges, strand.used_range_count)) {
    CheckRange(thread, strand, strand.ranges[index]);
    strand.ranges[index].site = engine::Site{};
  }
  strand.used_range_count = 0;
  if (IsOverflowing(strand)) DrainBitmaps(thread, strand);
  if (strand.queued != 0) CheckQueue(thread, strand);
  strand.early_accesses = strand.waste = 0;
  strand.previous_line = nullptr;
  ++strand.flushes;
}

__attribute__((preserve_most)) void OnMiss(uintptr_t address, uint64_t position, uint32_t shape) {
  // The program's own cache miss then overlaps the work here.
  __builtin_prefetch(std::bit_cast<const void*>(address));
  if (this_carrier.strand != nullptr && !IsEarly(*this_carrier.strand)) {
    [[clang::musttail]] return OnLateMiss(address, position, shape);
  }
  [[clang::musttail]] return OnEnteringMiss(address, position, shape);
}

}  // namespace racegate::runtime

void __racegate_miss_at(uintptr_t pc, uintptr_t address, uint64_t position, uint32_t shape) {
  racegate::runtime::Miss(racegate::runtime::Caller{pc}, address, position, shape);
}
