// The bytes that a race's record gives. For use inside a Scope, with no page locked.
//
// Each set holds only bytes that its own accesses touched. What does not fit is left out.

#ifndef RACEGATE_ANALYZER_RUNTIME_FINDINGS_OVERLAP_H_
#define RACEGATE_ANALYZER_RUNTIME_FINDINGS_OVERLAP_H_

#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/records/describe.h"
#include "analyzer/runtime/shadow/findings.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

// The part of `bytes` on which such a race counts: not benign, nor a worker's own for its windows.
engine::ByteSet Unexcused(const Thread& thread, records::Relation relation, engine::ByteSet& bytes);

struct RaceBytes {
  base::Vector<engine::Region> common;
  // The footprints.
  base::Vector<engine::Region> earlier;
  base::Vector<engine::Region> later;
  bool partial = false;     // More bytes may be in common than are listed.
  bool elsewhere = false;   // Some lie outside the object, or its buffer.
  bool same_bytes = false;  // The footprints hold nothing else.
};

// The hit's part in an object, with footprints as far as `reach` from its first byte there. With no
// reach there are no footprints. `shared_with_others` is where the later access met third parties
// at the earlier one's site.
RaceBytes MeasureOverlap(const Thread& thread, Hit& hit, engine::ByteSet shared_with_others,
                         const ObjectExtent& extent, uint64_t reach);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_FINDINGS_OVERLAP_H_
