#include "analyzer/engine/shadow/shadow.h"

#include <optional>

namespace racegate::engine {

Shadow::Chunk& Shadow::MakeChunk(uintptr_t address) {
  return chunks_.Make(address, [&](Chunk& chunk) {
    if (const std::optional<Stamp> reserved = reservations_.Find(address)) {
      chunk.spans.Add(Span::Of(*reserved, {RoundDown(address, kChunkBytes), kChunkBytes}));
      chunk.used = true;
    }
  });
}

void Shadow::Reserve(uintptr_t begin, uintptr_t end, const Stamp& stamp) {
  ChunkAt(begin);
  ChunkAt(end - 1);
  reservations_.Add(RoundDown(begin + kChunkBytes - 1, kChunkBytes), RoundDown(end, kChunkBytes),
                    stamp);
}

void Shadow::EndReservations(uintptr_t begin, uintptr_t end) {
  for (const uintptr_t edge : {begin, end - 1}) {
    if (chunks_.Find(edge) == nullptr && reservations_.Find(edge)) MakeChunk(edge);
  }
  if (end - begin <= kChunkBytes) return;
  reservations_.Remove(RoundDown(begin, kChunkBytes),
                       RoundDown(end - 1, kChunkBytes) + kChunkBytes);
}

Page& Shadow::LockPage(Chunk& chunk, uintptr_t address) {
  Page& page = chunk.pages[PageIndex(address)];
  page.lock.lock();
  if (page.detached) return page;
  page.lock.unlock();
  const std::lock_guard hold(chunk.lock);
  page.lock.lock();
  if (page.detached) return page;
  RACEGATE_COUNT("shadow: a page is detached");
  const uintptr_t begin = RoundDown(address, kPageBytes);
  const Span whole = Span::Of({}, {begin, kPageBytes});
  for (const Span& span : chunk.spans.All()) {
    if (!span.MayMeet(whole)) continue;
    ForEachPieceIn(span.Bytes(begin), begin, begin + kPageBytes,
                   [&](const Region& piece) { page.spans.Add(Span::Of(span.stamp, piece)); });
  }
  page.detached = true;
  const uint64_t detached = chunk.Detached() | uint64_t{1} << PageIndex(address);
  chunk.detached.store(detached, std::memory_order_relaxed);
  if (detached == ~uint64_t{0}) chunk.spans.Clear();
  return page;
}

std::pair<Page*, Line*> Shadow::MakeAndLockLine(uintptr_t address) {
  Page& page = LockPage(ChunkAt(address), address);
  const std::lock_guard hold(page.lock, std::adopt_lock);
  if (!page.HasLines()) page.TurnToLines(RoundDown(address, kPageBytes));
  return {&page, page.LockLine(LineIndex(address))};
}

void Shadow::Erase(uintptr_t begin, uintptr_t end) {
  if (!reservations_.Empty() && begin < end) EndReservations(begin, end);
  chunks_.ForEach(begin, end, [](Chunk& chunk, uintptr_t low, uintptr_t high) {
    const uintptr_t whole_low = std::min(RoundDown(low + kPageBytes - 1, kPageBytes), high);
    const uintptr_t whole_high = std::max(RoundDown(high, kPageBytes), whole_low);
    if (low < whole_low) EraseInPage(chunk, low, whole_low);
    if (whole_low < whole_high) EraseWholePages(chunk, whole_low, whole_high);
    if (whole_high < high) EraseInPage(chunk, whole_high, high);
  });
}

void Shadow::EraseInPage(Chunk& chunk, uintptr_t begin, uintptr_t end) {
  if ((chunk.Detached() >> PageIndex(begin) & 1) == 0 &&
      !chunk.used.load(std::memory_order_relaxed)) {
    return;
  }
  const Region bytes{begin, end - begin};
  Page& page = chunk.pages[PageIndex(begin)];
  const auto erase_line = [&](uintptr_t address, uint64_t mask) {
    Line* line = page.LockLine(LineIndex(address));
    if (line == nullptr) return false;
    line->Erase(mask);
    line->lock.unlock();
    return true;
  };
  while (!page.HasLines() || !ForEachLine(bytes, erase_line)) {
    const std::lock_guard hold(LockPage(chunk, begin).lock, std::adopt_lock);
    if (!page.HasLines()) return page.spans.Erase(begin, end);
  }
}

void Shadow::EraseWholePages(Chunk& chunk, uintptr_t begin, uintptr_t end) {
  const std::lock_guard hold(chunk.lock);
  chunk.spans.Erase(begin, end);
  if (chunk.spans.Size() == 0) chunk.used.store(false, std::memory_order_relaxed);
  uint64_t detached = chunk.Detached();
  for (uint64_t rest = detached & PageMask(begin, end); rest != 0; rest &= rest - 1) {
    Page& page = chunk.pages[std::countr_zero(rest)];
    const std::lock_guard hold_page(page.lock);
    if (!page.Clear()) continue;
    page.detached = false;
    detached &= ~(rest & -rest);
  }
  chunk.detached.store(detached, std::memory_order_relaxed);
}

bool Shadow::MayHaveRecords(uintptr_t begin, uintptr_t end) const {
  bool found = false;
  chunks_.ForEach(begin, end, [&](const Chunk& chunk, uintptr_t low, uintptr_t high) {
    found |=
        chunk.used.load(std::memory_order_relaxed) || (chunk.Detached() & PageMask(low, high)) != 0;
  });
  return found;
}

}  // namespace racegate::engine
