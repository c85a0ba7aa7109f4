// stat and its kin. Before 2.33 glibc has them only as __xstat and so on, with the version of the
// structure first, and its headers turn each call into one of those. So a program may use either
// name, and the glibc that it runs on may have either.

#include <sys/stat.h>

#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

namespace {

#if defined(__aarch64__)
constexpr int kStatusVersion = 0;
#else
constexpr int kStatusVersion = 1;
#endif

template <typename Function>
struct Versioned;
template <typename... Taken>
struct Versioned<int(Taken...) noexcept> {
  using Type = int(int, Taken...);
};

}  // namespace

#define RACEGATE_STATUS_WRAPPER(name, names, before, work, after) \
  RACEGATE_WRAPPER_OF(name, names) {                              \
    LibraryCall call = RACEGATE_CALL();                           \
    before;                                                       \
    const int result = work;                                      \
    call = call.If(!IsBadAddress(result));                        \
    after;                                                        \
    return call.If(result == 0).Writes(filled), result;           \
  }

// `names` has `filled`.
#define RACEGATE_WRAP_STATUS(name, old, names, before, after)                                  \
  RACEGATE_MAY_BE_ABSENT decltype(::name) weak_##name __asm__(#name);                          \
  RACEGATE_MAY_BE_ABSENT Versioned<decltype(::name)>::Type old;                                \
  RACEGATE_STATUS_WRAPPER(                                                                     \
      name, names, before,                                                                     \
      weak_##name != nullptr ? weak_##name names : old(kStatusVersion, RACEGATE_UNPACK names), \
      after)                                                                                   \
  RACEGATE_STATUS_WRAPPER(                                                                     \
      old, (version, RACEGATE_UNPACK names), before,                                           \
      old != nullptr ? old(version, RACEGATE_UNPACK names) : weak_##name names, after)
#define RACEGATE_WRAP_STATUSES(name, old, ...) \
  RACEGATE_WRAP_STATUS(name, old, __VA_ARGS__) RACEGATE_WRAP_STATUS(name##64, old##64, __VA_ARGS__)

RACEGATE_WRAP_STATUSES(stat, __xstat, (path, filled), , call.ReadsString(path))
RACEGATE_WRAP_STATUSES(lstat, __lxstat, (path, filled), , call.ReadsString(path))
RACEGATE_WRAP_STATUSES(fstatat, __fxstatat, (folder, path, filled, flags), , call.ReadsString(path))
RACEGATE_WRAP_STATUSES(fstat, __fxstat, (file, filled), call.Uses(file), )

}  // namespace racegate::runtime
