// The packed numbers of a kCoveredCode record, which tells what code ran, and beside what.
//
// A spot is a return address in the stack of a checked access, within one kernel or none. Two
// executions are parallel if they are in different windows of one launch, or on different threads
// that no fork-join edge orders. The process decides that for each spot. But inlining gives one
// line many spots, so for a spot that is not parallel it lists a few executions, for the reader to
// compare with those of the line's other spots.
//
//   kExecution = id slot time tree outermost_window launch window (slot time)*
//   kFrames    = (return_address mark Parallelism count id*)*
//
// The pairs are the execution's fork-join clock, as far as other executions have those slots. An
// execution precedes the spots that name it. `mark` is 0, or the return address of the call that
// began the window, from the same machine frame: the inlined calls that the two have in common were
// made outside the window.

#ifndef RACEGATE_ANALYZER_RECORDS_COVERAGE_H_
#define RACEGATE_ANALYZER_RECORDS_COVERAGE_H_

#include <cstdint>

namespace racegate::records {

enum class Parallelism : uint8_t { kNone, kWindows, kThreads };

}  // namespace racegate::records

#endif  // RACEGATE_ANALYZER_RECORDS_COVERAGE_H_
