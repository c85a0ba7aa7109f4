// The processors that the program sees. A schedule says how many there are.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_PROCESSORS_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_PROCESSORS_H_

#include <sched.h>

#include <cstddef>

namespace racegate::runtime {

// For a process with a schedule. Returns what the kernel's sched_getaffinity would.
long FillAffinity(size_t size, cpu_set_t* set);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_PROCESSORS_H_
