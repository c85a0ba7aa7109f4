// What depends on glibc's loader, with no C++ library. Races if it is given an argument.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int is_ready;
static struct stat status;

static void* Prepare(void* unused) {
  stat("/", &status);
  pthread_mutex_lock(&mutex);
  is_ready = 1;
  pthread_cond_signal(&changed);
  pthread_mutex_unlock(&mutex);
  return unused;
}

// The first reallocarray has the runtime ask the loader about the allocator.
static void* KeepsErrors(void* reads_first) {
  REQUIRE(dlerror() == NULL);
  REQUIRE(dlopen("./no_such_plugin.so", RTLD_NOW) == NULL);
  const char* message = reads_first != NULL ? dlerror() : NULL;
  void* volatile block = reallocarray(NULL, 2, 2);
  free(block);
  if (message == NULL) message = dlerror();
  REQUIRE(message != NULL && strncmp(message, "./no_such_plugin.so: ", 21) == 0);
  REQUIRE(dlerror() == NULL);
  return NULL;
}

int main(int argc, char** argv) {
  printf("on glibc %s\n", gnu_get_libc_version());
  KeepsErrors(argc > 1 ? argv : NULL);
  for (int i = 0; i < 2; ++i) {
    void* library = dlopen("libresolv.so.2", RTLD_NOW);
    REQUIRE(library != NULL && dlclose(library) == 0);
  }

  pthread_t thread;
  pthread_create(&thread, NULL, Prepare, NULL);
  if (argc > 1) stat("/", &status);
  pthread_mutex_lock(&mutex);
  while (!is_ready) pthread_cond_wait(&changed, &mutex);
  pthread_mutex_unlock(&mutex);
  REQUIRE(S_ISDIR(status.st_mode));
  return pthread_join(thread, NULL);
}
