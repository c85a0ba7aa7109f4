#include "analyzer/engine/race_check.h"

namespace racegate::engine {

void CollectFootprint(PageTable& shadow, uintptr_t begin, uintptr_t end, const Stamp& stamp,
                      ByteSet& bytes) {
  const auto matches = [&](const Stamp& other) { return other == stamp; };
  shadow.Sweep(begin, end, [&](Page& page, uintptr_t address, uint32_t low, uint32_t high) {
    const Shape wanted = Shape::Run(low, high);
    uint64_t masks[kLines] = {};
    page.ForEachRecord(
        [&](const Stamp& other, const Shape& shape) {
          if (matches(other))
            shape.ForEachMask([&](uint32_t line, uint64_t mask) { masks[line] |= mask; });
        },
        [&](const Stamp& other, uint32_t line, uint64_t mask) {
          if (matches(other)) masks[line] |= mask;
        });
    for (uint64_t rest = wanted.Lines(); rest != 0; rest &= rest - 1) {
      const uint32_t line = std::countr_zero(rest);
      ForEachBitRun(masks[line] & wanted.Mask(line), [&](uint32_t first, uint32_t last) {
        bytes.Add(address + uintptr_t{line} * kLineBytes + first, last - first);
      });
    }
  });
}

}  // namespace racegate::engine
