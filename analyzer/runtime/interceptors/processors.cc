#include "analyzer/runtime/interceptors/processors.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>

#include "analyzer/records/schedule.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/modules/real.h"

namespace racegate::runtime {

namespace {

// Returns an error number.
int GetAffinity(size_t size, cpu_set_t* set) {
  const long result = FillAffinity(size, set);
  return result < 0 ? static_cast<int>(-result) : 0;
}

}  // namespace

long FillAffinity(size_t size, cpu_set_t* set) {
  static_assert(records::kMostProcessors <= 64);
  if (size < sizeof(uint64_t)) return -EINVAL;
  if (set == nullptr) return -EFAULT;
  CPU_ZERO_S(size, set);
  for (uint32_t i = 0; i < events::Processors(); ++i) CPU_SET_S(i, size, set);
  return sizeof(uint64_t);
}

RACEGATE_INTERCEPTOR(int, sched_getaffinity, pid_t process, size_t size, cpu_set_t* set) {
  if (events::Processors() == 0) return RACEGATE_REAL(sched_getaffinity)(process, size, set);
  const int error = GetAffinity(size, set);
  if (error != 0) errno = error;
  return error != 0 ? -1 : 0;
}

RACEGATE_INTERCEPTOR(int, pthread_getaffinity_np, pthread_t handle, size_t size, cpu_set_t* set) {
  return events::Processors() != 0 ? GetAffinity(size, set)
                                   : RACEGATE_REAL(pthread_getaffinity_np)(handle, size, set);
}

// The machine may well lack the processors that the program then asks for.
#define RACEGATE_INTERCEPT_SET_AFFINITY(name, Target)                                 \
  RACEGATE_INTERCEPTOR(int, name, Target target, size_t size, const cpu_set_t* set) { \
    return events::Processors() != 0 ? 0 : RACEGATE_REAL(name)(target, size, set);    \
  }
RACEGATE_INTERCEPT_SET_AFFINITY(sched_setaffinity, pid_t)
RACEGATE_INTERCEPT_SET_AFFINITY(pthread_setaffinity_np, pthread_t)
RACEGATE_INTERCEPT_SET_AFFINITY(pthread_attr_setaffinity_np, pthread_attr_t*)

RACEGATE_INTERCEPTOR(long, sysconf, int name) {
  const bool counts = name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF;
  // An allocator may ask for the page size while it starts, when no function can be looked up.
  return counts && events::Processors() != 0 ? events::Processors() : __sysconf(name);
}

RACEGATE_INTERCEPTOR(int, get_nprocs) {
  return static_cast<int>(Intercept_sysconf(_SC_NPROCESSORS_ONLN));
}
RACEGATE_INTERCEPTOR(int, get_nprocs_conf) {
  return static_cast<int>(Intercept_sysconf(_SC_NPROCESSORS_CONF));
}

RACEGATE_INTERCEPTOR(int, sched_getcpu) {
  return events::IsScheduled() ? static_cast<int>(events::CurrentProcessor())
                               : RACEGATE_REAL(sched_getcpu)();
}

}  // namespace racegate::runtime
