// Calls with buffers that only some versions of glibc have or make. A wrapper would make a build
// script's test for one of them pass on any glibc, so these are interceptors. See RACEGATE_VERSION.

#include <spawn.h>
#include <sys/epoll.h>

#include <cstddef>

#include "analyzer/runtime/interceptors/channels.h"
#include "analyzer/runtime/interceptors/child_environment.h"
#include "analyzer/runtime/interceptors/wrappers/wrapper.h"
#include "analyzer/runtime/modules/code_origin.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

// Does nothing unless the caller is one whose calls would reach a wrapper.
LibraryCall CallIfChecked(Caller caller) {
  const records::Coverage coverage = CoverageOf(caller);
  bool is_checked = coverage == records::Coverage::kPatched;
  if (!is_checked && coverage != records::Coverage::kNone) {
    const Scope thread;
    is_checked = thread && OriginOf(static_cast<uintptr_t>(caller) - 1).sort ==
                               CodeOrigin::Sort::kInstrumented;
  }
  return LibraryCall(caller).If(is_checked);
}

// These read all their source, since they return its length.
template <typename Char>
void CopyText(LibraryCall call, const Char* to, const Char* from, size_t size) {
  call.ReadsString(from).Writes(to, std::min(Length(from) + 1, size));
}

template <typename Char>
void AppendText(LibraryCall call, const Char* to, const Char* from, size_t size) {
  const size_t length = Length(to, size);
  CopyText(call.Reads(to, length), to + length, from, size - length);
}

}  // namespace

// `parameters` and `names` are in parentheses. `before` is a statement, which may use `call`.
#define RACEGATE_LATER_CALL(version, result, name, parameters, names, before) \
  RACEGATE_INTERCEPTOR(result, name, RACEGATE_UNPACK parameters) {            \
    const LibraryCall call = CallIfChecked(RACEGATE_CALLER());                \
    before;                                                                   \
    return RACEGATE_REAL_AS(decltype(&Intercept_##name), name) names;         \
  }                                                                           \
  RACEGATE_LAST_VERSION(name, version)

#define RACEGATE_BOUNDED_TEXT(name, Char, effect)                                             \
  RACEGATE_LATER_CALL("GLIBC_2.38", size_t, name, (Char * to, const Char* from, size_t size), \
                      (to, from, size), effect(call, to, from, size))                         \
  RACEGATE_LATER_CALL("GLIBC_2.38", size_t, __##name##_chk,                                   \
                      (Char * to, const Char* from, size_t size, size_t room),                \
                      (to, from, size, room), effect(call, to, from, size))

// NOLINTBEGIN(bugprone-macro-parentheses)
RACEGATE_BOUNDED_TEXT(strlcpy, char, CopyText)
RACEGATE_BOUNDED_TEXT(wcslcpy, wchar_t, CopyText)
RACEGATE_BOUNDED_TEXT(strlcat, char, AppendText)
RACEGATE_BOUNDED_TEXT(wcslcat, wchar_t, AppendText)
// NOLINTEND(bugprone-macro-parentheses)

RACEGATE_LATER_CALL("GLIBC_2.36", void, arc4random_buf, (void* data, size_t size), (data, size),
                    call.Writes(data, size))
RACEGATE_LATER_CALL("GLIBC_2.43", void*, memset_explicit, (void* data, int byte, size_t size),
                    (data, byte, size), call.Writes(data, size))
RACEGATE_LATER_CALL("GLIBC_2.43", void*, __memset_explicit_chk,
                    (void* data, int byte, size_t size, size_t room), (data, byte, size, room),
                    call.Writes(data, size))

RACEGATE_INTERCEPTOR(int, epoll_pwait2, int file, epoll_event* events, int most,
                     const timespec* limit, const sigset_t* mask) {
  const LibraryCall call = CallIfChecked(RACEGATE_CALLER()).Uses(file).Reads(limit);
  const int count = RACEGATE_REAL(epoll_pwait2)(file, events, most, limit, mask);
  if (count >= 0) Received(file);
  return call.Fills(events, most, count), count;
}
RACEGATE_LAST_VERSION(epoll_pwait2, "GLIBC_2.35")

// Before glibc 2.33, its headers turn strtoimax and its kin into these.
#define RACEGATE_INTERNAL_NUMBER(name, Char)                                            \
  RACEGATE_INTERCEPTOR(long, name, const Char* text, Char** end, int base, int group) { \
    Char* stop = const_cast<Char*>(text);                                               \
    const long number =                                                                 \
        RACEGATE_REAL_AS(decltype(&Intercept_##name), name)(text, &stop, base, group);  \
    CallIfChecked(RACEGATE_CALLER()).Reads(text, stop - text + 1).Writes(end);          \
    if (end != nullptr) *end = stop;                                                    \
    return number;                                                                      \
  }

// NOLINTBEGIN(bugprone-macro-parentheses)
RACEGATE_INTERNAL_NUMBER(__strtol_internal, char)
RACEGATE_INTERNAL_NUMBER(__strtoul_internal, char)
RACEGATE_INTERNAL_NUMBER(__wcstol_internal, wchar_t)
RACEGATE_INTERNAL_NUMBER(__wcstoul_internal, wchar_t)
// NOLINTEND(bugprone-macro-parentheses)

// As posix_spawn, but it gives a descriptor for the child.
#define RACEGATE_PIDFD_SPAWN(name)                                                        \
  RACEGATE_INTERCEPTOR(                                                                   \
      int, name, int* child, const char* path, const posix_spawn_file_actions_t* actions, \
      const posix_spawnattr_t* options, char* const* words, char* const* settings) {      \
    const LibraryCall call = CallIfChecked(RACEGATE_CALLER());                            \
    call.ReadsString(path).ReadsStrings(words).ReadsStrings(settings);                    \
    const auto real = RACEGATE_REAL_AS(decltype(&Intercept_##name), name);                \
    const int error =                                                                     \
        WithChildEnvironment(words, settings, [&](auto* arguments, auto* variables) {     \
          return real(child, path, actions, options, arguments, variables);               \
        });                                                                               \
    return call.If(error == 0).Writes(child), error;                                      \
  }                                                                                       \
  RACEGATE_LAST_VERSION(name, "GLIBC_2.39")

RACEGATE_PIDFD_SPAWN(pidfd_spawn)
RACEGATE_PIDFD_SPAWN(pidfd_spawnp)

}  // namespace racegate::runtime
