// What the trampolines know of abi.h, in a form that the assembler reads.

#ifndef RACEGATE_ANALYZER_RUNTIME_ASSEMBLY_LAYOUT_H_
#define RACEGATE_ANALYZER_RUNTIME_ASSEMBLY_LAYOUT_H_

// NOLINTBEGIN(modernize-macro-to-enum)
#define RACEGATE_STRAND_TOP 0
#define RACEGATE_STRAND_KEYS 64
#define RACEGATE_FRAME_HASH 24
#define RACEGATE_MARK_BITS 6
#define RACEGATE_SLOT_BITS 12
#define RACEGATE_MAX_PROBE_SIZE 256
// NOLINTEND(modernize-macro-to-enum)

#ifndef __ASSEMBLER__
#include <cstddef>

#include "analyzer/abi/abi.h"

namespace racegate::abi {
static_assert(offsetof(Strand, top) == RACEGATE_STRAND_TOP);
static_assert(offsetof(Strand, keys) == RACEGATE_STRAND_KEYS);
static_assert(offsetof(Strand, marks) == RACEGATE_STRAND_KEYS + (8 << RACEGATE_SLOT_BITS));
static_assert(offsetof(Frame, hash) == RACEGATE_FRAME_HASH);
static_assert(kMarkBits == RACEGATE_MARK_BITS);
static_assert(kSlots == 1 << RACEGATE_SLOT_BITS);
static_assert(kMaxProbeSize == RACEGATE_MAX_PROBE_SIZE);
static_assert(ProbeShape(Access::kWrite, 2, 3) == 0x321);
}  // namespace racegate::abi
#endif

#endif  // RACEGATE_ANALYZER_RUNTIME_ASSEMBLY_LAYOUT_H_
