// driver clean|racy [PLUGIN]: two threads each give KERNEL a part of a row, which is then printed.

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef void Kernel(float* row, int count);
__attribute__((weak)) Kernel KERNEL;

#define TEXT(name) #name
#define NAME(name) TEXT(name)

static Kernel* kernel;
static float row[8];

static void* SecondHalf(void* unused) {
  kernel(row + 4, 4);
  return unused;
}

static void FirstHalf(int count) {
  pthread_t other;
  pthread_create(&other, NULL, SecondHalf, NULL);
  kernel(row, count);
  pthread_join(other, NULL);
}

int main(int argc, char** argv) {
  kernel = KERNEL;
  if (argc > 2) {
    // The second copy lies where the first did.
    void* first = dlopen(argv[2], RTLD_NOW);
    kernel = (Kernel*)dlsym(first, NAME(KERNEL));
    FirstHalf(4);
    dlclose(first);
    kernel = (Kernel*)dlsym(dlopen(argv[2], RTLD_NOW), NAME(KERNEL));
  }
  FirstHalf(strcmp(argv[1], "racy") == 0 ? 5 : 4);
  uint32_t words[8];
  memcpy(words, row, sizeof words);
  for (int i = 0; i < 8; ++i) printf("%08x\n", words[i]);
  return 0;
}
