// A copy of patched code that runs often, with a shortcut in line wherever the code has a stub.
//
// Stubs are small, since most never run, but each costs two branches and a call. A copy is several
// times as large, and has none of those. The patches of its instructions lead into it, and it leads
// back to the original for each call, so that return addresses stay those that the unwinder knows.
// At each instruction that was copied, all registers are the program's own.

#ifndef RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_HOT_COPY_H_
#define RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_HOT_COPY_H_

#include <cstdint>

#include "analyzer/base/containers.h"
#include "analyzer/records/patching.h"

namespace racegate::runtime {

class Piece;

struct HotCopy {
  struct Place {
    uintptr_t original;
    uintptr_t copy;
  };

  records::CodeRange pages{};
  // Both are in order.
  base::Vector<Place> entries;       // Where patches are to lead.
  base::Vector<Place> instructions;  // Those that were copied as they are.
};

// Copies what control reaches from a patch that still leads to its stub. Nothing leads to the copy
// yet. It has no pages if it cannot be made.
HotCopy CopyHotCode(const Piece& piece, uintptr_t root);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MACHINE_CODE_HOT_COPY_H_
