// What differs between versions of glibc, and whether the interceptors fit the one that is loaded.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_GLIBC_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_GLIBC_H_

#include <pthread.h>

#include <ctime>

namespace racegate::runtime {

// The program's __libc_single_threaded, or a stand-in before glibc 2.32.
bool IsSingleThreaded();
void EndSingleThreaded();

// The clock that pthread_cond_timedwait uses with this variable.
clockid_t ClockOf(const pthread_cond_t* condition);

// Checks the private fields that interceptors use, and the versions of the symbols they stand for,
// and reports a misfit. For use outside a Scope.
void CheckGlibcFits();

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_GLIBC_H_
