#include "fixed_memory.h"

#include <alloca.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { kStack = 0x20000000, kStackSize = 16 << 20, kHeapSize = 240 << 20 };

static uintptr_t heap_end = kStack + kStackSize;

void* __wrap_memalign(size_t alignment, size_t size) {
  heap_end = (heap_end + sizeof size + alignment - 1) & -alignment;
  size_t* block = (size_t*)heap_end;
  block[-1] = size;
  heap_end += size;
  if (heap_end > kStack + kStackSize + kHeapSize) abort();
  return block;
}

void* __wrap_malloc(size_t size) { return __wrap_memalign(16, size); }
void* __wrap_calloc(size_t count, size_t size) { return __wrap_malloc(count * size); }
void __wrap_free(void* block) { (void)block; }

void* __wrap_realloc(void* block, size_t size) {
  void* moved = __wrap_malloc(size);
  if (block == NULL) return moved;
  const size_t old_size = ((size_t*)block)[-1];
  return memcpy(moved, block, old_size < size ? old_size : size);
}

__attribute__((constructor)) static void MapMemory(void) {
  void* memory = mmap((void*)kStack, kStackSize + kHeapSize, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory != (void*)kStack) abort();
}

// Thread-local variables lie at the top of a stack, and racegate has some.
static void* RunHalfwayDown(void* program) {
  char* volatile skipped =
      alloca((uintptr_t)__builtin_frame_address(0) - (kStack + kStackSize / 2));
  return ((int (*)())program)() == 0 ? NULL : skipped;
}

int RunOnFixedStack(int (*program)()) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, (void*)kStack, kStackSize);
  pthread_t thread;
  void* failed = NULL;
  pthread_create(&thread, &attributes, RunHalfwayDown, (void*)program);
  pthread_join(thread, &failed);
  return failed != NULL;
}
