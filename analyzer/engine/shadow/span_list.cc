#include "analyzer/engine/shadow/span_list.h"

#include <algorithm>

#include "analyzer/base/allocator.h"
#include "analyzer/base/containers.h"

namespace racegate::engine {

bool SpanList::Extend(Span& span, const Region& bytes) {
  Region merged = span.Bytes(bytes.begin);
  if (!engine::Merge(merged, bytes)) return false;
  span = Span::Of(span.stamp, merged);
  return true;
}

void SpanList::Merge(const Stamp& stamp, const Region& bytes) {
  for (Span& span : All()) {
    if (span.stamp == stamp && Extend(span, bytes)) return;
  }
  Add(Span::Of(stamp, bytes));
}

void SpanList::Erase(uintptr_t begin, uintptr_t end) {
  const Span erased = Span::Of({}, {begin, end - begin});
  base::Vector<Span> rests;
  KeepIf([&](const Span& span) {
    if (!span.MayMeet(erased)) return true;
    const auto keep = [&](const Region& rest) { rests.push_back(Span::Of(span.stamp, rest)); };
    ForEachPieceIn(span.Bytes(begin), 0, begin, keep);
    ForEachPieceIn(span.Bytes(begin), end, kAddressLimit, keep);
    return false;
  });
  for (const Span& rest : rests) Add(rest);
  if (Size() == 0) Clear();
}

void SpanList::Clear() {
  if (block_ != nullptr) base::Deallocate(block_, BytesFor(block_->capacity));
  block_ = nullptr;
}

void SpanList::Grow() {
  const uint32_t size = Size();
  const size_t bytes = base::RoundUpToBlock(BytesFor(size + 2 + size / 4));
  auto* grown = new (base::Allocate(bytes))
      Block{size, static_cast<uint32_t>((bytes - sizeof(Block)) / sizeof(Span))};
  std::ranges::copy(All(), grown->Spans());
  Clear();
  block_ = grown;
}

}  // namespace racegate::engine
