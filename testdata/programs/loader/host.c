// Two threads that use libraries, and are ordered by nothing else.
//
//   host CASE racy|clean LIBRARY [LIBRARY]

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int plugins;
int contested;

static int racy;
static char** names;
static int turn;
static void* guard;

int Which(void) { return 1; }

static void Pass(void) { __atomic_fetch_add(&turn, 1, __ATOMIC_RELAXED); }

static void Await(int passes) {
  while (__atomic_load_n(&turn, __ATOMIC_RELAXED) < passes) usleep(50);
}

static void* Open(const char* name, int mode) {
  void* library = dlopen(name, mode);
  if (library == NULL) puts(dlerror()), exit(2);
  return library;
}

static volatile int* TableOf(void* plugin) { return dlsym(plugin, "table"); }

static void* Constructor(void* second) {
  volatile int* table = TableOf(Open(names[0], RTLD_NOW));
  if (table[0] != 1) exit(3);
  if (racy && second == NULL) table[0] = 1;
  return NULL;
}

// Only the call that loads a library publishes anything.
static void* Reopening(void* second) {
  if (second != NULL) Await(1);
  if (second == NULL) contested = 1;
  void* plugin = Open(names[0], RTLD_NOW);
  if (second != NULL && contested != 1) exit(3);
  if (second == NULL) Pass();
  return plugin;
}

// Each thread has the library open while the other closes it.
static void* Closing(void* second) {
  void* library = Open(names[racy], RTLD_NOW);
  Pass();
  Await(second != NULL ? 3 : 2);
  if (second == NULL) contested = 1;
  dlclose(library);
  if (second != NULL && contested != 1) exit(3);
  Pass();
  return NULL;
}

static void* Registry(void* second) {
  if (second != NULL) Await(1);
  Open(names[second != NULL], RTLD_NOW);
  if (racy && second == NULL) ++plugins;
  Pass();
  return NULL;
}

static void* Destructor(void* second) {
  void* plugin = Open(names[0], RTLD_NOW);
  volatile int* table = TableOf(plugin);
  Pass();
  Await(second != NULL ? 3 : 2);
  if (second == NULL && !racy) table[1] = 1;
  dlclose(plugin);
  if (second == NULL && racy) table[1] = 1;
  if (second != NULL && plugins != 0) exit(3);
  Pass();
  return NULL;
}

static void* Churn(void* second) {
  for (int i = 0; i < 20; ++i) {
    void* plugin = Open(names[0], RTLD_NOW);
    if (TableOf(plugin)[0] != 1) exit(3);
    dlclose(plugin);
  }
  if (racy) contested = second != NULL;
  return NULL;
}

static int Call(const char* function) { return ((int (*)(void))dlsym(guard, function))(); }

static void* DeepBinding(void* second) {
  if (Call("AskWhich") != 2) exit(3);
  if (second == NULL || !racy) Call("Lock");
  ++contested;
  if (second == NULL || !racy) Call("Unlock");
  return NULL;
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void* (*run)(void*);
  } cases[] = {{"constructor", Constructor}, {"reopening", Reopening}, {"registry", Registry},
               {"destructor", Destructor},   {"churn", Churn},         {"closing", Closing},
               {"deep", DeepBinding}};
  if (argc < 4) return 2;
  racy = strcmp(argv[2], "racy") == 0;
  names = argv + 3;
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    if (strcmp(argv[1], cases[i].name) != 0) continue;
    if (cases[i].run == Reopening && racy) Open(names[0], RTLD_NOW);
    if (cases[i].run == DeepBinding) guard = Open(names[0], RTLD_LAZY | RTLD_DEEPBIND);
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, cases[i].run, NULL);
    pthread_create(&threads[1], NULL, cases[i].run, &threads);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    return 0;
  }
  // The loader must know a library by the name that found it, also outside the run path.
  Open(names[0], RTLD_NOW);
  Open(names[1], RTLD_NOW);
  return 0;
}
