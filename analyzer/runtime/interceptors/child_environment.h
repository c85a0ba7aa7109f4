// Keeps children under the analyzer, whatever their parent has done to its environment.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CHILD_ENVIRONMENT_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CHILD_ENVIRONMENT_H_

#include <alloca.h>

#include <cstddef>

namespace racegate::runtime {

// How many bytes MendEnvironment needs; 0 if `environment`, which may be null, lacks nothing.
size_t BytesToMend(char* const* environment);
// A copy, in `storage`, that has the variables of `racegate run` again.
char* const* MendEnvironment(char* const* environment, void* storage);

// Uses only the stack, as the child of a vfork must.
template <typename Start>
int WithChildEnvironment(char* const* environment, const Start& start) {
  const size_t bytes = BytesToMend(environment);
  return start(bytes == 0 ? environment : MendEnvironment(environment, alloca(bytes)));
}

// For calls that give a child this process's own environment.
void MendOwnEnvironment();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CHILD_ENVIRONMENT_H_
