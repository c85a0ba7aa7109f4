// Two threads race in Known, and with an argument in Other too. Both run often, on the same bytes.

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef BUILT_IN
const char* __tsan_default_suppressions(void) { return "race:Known\nrace:NeverRuns\n"; }
#endif
#ifdef OPTIONS
const char* __tsan_default_options(void) { return "verbosity=0 suppressions=known.supp"; }
#endif

enum { kCount = 2000 };
static int cells[kCount];
static atomic_int done;

__attribute__((noinline)) void Known(int i) { cells[i * 7 % kCount] += 1; }
__attribute__((noinline)) void Other(int i) { cells[i * 7 % kCount] *= 3; }

static void* Work(void* other) {
  for (int i = 0; i < kCount; ++i) Known(i);
  for (int i = 0; other != 0 && i < kCount; ++i) Other(i);
  atomic_store_explicit(&done, 1, memory_order_relaxed);
  return 0;
}

int main(int argc, char** argv) {
  int status = 0;
  if (fork() != 0) return wait(&status) < 0 || WEXITSTATUS(status) != 0;
  pthread_t worker;
  pthread_create(&worker, 0, Work, argv[argc > 0]);
  while (atomic_load_explicit(&done, memory_order_relaxed) == 0) usleep(100);
  const int seen = cells[(kCount - 1) * 7 % kCount];
  pthread_join(worker, 0);
  return seen == 0;
}
