// An atomic of 128 bits hands a message over, unless the racy twin writes that too late.

#include <pthread.h>
#include <sched.h>
#include <string.h>

static __int128 flag;
static volatile double message;

static void* Send(void* is_late) {
  if (is_late == NULL) message = 1.5;
  __atomic_store_n(&flag, (__int128)1 << 70, __ATOMIC_RELEASE);
  if (is_late != NULL) message += 1.5;
  return NULL;
}

int main(int argc, char** argv) {
  pthread_t sender;
  pthread_create(&sender, NULL, Send, argc > 1 && strcmp(argv[1], "racy") == 0 ? argv : NULL);
  while (__atomic_load_n(&flag, __ATOMIC_ACQUIRE) == 0) sched_yield();
  message *= 3;
  return pthread_join(sender, NULL);
}
