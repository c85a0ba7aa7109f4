// The order by which the shadow checks an access: this run's happens-before, or that of windows.

#ifndef RACEGATE_ANALYZER_ENGINE_SHADOW_ORDERING_H_
#define RACEGATE_ANALYZER_ENGINE_SHADOW_ORDERING_H_

#include <concepts>
#include <cstdint>

#include "analyzer/engine/shadow/attachment.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/engine/shadow/stamp.h"

namespace racegate::engine {

// Its functions run under a lock of the shadow.
template <typename T>
concept Ordering = requires(T order, const Stamp& earlier, const Stamp& later, Attachments& line) {
  // The calls that follow are about one list of records, and these bytes of the access.
  order.BeginSpans(Region{});
  order.BeginLine(uintptr_t{}, uint64_t{});
  // Whether `earlier` happens before the access.
  { order.Precedes(earlier) } -> std::same_as<bool>;
  // Whether an unordered record of the same site makes it needless to record the access.
  { order.Represents(earlier, later) } -> std::same_as<bool>;
  // The two conflict on these bytes, given by address and size, and Precedes was false.
  order.Race(earlier, later, uintptr_t{}, uint64_t{});
  // A plain write covers some bytes, given by address and mask, of a line that has attachments.
  order.Overwritten(later.site, line, uintptr_t{}, uint64_t{});
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHADOW_ORDERING_H_
