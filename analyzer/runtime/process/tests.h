// Follows which test is running: GoogleTest's, doctest's, Catch2's, pytest's, or one that the
// program names itself.

#ifndef RACEGATE_ANALYZER_RUNTIME_PROCESS_TESTS_H_
#define RACEGATE_ANALYZER_RUNTIME_PROCESS_TESTS_H_

namespace racegate::runtime {

// Outside a Scope, as the runtime wakes, which may be in the middle of one of pytest's tests.
void InitTests();

// Inside a Scope: tells a new record file of the test that is running.
void RestateTest();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_PROCESS_TESTS_H_
