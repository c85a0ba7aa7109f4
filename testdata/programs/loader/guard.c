// A library that racegate does not build, with a lock of its own.

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int (*volatile unlock)(pthread_mutex_t*) = pthread_mutex_unlock;

// The host has one too.
int Which(void) { return 2; }
int AskWhich(void) { return Which(); }

void Lock(void) { pthread_mutex_lock(&mutex); }
void Unlock(void) { unlock(&mutex); }
