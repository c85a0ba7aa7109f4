// Notifying a condition variable uses it, and so races with its destruction by a waiter that has
// already seen what it waited for.

#include <pthread.h>

#include "analyzer/runtime/interceptors/wrappers/wrapper.h"

namespace racegate::runtime {

// In both C++ libraries a condition_variable is the POSIX one, and these members make one call.

#define RACEGATE_WRAP_NOTIFY(name, notify)                 \
  RACEGATE_WRAPPER(int, name, pthread_cond_t* condition) { \
    AtomicRead(RACEGATE_CALLER(), Address(condition));     \
    return notify(condition);                              \
  }

RACEGATE_WRAP_NOTIFY(pthread_cond_signal, pthread_cond_signal)
RACEGATE_WRAP_NOTIFY(pthread_cond_broadcast, pthread_cond_broadcast)
RACEGATE_WRAP_NOTIFY(_ZNSt18condition_variable10notify_oneEv, pthread_cond_signal)
RACEGATE_WRAP_NOTIFY(_ZNSt18condition_variable10notify_allEv, pthread_cond_broadcast)
RACEGATE_WRAP_NOTIFY(_ZNSt3__118condition_variable10notify_oneEv, pthread_cond_signal)
RACEGATE_WRAP_NOTIFY(_ZNSt3__118condition_variable10notify_allEv, pthread_cond_broadcast)

// libc++'s destructor is trivial.
#define RACEGATE_WRAP_DESTROY(name)                        \
  RACEGATE_WRAPPER(int, name, pthread_cond_t* condition) { \
    RACEGATE_CALL().Writes(condition->__size);             \
    return pthread_cond_destroy(condition);                \
  }

RACEGATE_WRAP_DESTROY(pthread_cond_destroy)
RACEGATE_WRAP_DESTROY(_ZNSt18condition_variableD1Ev)

}  // namespace racegate::runtime
