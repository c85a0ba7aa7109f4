// The history of a page or a chunk that is used in bulk. A record is a stamp and a region, which
// costs the same for a megabyte as for a word.

#ifndef RACEGATE_ANALYZER_ENGINE_SHADOW_SPAN_LIST_H_
#define RACEGATE_ANALYZER_ENGINE_SHADOW_SPAN_LIST_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "analyzer/base/debug.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/ordering.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/stamp.h"

namespace racegate::engine {

// A record whose bytes lie in one chunk, and count from that chunk's start.
struct Span {
  static Span Of(const Stamp& stamp, const Region& region) {
    const auto low = static_cast<uint32_t>(region.begin % kChunkBytes);
    const auto stride = static_cast<uint32_t>(region.stride);
    return {stamp,
            low,
            static_cast<uint32_t>(low + (region.End() - region.begin)),
            static_cast<uint32_t>(region.size),
            stride,
            static_cast<uint32_t>(region.count),
            stride != 0 ? low % stride : 0};
  }

  // `near` is any address in the chunk.
  Region Bytes(uintptr_t near) const {
    return {RoundDown(near, kChunkBytes) + low, size, stride, count};
  }

  // False only if the two have no byte in common.
  bool MayMeet(const Span& other) const {
    if (low >= other.high || other.low >= high) return false;
    if (stride != other.stride || stride == 0) return true;
    const uint32_t lead = other.phase - phase + (other.phase < phase ? stride : 0);
    return lead < size || lead + other.size > stride;
  }

  Stamp stamp;
  uint32_t low;
  uint32_t high;
  uint32_t size;
  uint32_t stride;
  uint32_t count;
  uint32_t phase;  // low % stride, which tells interleaved spans apart with no division.
};

// An unordered list in one block. It is empty when it is zero bytes, and has no destructor. Its
// owner provides the locking.
class SpanList {
 public:
  std::span<Span> All() const {
    return block_ != nullptr ? std::span(block_->Spans(), block_->size) : std::span<Span>();
  }
  uint32_t Size() const { return All().size(); }

  // Checks an access against the records, and records it. Only the chunk's pages that are set in
  // `pages` have their history here, so no race is reported on the others.
  template <Ordering Order>
  void Check(const Region& bytes, uint64_t pages, const Stamp& stamp, Order& order) {
    order.BeginSpans(bytes);
    const Span access = Span::Of(stamp, bytes);
    Displacement displacement(stamp.site);
    bool recorded = false;
    KeepIf([&](Span& span) {
      if (span.stamp == stamp && !recorded && Extend(span, bytes)) return recorded = true;
      if (!span.MayMeet(access)) return true;
      const Stamp& earlier = span.stamp;
      const bool conflict = Conflict(earlier.site, stamp.site);
      const bool takes = displacement.Takes(earlier.site) && MayShorten(span, access);
      const bool represents = earlier.site == stamp.site && Covers(span.Bytes(bytes.begin), bytes);
      if (!conflict && !takes && !represents) return true;
      if (order.Precedes(earlier)) {
        if (!takes) return true;
        displacement.NoteTaken(earlier.site);
        return Shorten(span, access);
      }
      if (conflict) [[unlikely]]
        Report(span, bytes, pages, stamp, order);
      recorded |= represents && order.Represents(earlier, stamp);
      return true;
    });
    if (recorded && displacement.Result() == stamp.site) return;
    Add(access).stamp.site = displacement.Result();
  }

  Span& Add(const Span& span) {
    if (block_ == nullptr || block_->size == block_->capacity) [[unlikely]]
      Grow();
    return block_->Spans()[block_->size++] = span;
  }

  // Adds the bytes to a span with this stamp, or as a new one.
  void Merge(const Stamp& stamp, const Region& bytes);
  // Removes bytes [begin, end), which lie in the chunk, from every record.
  void Erase(uintptr_t begin, uintptr_t end);
  void Clear();

 private:
  struct Block {
    uint32_t size;
    uint32_t capacity;
    Span* Spans() { return reinterpret_cast<Span*>(this + 1); }
  };

  // Calls keep(span) once for each, and removes those for which it is false.
  template <typename Keep>
  __attribute__((always_inline)) void KeepIf(const Keep& keep) {
    if (block_ == nullptr) return;
    Span* first = block_->Spans();
    Span* last = first + block_->size;
    for (Span* span = last; span != first;) {
      if (!keep(*--span)) *span = *--last;
    }
    block_->size = last - first;
  }

  template <Ordering Order>
  __attribute__((noinline)) static void Report(const Span& span, const Region& bytes,
                                               uint64_t pages, const Stamp& stamp, Order& order) {
    const uintptr_t chunk = RoundDown(bytes.begin, kChunkBytes);
    ForEachBitRun(pages, [&](uint32_t first, uint32_t last) {
      ForEachPieceIn(
          bytes, chunk + first * kPageBytes, chunk + last * kPageBytes, [&](const Region& piece) {
            ForEachCommonRun(span.Bytes(chunk), piece, [&](uintptr_t low, uintptr_t high) {
              order.Race(span.stamp, stamp, low, high - low);
            });
          });
    });
  }

  // Whether the access covers the span, or one end of a span that is a single run. The middle of a
  // span is never cut out: a record that is kept too long does no harm, and a long list does.
  static bool MayShorten(const Span& span, const Span& access) {
    if (access.count > 1 || span.count > 1) return Covers(access.Bytes(0), span.Bytes(0));
    return access.low <= span.low || access.high >= span.high;
  }

  // Returns whether anything is left of the span.
  static bool Shorten(Span& span, const Span& access) {
    if (access.low <= span.low && access.high >= span.high) return false;
    if (access.low <= span.low) {
      span.low = access.high;
    } else {
      span.high = access.low;
    }
    span.size = span.high - span.low;
    return true;
  }

  static bool Extend(Span& span, const Region& bytes);
  static size_t BytesFor(size_t capacity) { return sizeof(Block) + capacity * sizeof(Span); }
  void Grow();

  Block* block_;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHADOW_SPAN_LIST_H_
