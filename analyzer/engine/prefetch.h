// Scattered accesses mostly wait for the shadow's memory. These begin to fetch it, so that the
// waits overlap each other and the program's own.
//
// They take no lock, so what they read may be stale. Even then it lies in the allocator's small
// blocks, which stay mapped, and a prefetch of a stale address does no harm.

#ifndef RACEGATE_ANALYZER_ENGINE_PREFETCH_H_
#define RACEGATE_ANALYZER_ENGINE_PREFETCH_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "analyzer/engine/line.h"
#include "analyzer/engine/page_table.h"

namespace racegate::engine {

// Records in a list take a second step: this then returns their line, to prefetch later.
__attribute__((always_inline)) inline const Line* PrefetchRecords(const PageTable& shadow,
                                                                  uintptr_t address) {
  const Page* page = shadow.Find(address);
  if (page == nullptr) return nullptr;
  if (const Cells* cells = page->GetCells()) {
    cells->Prefetch(OffsetOf(address));
    return nullptr;
  }
  const Line* line = page->PeekLine(OffsetOf(address));
  line != nullptr ? __builtin_prefetch(line, 1) : page->sheet.Prefetch(OffsetOf(address));
  return line;
}

// Both steps, for a batch.
inline void PrefetchLines(const PageTable& shadow, std::span<const LineAccess> accesses) {
  constexpr size_t kBatch = 64;
  const Line* lines[kBatch];
  size_t count = 0;
  for (const LineAccess& access : accesses.first(std::min(accesses.size(), kBatch))) {
    lines[count] = PrefetchRecords(shadow, access.address + std::countr_zero(access.mask));
    if (lines[count] != nullptr) ++count;
  }
  for (const Line* line : std::span(lines, count)) line->Prefetch();
}

// For a synchronization at any address.
__attribute__((always_inline)) inline void PrefetchResident(const PageTable& shadow,
                                                            uintptr_t address) {
  const Page* page = shadow.Find(address % kAddressLimit);
  if (page == nullptr) return;
  __builtin_prefetch(page, 1);
  Resident** chains = __atomic_load_n(&page->residents, __ATOMIC_ACQUIRE);
  if (chains == nullptr) return;
  const auto* first = reinterpret_cast<const char*>(
      __atomic_load_n(&chains[OffsetOf(address) / kLineBytes], __ATOMIC_RELAXED));
  if (first == nullptr) return;
  __builtin_prefetch(first, 1);
  __builtin_prefetch(first + 64, 1);
  if (const Cells* cells = page->GetCells()) cells->Prefetch(OffsetOf(address));
}

// For the beginning or end of a small heap block, at any address.
__attribute__((always_inline)) inline void PrefetchBlock(const PageTable& shadow,
                                                         uintptr_t address) {
  const Page* page = shadow.Find(address % kAddressLimit);
  if (page == nullptr) return;
  __builtin_prefetch(page, 1);
  PrefetchRecords(shadow, address % kAddressLimit);
  if (const uint64_t* tags = __atomic_load_n(&page->tags, __ATOMIC_RELAXED))
    __builtin_prefetch(tags + OffsetOf(address) / kTagBytes, 1);
}

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_PREFETCH_H_
