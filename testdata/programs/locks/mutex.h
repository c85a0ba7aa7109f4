// A pthread mutex that makes no call when it is built, like std::mutex.

#ifndef RACEGATE_TESTDATA_PROGRAMS_LOCKS_MUTEX_H_
#define RACEGATE_TESTDATA_PROGRAMS_LOCKS_MUTEX_H_

#include "testdata/programs/sync/handover.h"

struct Mutex {
  void Lock() { pthread_mutex_lock(&native); }
  void Unlock() { pthread_mutex_unlock(&native); }

  pthread_mutex_t native = PTHREAD_MUTEX_INITIALIZER;
};

inline void Nest(Mutex& outer, Mutex& inner) {
  outer.Lock(), inner.Lock(), inner.Unlock(), outer.Unlock();
}

#endif  // RACEGATE_TESTDATA_PROGRAMS_LOCKS_MUTEX_H_
