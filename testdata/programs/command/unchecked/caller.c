// Reaches Fill, which another file defines, in the way that the first argument names.

#include <dlfcn.h>
#include <pthread.h>
#include <racegate/annotations.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void* Fill(void* row);
void* FillOnOwnThread(void* row);
void* Jump(void* row);

typedef void* Routine(void*);

static char row[16];

static void* Idle(void* unused) { return unused; }

static void* TailCall(void* target) { __attribute__((musttail)) return Fill(target); }

static Routine* Generate(void) {
#ifdef __aarch64__
  const unsigned code = 0xd65f03c0;  // ret
#else
  const unsigned code = 0xc3;  // ret
#endif
  char* page =
      mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, &code, sizeof code);
  __builtin___clear_cache(page, page + sizeof code);
  return (Routine*)page;
}

__attribute__((noinline)) static void Reach(const char* way, const char* plugin) {
  Routine* volatile pointer = TailCall;
#ifdef TAKES_ADDRESS
  if (strcmp(way, "pointer") == 0) pointer = Fill;
#endif
  if (strcmp(way, "assembly") == 0) pointer = Jump;
  if (strcmp(way, "generated") == 0) pointer = Generate();
  if (strcmp(way, "plugin") == 0) pointer = (Routine*)dlsym(dlopen(plugin, RTLD_LAZY), "Fill");
  if (strcmp(way, "own_thread") == 0) pointer = FillOnOwnThread;
  if (strcmp(way, "direct") == 0) {
    Fill(row);
  } else {
    pointer(row);
  }
}

// Usage: program alone|beside|again|joined|window|start WAY [PLUGIN]
int main(int argc, char** argv) {
  const char* when = argv[1];
  pthread_t other;
  row[15] = (char)argc;
#ifdef TAKES_ADDRESS
  if (strcmp(when, "start") == 0)
    return pthread_create(&other, 0, Fill, row) + pthread_join(other, 0);
#endif
  if (strcmp(when, "alone") == 0) {
    Reach(argv[2], argv[3]);
    return 0;
  }
  if (strcmp(when, "window") == 0) {
    const racegate_launch launch = racegate_launch_begin("fill");
    racegate_window_begin(launch, 0);
    Reach(argv[2], argv[3]);
    racegate_window_end(launch);
    racegate_launch_end(launch);
    return 0;
  }
  const int joined = strcmp(when, "joined") == 0;
  if (strcmp(when, "again") == 0) Reach(argv[2], argv[3]);
  pthread_create(&other, 0, Idle, 0);
  if (joined) pthread_join(other, 0);
  Reach(argv[2], argv[3]);
  return joined ? 0 : pthread_join(other, 0);
}
