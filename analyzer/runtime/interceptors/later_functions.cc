// The interceptors of functions that glibc 2.28 lacks. See RACEGATE_VERSION.

#include "analyzer/runtime/modules/real.h"

// A program may also have been linked with no version for these.
#define RACEGATE_SINCE(name, version) \
  RACEGATE_VERSION(name, version) RACEGATE_LAST_VERSION(name, "RACEGATE")
// It got a second version when it moved from libpthread to libc.
#define RACEGATE_MOVED_SINCE(name, version) \
  RACEGATE_VERSION(name, version) RACEGATE_SINCE(name, "GLIBC_2.34")

RACEGATE_MOVED_SINCE(pthread_cond_clockwait, "GLIBC_2.30")
RACEGATE_MOVED_SINCE(pthread_mutex_clocklock, "GLIBC_2.30")
RACEGATE_MOVED_SINCE(pthread_rwlock_clockrdlock, "GLIBC_2.30")
RACEGATE_MOVED_SINCE(pthread_rwlock_clockwrlock, "GLIBC_2.30")
RACEGATE_MOVED_SINCE(sem_clockwait, "GLIBC_2.30")
RACEGATE_MOVED_SINCE(pthread_clockjoin_np, "GLIBC_2.31")
RACEGATE_SINCE(tgkill, "GLIBC_2.30")
RACEGATE_SINCE(_Fork, "GLIBC_2.34")
RACEGATE_SINCE(close_range, "GLIBC_2.34")
RACEGATE_SINCE(closefrom, "GLIBC_2.34")
RACEGATE_SINCE(execveat, "GLIBC_2.34")
