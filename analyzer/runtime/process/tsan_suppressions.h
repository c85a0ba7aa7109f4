// The suppressions that a process has through ThreadSanitizer's settings; see docs/suppressions.md.

#ifndef RACEGATE_ANALYZER_RUNTIME_PROCESS_TSAN_SUPPRESSIONS_H_
#define RACEGATE_ANALYZER_RUNTIME_PROCESS_TSAN_SUPPRESSIONS_H_

namespace racegate::runtime {

// Records them for the command, which parses and applies them. For use at start-up, outside a
// Scope, since it calls functions of the program.
void LoadTsanSuppressions();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_PROCESS_TSAN_SUPPRESSIONS_H_
