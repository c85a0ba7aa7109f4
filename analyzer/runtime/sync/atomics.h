// Atomic operations. The variable's line stays locked across the instruction, so that its clock and
// its value change together. A relaxed operation on a line with no sync object needs no lock.

#ifndef RACEGATE_ANALYZER_RUNTIME_SYNC_ATOMICS_H_
#define RACEGATE_ANALYZER_RUNTIME_SYNC_ATOMICS_H_

namespace racegate::runtime {

// For a signal handler: the instruction inside the bracket faulted. Leaves the runtime.
void AbandonAtomic();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_SYNC_ATOMICS_H_
