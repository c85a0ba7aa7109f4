// Bytes that windows may reuse one after another. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_CONTEXT_SCRATCH_H_
#define RACEGATE_ANALYZER_RUNTIME_CONTEXT_SCRATCH_H_

#include <cstdint>
#include <functional>

namespace racegate::runtime {

struct ScratchRange {
  uint64_t size;
  bool owns_pointees;
};

void NoteScratch(uintptr_t address, uint64_t size, bool owns_pointees);
// Scratch that starts in these bytes ends.
void ForgetScratch(uintptr_t begin, uintptr_t end);

// Calls visit(address, range) for at least those that meet [begin, end). Until it returns, their
// bytes cannot be handed out again.
void ForEachScratch(uintptr_t begin, uintptr_t end,
                    const std::function<void(uintptr_t, const ScratchRange&)>& visit);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_CONTEXT_SCRATCH_H_
