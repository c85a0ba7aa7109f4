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

// The same for the arguments of QEMU, whose options set its guest's environment.
size_t BytesToMendGuest(char* const* arguments, char* const* environment);
char* const* MendGuest(char* const* arguments, char* const* environment, void* storage);

// Returns start(arguments, environment), with both mended. Uses only the stack, as the child of a
// vfork must.
template <typename Start>
int WithChildEnvironment(char* const* arguments, char* const* environment, const Start& start) {
  if (const size_t bytes = BytesToMend(environment); bytes != 0)
    environment = MendEnvironment(environment, alloca(bytes));
  if (const size_t bytes = BytesToMendGuest(arguments, environment); bytes != 0)
    arguments = MendGuest(arguments, environment, alloca(bytes));
  return start(arguments, environment);
}

// For calls that give a child this process's own environment.
void MendOwnEnvironment();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_CHILD_ENVIRONMENT_H_
