// The calls that open, use and close descriptors, and hand nothing over between threads.

#include <dirent.h>
#include <fcntl.h>
#include <mqueue.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdarg>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/interceptors/signature.h"
#include "analyzer/runtime/memory/descriptor_lifetime.h"
#include "analyzer/runtime/modules/real.h"

namespace racegate::runtime {

// The mode is there only with some flags, and harmless to pass on without them.
#define RACEGATE_INTERCEPT_OPEN(name, arguments, ...)                          \
  RACEGATE_INTERCEPTOR(int, name, __VA_ARGS__, int flags, ...) {               \
    va_list rest;                                                              \
    va_start(rest, flags);                                                     \
    const mode_t mode = va_arg(rest, mode_t);                                  \
    va_end(rest);                                                              \
    return OpenedDescriptor(RACEGATE_CALLER(), RACEGATE_REAL(name) arguments); \
  }

RACEGATE_INTERCEPT_OPEN(open, (path, flags, mode), const char* path)
RACEGATE_INTERCEPT_OPEN(open64, (path, flags, mode), const char* path)
RACEGATE_INTERCEPT_OPEN(openat, (folder, path, flags, mode), int folder, const char* path)
RACEGATE_INTERCEPT_OPEN(openat64, (folder, path, flags, mode), int folder, const char* path)

#define RACEGATE_INTERCEPT_OPENER(name, names)                             \
  RACEGATE_INTERCEPTOR(int, name, RACEGATE_PARAMETERS(name, names)) {      \
    return OpenedDescriptor(RACEGATE_CALLER(), RACEGATE_REAL(name) names); \
  }

RACEGATE_INTERCEPT_OPENER(creat, (path, mode))
RACEGATE_INTERCEPT_OPENER(creat64, (path, mode))
RACEGATE_INTERCEPT_OPENER(socket, (domain, type, protocol))
RACEGATE_INTERCEPT_OPENER(memfd_create, (label, flags))

// `names` begins with `descriptor`.
#define RACEGATE_INTERCEPT_USE(name, names)                                             \
  RACEGATE_INTERCEPTOR(RACEGATE_RESULT(name), name, RACEGATE_PARAMETERS(name, names)) { \
    UsingDescriptor(RACEGATE_CALLER(), descriptor);                                     \
    return RACEGATE_REAL(name) names;                                                   \
  }

RACEGATE_INTERCEPT_USE(lseek, (descriptor, offset, from))
RACEGATE_INTERCEPT_USE(lseek64, (descriptor, offset, from))
RACEGATE_INTERCEPT_USE(ftruncate, (descriptor, size))
RACEGATE_INTERCEPT_USE(ftruncate64, (descriptor, size))
RACEGATE_INTERCEPT_USE(fsync, (descriptor))
RACEGATE_INTERCEPT_USE(fdatasync, (descriptor))
RACEGATE_INTERCEPT_USE(flock, (descriptor, operation))
RACEGATE_INTERCEPT_USE(setsockopt, (descriptor, level, option, value, size))

// As in libc, the one optional argument is taken as a pointer whatever the request.
RACEGATE_INTERCEPTOR(int, ioctl, int descriptor, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  UsingDescriptor(RACEGATE_CALLER(), descriptor);
  return RACEGATE_REAL(ioctl)(descriptor, request, argument);
}

RACEGATE_INTERCEPTOR(int, closedir, DIR* folder) {
  if (folder != nullptr) ClosingDescriptor(RACEGATE_CALLER(), dirfd(folder));
  return RACEGATE_REAL(closedir)(folder);
}

RACEGATE_INTERCEPTOR(int, mq_close, mqd_t queue) {
  ClosingDescriptor(RACEGATE_CALLER(), queue);
  return RACEGATE_REAL(mq_close)(queue);
}

}  // namespace racegate::runtime
