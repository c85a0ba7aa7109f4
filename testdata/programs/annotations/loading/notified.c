// Two threads notify a write of one variable, which the argument "clean" orders.

#include <ittnotify.h>
#include <jitprofiling.h>
#include <legacy/ittnotify.h>
#include <pthread.h>
#include <racegate/annotations.h>
#include <string.h>

static long value;

static void* Write(void* unused) {
  __itt_memory_write(&value, sizeof value);  // RACE
  return unused;
}

int main(int argc, char** argv) {
  const int clean = argc > 1 && strcmp(argv[1], "clean") == 0;
  pthread_t thread;
  pthread_create(&thread, NULL, Write, NULL);
  if (clean) pthread_join(thread, NULL);
  __itt_memory_update(&value, sizeof value);  // RACE
  if (!clean) pthread_join(thread, NULL);

  __itt_domain* domain = __itt_domain_create("test");
  domain->flags = 1;
  racegate_scratch(&value, sizeof value);
  return iJIT_GetNewMethodID() == 0;
}
