#include "analyzer/engine/race_check.h"

namespace racegate::engine {

void PrefetchLines(const PageTable& shadow, std::span<const LineAccess> accesses) {
  constexpr size_t kBatch = 64;
  const Line* lines[kBatch];
  size_t count = 0;
  for (const LineAccess& access : accesses.first(std::min(accesses.size(), kBatch))) {
    lines[count] = shadow.PeekLine(access.address);
    if (lines[count] != nullptr) __builtin_prefetch(lines[count++], 1);
  }
  for (const Line* line : std::span(lines, count)) {
    line->Prefetch();
  }
}

void CollectFootprint(PageTable& shadow, uintptr_t begin, uintptr_t end, const Stamp& stamp,
                      ByteSet& bytes) {
  const auto matches = [&](const Stamp& other) {
    return other.epoch == stamp.epoch && other.site == stamp.site;
  };
  shadow.Sweep(begin, end, [&](Page& page, uintptr_t address, uint32_t low, uint32_t high) {
    const Shape wanted = Shape::Run(low, high);
    uint64_t masks[kLines] = {};
    for (const SpanRecord& span : page.spans) {
      if (!matches(span.stamp)) continue;
      for (uint64_t rest = span.shape.Lines(); rest != 0; rest &= rest - 1) {
        masks[std::countr_zero(rest)] |= span.shape.Mask(std::countr_zero(rest));
      }
    }
    for (uint64_t rest = wanted.Lines(); rest != 0; rest &= rest - 1) {
      const uint32_t line = std::countr_zero(rest);
      if ((page.used_lines >> line & 1) != 0) {
        page.lines[line].ForEach([&](const Stamp& other, uint64_t mask) {
          if (matches(other)) masks[line] |= mask;
        });
      }
      ForEachBitRun(masks[line] & wanted.Mask(line), [&](uint32_t first, uint32_t last) {
        bytes.Add(address + uintptr_t{line} * kLineBytes + first, last - first);
      });
    }
  });
}

}  // namespace racegate::engine
