// Exclusive sequences. A store between an exclusive load and its store may clear the monitor every
// time, so no hook may go there. The load's stub therefore holds a copy of all the code on the
// paths from the load to a store, with a hook before it and one on each way out.

#ifndef RACEGATE_ANALYZER_PATCHING_EXCLUSIVES_H_
#define RACEGATE_ANALYZER_PATCHING_EXCLUSIVES_H_

#include <cstdint>
#include <vector>

#include "analyzer/patching/code_map.h"
#include "analyzer/patching/stubs.h"

namespace racegate::patching {

struct Sequence {
  std::vector<uint64_t> members;  // The load first.
  bool can_be_followed;
};

Sequence FindSequence(const CodeMap& map, uint64_t load);

void EmitSequence(const CodeMap& map, const Sequence& sequence, uint64_t site, Stubs& stubs);

}  // namespace racegate::patching

#endif  // RACEGATE_ANALYZER_PATCHING_EXCLUSIVES_H_
