// Calls of the sanitizers' common interface, which must link and give true answers.

#undef NDEBUG
#include <assert.h>
#include <sanitizer/allocator_interface.h>
#include <sanitizer/tsan_interface.h>
#include <stdlib.h>
#include <string.h>

static const volatile void* volatile last_allocated;
static const volatile void* volatile last_freed;
static volatile size_t last_size;
static volatile int linked_calls;

static void Allocated(const volatile void* block, size_t size) {
  last_allocated = block;
  last_size = size;
}

static void Freeing(const volatile void* block) { last_freed = block; }

void __sanitizer_malloc_hook(const volatile void* block, size_t size) {
  linked_calls += block != NULL && size == 100000;
}

static void UseHeap(void) {
  assert(__sanitizer_install_malloc_and_free_hooks(Allocated, Freeing) != 0);
  const size_t before = __sanitizer_get_current_allocated_bytes();
  char* volatile block = malloc(100000);
  assert(last_allocated == block && last_size == 100000 && linked_calls == 1);
  assert(__sanitizer_get_current_allocated_bytes() >= before + 100000);
  assert(__sanitizer_get_heap_size() >= __sanitizer_get_current_allocated_bytes());
  assert(__sanitizer_get_ownership(block) && !__sanitizer_get_ownership(block + 1));
  assert(__sanitizer_get_allocated_begin(block + 99) == block);
  assert(__sanitizer_get_allocated_size(block) == 100000);
  free(block);
  assert(last_freed == block && !__sanitizer_get_ownership(last_freed));
}

int main(void) {
  UseHeap();
  char text[4096];
  void* offset = NULL;
  __sanitizer_symbolize_pc((char*)main + 1, "%f+%q", text, sizeof text);
  assert(strcmp(text, "main+0x0") == 0 && text[9] == '\0');
  __sanitizer_symbolize_pc((char*)main + 1, "%f", text, 4);
  assert(strcmp(text, "ma") == 0);
  assert(__sanitizer_get_module_and_offset_for_pc((void*)main, text, sizeof text, &offset));
  assert(strstr(text, "/calls") != NULL && offset != NULL);
  assert(__sanitizer_acquire_crash_state() == 1);
  assert(__sanitizer_acquire_crash_state() == 0);
  assert(__tsan_get_current_report() == NULL);
  __sanitizer_set_death_callback(abort);
  __sanitizer_print_stack_trace();
}
