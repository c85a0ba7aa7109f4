// Starting other programs. libc's own calls between these functions pass us by, so each is here.

#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "analyzer/runtime/interceptors/child_environment.h"
#include "analyzer/runtime/interceptors/clones.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/process/ending.h"

namespace racegate::runtime {

namespace {

using Strings = char* const*;

template <typename RealExec>
int ReplaceImage(Strings arguments, Strings environment, const RealExec& real_exec) {
  Finish(records::Ending::kExec, 0);
  WithChildEnvironment(arguments, environment, real_exec);
  const int error = errno;
  Resume();
  errno = error;
  return -1;
}

// Gathers the arguments of an execl, and leaves `rest` after their null.
template <typename Exec>
int WithArgumentArray(const char* first, va_list& rest, const Exec& exec) {
  size_t count = 0;
  va_list counted;
  va_copy(counted, rest);
  for (const char* next = first; next != nullptr; next = va_arg(counted, char*)) ++count;
  va_end(counted);
  auto** arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i <= count; ++i) arguments[i] = va_arg(rest, char*);
  return exec(arguments);
}

}  // namespace

RACEGATE_INTERCEPTOR(int, execve, const char* path, Strings arguments, Strings environment) {
  return ReplaceImage(arguments, environment, [&](Strings words, Strings variables) {
    return RACEGATE_REAL(execve)(path, words, variables);
  });
}

RACEGATE_INTERCEPTOR(int, execvpe, const char* file, Strings arguments, Strings environment) {
  return ReplaceImage(arguments, environment, [&](Strings words, Strings variables) {
    return RACEGATE_REAL(execvpe)(file, words, variables);
  });
}

RACEGATE_INTERCEPTOR(int, fexecve, int file, Strings arguments, Strings environment) {
  return ReplaceImage(arguments, environment, [&](Strings words, Strings variables) {
    return RACEGATE_REAL(fexecve)(file, words, variables);
  });
}

RACEGATE_INTERCEPTOR(int, execveat, int folder, const char* path, Strings arguments,
                     Strings environment, int flags) {
  return ReplaceImage(arguments, environment, [&](Strings words, Strings variables) {
    return RACEGATE_REAL(execveat)(folder, path, words, variables, flags);
  });
}

RACEGATE_INTERCEPTOR(int, execv, const char* path, Strings arguments) {
  return Intercept_execve(path, arguments, environ);
}

RACEGATE_INTERCEPTOR(int, execvp, const char* file, Strings arguments) {
  return Intercept_execvpe(file, arguments, environ);
}

#define RACEGATE_INTERCEPT_EXECL(name, exec, environment)                                    \
  RACEGATE_INTERCEPTOR(int, name, const char* file, const char* first, ...) {                \
    va_list rest;                                                                            \
    va_start(rest, first);                                                                   \
    const int result = WithArgumentArray(                                                    \
        first, rest, [&](Strings arguments) { return exec(file, arguments, environment); }); \
    va_end(rest);                                                                            \
    return result;                                                                           \
  }

RACEGATE_INTERCEPT_EXECL(execl, Intercept_execve, environ)
RACEGATE_INTERCEPT_EXECL(execlp, Intercept_execvpe, environ)
RACEGATE_INTERCEPT_EXECL(execle, Intercept_execve, va_arg(rest, Strings))

#define RACEGATE_INTERCEPT_SPAWN(name)                                                          \
  RACEGATE_INTERCEPTOR(                                                                         \
      int, name, pid_t* child, const char* file, const posix_spawn_file_actions_t* actions,     \
      const posix_spawnattr_t* attributes, Strings arguments, Strings environment) {            \
    return WithChildEnvironment(arguments, environment, [&](Strings words, Strings variables) { \
      return RACEGATE_REAL(name)(child, file, actions, attributes, words, variables);           \
    });                                                                                         \
  }

RACEGATE_INTERCEPT_SPAWN(posix_spawn)
RACEGATE_INTERCEPT_SPAWN(posix_spawnp)

RACEGATE_INTERCEPTOR(int, system, const char* command) {
  MendOwnEnvironment();
  return RACEGATE_REAL(system)(command);
}

RACEGATE_INTERCEPTOR(FILE*, popen, const char* command, const char* mode) {
  MendOwnEnvironment();
  return RACEGATE_REAL(popen)(command, mode);
}

RACEGATE_INTERCEPTOR(pid_t, _Fork) { return ForkWithoutHandlers(RACEGATE_REAL(_Fork)); }

// The parent exits inside. The child has had its fork handlers.
RACEGATE_INTERCEPTOR(int, daemon, int keep_folder, int keep_streams) {
  const pid_t parent = getpid();
  Finish(records::Ending::kExit, 0);
  const int result = RACEGATE_REAL(daemon)(keep_folder, keep_streams);
  const int error = errno;
  if (getpid() == parent) Resume();
  errno = error;
  return result;
}

}  // namespace racegate::runtime
