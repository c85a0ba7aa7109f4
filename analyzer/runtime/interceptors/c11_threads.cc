// <threads.h>. libc builds it on POSIX threads, by calls that pass the interceptors by.

#include <pthread.h>
#include <threads.h>

#include <bit>
#include <cerrno>
#include <cstdint>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/interceptors/results.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/sync/sync_lifetime.h"

// Inlined, the POSIX interceptor takes the program for its caller.
#define RACEGATE_AS_POSIX(call) [[clang::always_inline]] return C11Result(call)

namespace racegate::runtime {

namespace {

int C11Result(int error) {
  switch (error) {
    case 0:
      return thrd_success;
    case EBUSY:
      return thrd_busy;
    case ETIMEDOUT:
      return thrd_timedout;
    case ENOMEM:
      return thrd_nomem;
    default:
      return thrd_error;
  }
}

pthread_mutex_t* AsPosix(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* AsPosix(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }

}  // namespace

// The routine's int comes back as the low half of a pointer.
RACEGATE_INTERCEPTOR(int, thrd_create, thrd_t* handle, thrd_start_t routine, void* argument) {
  RACEGATE_AS_POSIX(
      pthread_create(handle, nullptr,
                     std::bit_cast<void* (*)(void*)>(std::bit_cast<uintptr_t>(routine)), argument));
}

RACEGATE_INTERCEPTOR(int, thrd_join, thrd_t handle, int* result) {
  void* value = nullptr;
  int error = 0;
  [[clang::always_inline]] error = pthread_join(handle, &value);
  if (error == 0 && result != nullptr) {
    WritesResult(RACEGATE_CALLER(), result);
    *result = static_cast<int>(Address(value));
  }
  return C11Result(error);
}

RACEGATE_INTERCEPTOR(int, mtx_init, mtx_t* mutex, int type) {
  Initialize(RACEGATE_CALLER(), Posix(mutex));
  return RACEGATE_REAL(mtx_init)(mutex, type);
}

RACEGATE_INTERCEPTOR(void, mtx_destroy, mtx_t* mutex) {
  [[clang::always_inline]] pthread_mutex_destroy(AsPosix(mutex));
}

RACEGATE_INTERCEPTOR(int, mtx_lock, mtx_t* mutex) {
  RACEGATE_AS_POSIX(pthread_mutex_lock(AsPosix(mutex)));
}

RACEGATE_INTERCEPTOR(int, mtx_trylock, mtx_t* mutex) {
  RACEGATE_AS_POSIX(pthread_mutex_trylock(AsPosix(mutex)));
}

RACEGATE_INTERCEPTOR(int, mtx_timedlock, mtx_t* mutex, const timespec* until) {
  RACEGATE_AS_POSIX(pthread_mutex_timedlock(AsPosix(mutex), until));
}

RACEGATE_INTERCEPTOR(int, mtx_unlock, mtx_t* mutex) {
  RACEGATE_AS_POSIX(pthread_mutex_unlock(AsPosix(mutex)));
}

RACEGATE_INTERCEPTOR(int, cnd_init, cnd_t* condition) {
  RACEGATE_AS_POSIX(pthread_cond_init(AsPosix(condition), nullptr));
}

RACEGATE_INTERCEPTOR(void, cnd_destroy, cnd_t* condition) {
  Destroy(RACEGATE_CALLER(), Posix(condition));
  RACEGATE_REAL(cnd_destroy)(condition);
}

RACEGATE_INTERCEPTOR(int, cnd_signal, cnd_t* condition) {
  UseObject(RACEGATE_CALLER(), condition);
  RACEGATE_AS_POSIX(pthread_cond_signal(AsPosix(condition)));
}

RACEGATE_INTERCEPTOR(int, cnd_broadcast, cnd_t* condition) {
  UseObject(RACEGATE_CALLER(), condition);
  RACEGATE_AS_POSIX(pthread_cond_broadcast(AsPosix(condition)));
}

RACEGATE_INTERCEPTOR(int, cnd_wait, cnd_t* condition, mtx_t* mutex) {
  RACEGATE_AS_POSIX(pthread_cond_wait(AsPosix(condition), AsPosix(mutex)));
}

RACEGATE_INTERCEPTOR(int, cnd_timedwait, cnd_t* condition, mtx_t* mutex, const timespec* until) {
  RACEGATE_AS_POSIX(pthread_cond_timedwait(AsPosix(condition), AsPosix(mutex), until));
}

RACEGATE_INTERCEPTOR(void, call_once, once_flag* flag, void (*routine)()) {
  pthread_once(&flag->__data, routine);
}

}  // namespace racegate::runtime
