#include "reports/findings/over_reads.h"

#include <algorithm>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Regex.h"
#include "reports/model/geometry.h"

namespace racegate::reports {
namespace {

constexpr uint64_t kNeonBytes = 16;
constexpr uint64_t kAvx512Bytes = 64;

// The size of one load, or the most that it can be; 0 if it is not known to load a vector. A loop's
// loads are announced together, so only the name of an intrinsic or a wrapper tells.
uint64_t VectorBytes(const Access& read) {
  if (read.size >= kNeonBytes) return read.size;
  static const llvm::Regex kVectorLoad(
      "(^|[^[:alnum:]_])((vld[1-4]q?|_mm)_|([[:alnum:]]+_|v)?[Ll]oad[[:alnum:]_]*[(<])");
  static const llvm::Regex kWiderLoad(
      "(^|[^[:alnum:]_])(svld|_mm(256|512)_|vld[1-4]q_[[:alnum:]]+_x|vld[2-4]q_)");
  const Frame* place = read.stack.Place();
  if (place == nullptr) return 0;
  const bool wider = kWiderLoad.match(place->source);
  if (!wider && !kVectorLoad.match(place->source)) return 0;
  if (read.size != 0) return read.size;
  return wider ? kAvx512Bytes : kNeonBytes;
}

}  // namespace

std::optional<OverRead> FindOverRead(const Race& race) {
  const bool earlier_reads = race.earlier.kind == AccessKind::kRead;
  const Access& read = earlier_reads ? race.earlier : race.later;
  const Access& write = earlier_reads ? race.later : race.earlier;
  const std::optional<Meeting> meeting = FirstMeeting(race);
  if (read.kind != AccessKind::kRead || write.kind != AccessKind::kWrite || !meeting)
    return std::nullopt;
  const std::optional<Span> loaded = earlier_reads ? meeting->earlier : meeting->later;
  const std::optional<Span> stored = earlier_reads ? meeting->later : meeting->earlier;
  if (!loaded || !stored || loaded->begin >= stored->begin || loaded->end != meeting->common.end)
    return std::nullopt;
  const uint64_t vector = VectorBytes(read);
  if (loaded->size() < std::min(vector, kNeonBytes)) return std::nullopt;
  if (llvm::any_of(race.overlap, [&](const Range& range) { return range.size >= vector; }))
    return std::nullopt;
  return OverRead{&read, meeting->common.size()};
}

}  // namespace racegate::reports
