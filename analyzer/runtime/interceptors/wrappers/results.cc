// Calls that fill in a structure of their caller's.

#include <sys/stat.h>
#include <sys/time.h>

#include <ctime>

#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

// `filled` is the parameter that a call which returns 0 has written.
#define RACEGATE_WRAP_FILLER(name, filled, arguments, ...)                                    \
  RACEGATE_WRAPPER(int, name, __VA_ARGS__) {                                                  \
    const int result = name arguments;                                                        \
    if (result == 0 && (filled) != nullptr) RACEGATE_CALL().Writes(filled, sizeof *(filled)); \
    return result;                                                                            \
  }

RACEGATE_WRAP_FILLER(stat, status, (path, status), const char* path, struct stat* status)
RACEGATE_WRAP_FILLER(stat64, status, (path, status), const char* path, struct stat64* status)
RACEGATE_WRAP_FILLER(lstat, status, (path, status), const char* path, struct stat* status)
RACEGATE_WRAP_FILLER(lstat64, status, (path, status), const char* path, struct stat64* status)
RACEGATE_WRAP_FILLER(fstat, status, (file, status), int file, struct stat* status)
RACEGATE_WRAP_FILLER(fstat64, status, (file, status), int file, struct stat64* status)
RACEGATE_WRAP_FILLER(clock_gettime, now, (clock, now), clockid_t clock, timespec* now)
RACEGATE_WRAP_FILLER(gettimeofday, now, (now, zone), timeval* now, void* zone)

}  // namespace racegate::runtime
