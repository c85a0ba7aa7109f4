// The ITT interface, as racegate implements it. There is no library to link.

#ifndef RACEGATE_ITT_ITTNOTIFY_H_
#define RACEGATE_ITT_ITTNOTIFY_H_

#pragma GCC system_header

#include "racegate_itt_common.h"
#include "racegate_itt_profiling.h"
#include "racegate_itt_types.h"

typedef enum {
  __itt_collection_uninitialized,
  __itt_collection_init_fail,
  __itt_collection_collector_absent,
  __itt_collection_collector_exists,
  __itt_collection_init_successful
} __itt_collection_state;
RACEGATE_ITT_INLINE __itt_collection_state racegate_itt_collection_state(void) {
  return __itt_pause_ptr ? __itt_collection_init_successful : __itt_collection_collector_absent;
}
#define __itt_get_collection_state racegate_itt_collection_state

typedef enum {
  __itt_collection_scope_host = 1,
  __itt_collection_scope_offload = 2,
  __itt_collection_scope_all = 0x7fffffff
} __itt_collection_scope;
RACEGATE_ITT_DECLARE(void, pause_scoped, (__itt_collection_scope scope))
#define __itt_pause_scoped(...) RACEGATE_ITT_SEND(pause_scoped, (__VA_ARGS__))
#define __itt_pause_scoped_ptr racegate_itt_find_pause_scoped()
RACEGATE_ITT_DECLARE(void, resume_scoped, (__itt_collection_scope scope))
#define __itt_resume_scoped(...) RACEGATE_ITT_SEND(resume_scoped, (__VA_ARGS__))
#define __itt_resume_scoped_ptr racegate_itt_find_resume_scoped()

RACEGATE_ITT_DECLARE(void, thread_set_name, (const char* name))
#define __itt_thread_set_name(...) RACEGATE_ITT_SEND(thread_set_name, (__VA_ARGS__))
#define __itt_thread_set_name_ptr racegate_itt_find_thread_set_name()
// This thread's accesses are never checked again.
RACEGATE_ITT_DECLARE(void, thread_ignore, (void))
#define __itt_thread_ignore(...) RACEGATE_ITT_SEND(thread_ignore, (__VA_ARGS__))
#define __itt_thread_ignore_ptr racegate_itt_find_thread_ignore()

// Declares an object. `attribute` is __itt_attr_mutex, __itt_attr_barrier, or 0 for a signal.
RACEGATE_ITT_DECLARE(void, sync_create,
                     (void* object, const char* type, const char* name, int attribute))
#define __itt_sync_create(...) RACEGATE_ITT_SEND(sync_create, (__VA_ARGS__))
#define __itt_sync_create_ptr racegate_itt_find_sync_create()
RACEGATE_ITT_DECLARE(void, sync_rename, (void* object, const char* name))
#define __itt_sync_rename(...) RACEGATE_ITT_SEND(sync_rename, (__VA_ARGS__))
#define __itt_sync_rename_ptr racegate_itt_find_sync_rename()
RACEGATE_ITT_DECLARE(void, sync_destroy, (void* object))
#define __itt_sync_destroy(...) RACEGATE_ITT_SEND(sync_destroy, (__VA_ARGS__))
#define __itt_sync_destroy_ptr racegate_itt_find_sync_destroy()

// A wait begins with prepare, and ends with cancel or acquired. Send acquired after the real
// acquire, and releasing before the real release.
RACEGATE_ITT_DECLARE(void, sync_prepare, (void* object))
#define __itt_sync_prepare(...) RACEGATE_ITT_SEND(sync_prepare, (__VA_ARGS__))
#define __itt_sync_prepare_ptr racegate_itt_find_sync_prepare()
RACEGATE_ITT_DECLARE(void, sync_cancel, (void* object))
#define __itt_sync_cancel(...) RACEGATE_ITT_SEND(sync_cancel, (__VA_ARGS__))
#define __itt_sync_cancel_ptr racegate_itt_find_sync_cancel()
RACEGATE_ITT_DECLARE(void, sync_acquired, (void* object))
#define __itt_sync_acquired(...) RACEGATE_ITT_SEND(sync_acquired, (__VA_ARGS__))
#define __itt_sync_acquired_ptr racegate_itt_find_sync_acquired()
RACEGATE_ITT_DECLARE(void, sync_releasing, (void* object))
#define __itt_sync_releasing(...) RACEGATE_ITT_SEND(sync_releasing, (__VA_ARGS__))
#define __itt_sync_releasing_ptr racegate_itt_find_sync_releasing()
#define __itt_fsync_prepare __itt_sync_prepare
#define __itt_fsync_prepare_ptr __itt_sync_prepare_ptr
#define __itt_fsync_cancel __itt_sync_cancel
#define __itt_fsync_cancel_ptr __itt_sync_cancel_ptr
#define __itt_fsync_acquired __itt_sync_acquired
#define __itt_fsync_acquired_ptr __itt_sync_acquired_ptr
#define __itt_fsync_releasing __itt_sync_releasing
#define __itt_fsync_releasing_ptr __itt_sync_releasing_ptr

// A mask that meets __itt_suppress_threading_errors hides races: in this thread until the matching
// pop, or on a range until it is cleared with the same arguments.
#define __itt_suppress_threading_errors 0x000000ff
#define __itt_suppress_memory_errors 0x0000ff00
#define __itt_suppress_all_errors 0x7fffffff
typedef enum __itt_suppress_mode {
  __itt_unsuppress_range,
  __itt_suppress_range
} __itt_suppress_mode_t;
RACEGATE_ITT_DECLARE(void, suppress_push, (unsigned mask))
#define __itt_suppress_push(...) RACEGATE_ITT_SEND(suppress_push, (__VA_ARGS__))
#define __itt_suppress_push_ptr racegate_itt_find_suppress_push()
RACEGATE_ITT_DECLARE(void, suppress_pop, (void))
#define __itt_suppress_pop(...) RACEGATE_ITT_SEND(suppress_pop, (__VA_ARGS__))
#define __itt_suppress_pop_ptr racegate_itt_find_suppress_pop()
RACEGATE_ITT_DECLARE(void, suppress_mark_range,
                     (__itt_suppress_mode_t mode, unsigned mask, void* address, size_t size))
#define __itt_suppress_mark_range(...) RACEGATE_ITT_SEND(suppress_mark_range, (__VA_ARGS__))
#define __itt_suppress_mark_range_ptr racegate_itt_find_suppress_mark_range()
RACEGATE_ITT_DECLARE(void, suppress_clear_range,
                     (__itt_suppress_mode_t mode, unsigned mask, void* address, size_t size))
#define __itt_suppress_clear_range(...) RACEGATE_ITT_SEND(suppress_clear_range, (__VA_ARGS__))
#define __itt_suppress_clear_range_ptr racegate_itt_find_suppress_clear_range()

// A custom allocator: its blocks have no history, and a free counts as a write.
typedef void* __itt_heap_function;
RACEGATE_ITT_DECLARE(__itt_heap_function, heap_function_create,
                     (const char* name, const char* domain))
#define __itt_heap_function_create(...) RACEGATE_ITT_ASK(heap_function_create, (__VA_ARGS__), NULL)
#define __itt_heap_function_create_ptr racegate_itt_find_heap_function_create()
RACEGATE_ITT_IGNORE(heap_allocate_begin, (__itt_heap_function heap, size_t size, int zeroed))
RACEGATE_ITT_DECLARE(void, heap_allocate_end,
                     (__itt_heap_function heap, void** block, size_t size, int zeroed))
#define __itt_heap_allocate_end(...) RACEGATE_ITT_SEND(heap_allocate_end, (__VA_ARGS__))
#define __itt_heap_allocate_end_ptr racegate_itt_find_heap_allocate_end()
RACEGATE_ITT_DECLARE(void, heap_free_begin, (__itt_heap_function heap, void* block))
#define __itt_heap_free_begin(...) RACEGATE_ITT_SEND(heap_free_begin, (__VA_ARGS__))
#define __itt_heap_free_begin_ptr racegate_itt_find_heap_free_begin()
RACEGATE_ITT_IGNORE(heap_free_end, (__itt_heap_function heap, void* block))
RACEGATE_ITT_DECLARE(void, heap_reallocate_begin,
                     (__itt_heap_function heap, void* block, size_t size, int zeroed))
#define __itt_heap_reallocate_begin(...) RACEGATE_ITT_SEND(heap_reallocate_begin, (__VA_ARGS__))
#define __itt_heap_reallocate_begin_ptr racegate_itt_find_heap_reallocate_begin()
RACEGATE_ITT_DECLARE(void, heap_reallocate_end,
                     (__itt_heap_function heap, void* block, void** new_block, size_t size,
                      int zeroed))
#define __itt_heap_reallocate_end(...) RACEGATE_ITT_SEND(heap_reallocate_end, (__VA_ARGS__))
#define __itt_heap_reallocate_end_ptr racegate_itt_find_heap_reallocate_end()
RACEGATE_ITT_DECLARE(void, heap_internal_access_begin, (void))
#define __itt_heap_internal_access_begin(...) \
  RACEGATE_ITT_SEND(heap_internal_access_begin, (__VA_ARGS__))
#define __itt_heap_internal_access_begin_ptr racegate_itt_find_heap_internal_access_begin()
RACEGATE_ITT_DECLARE(void, heap_internal_access_end, (void))
#define __itt_heap_internal_access_end(...) \
  RACEGATE_ITT_SEND(heap_internal_access_end, (__VA_ARGS__))
#define __itt_heap_internal_access_end_ptr racegate_itt_find_heap_internal_access_end()

// A domain is never null, since programs set its flags.
RACEGATE_ITT_INLINE __itt_domain* racegate_itt_idle_domain(void) {
  static __itt_domain domain;
  return &domain;
}
RACEGATE_ITT_DECLARE(__itt_domain*, domain_create, (const char* name))
#define __itt_domain_create(...) \
  RACEGATE_ITT_ASK(domain_create, (__VA_ARGS__), racegate_itt_idle_domain())
#define __itt_domain_create_ptr racegate_itt_find_domain_create()
RACEGATE_ITT_DECLARE(__itt_string_handle*, string_handle_create, (const char* text))
#define __itt_string_handle_create(...) \
  RACEGATE_ITT_ASK(string_handle_create, (__VA_ARGS__), (__itt_string_handle*)0)
#define __itt_string_handle_create_ptr racegate_itt_find_string_handle_create()

// Tasks label this thread's accesses in reports, and the innermost names the kernel.
RACEGATE_ITT_DECLARE(void, task_begin,
                     (const __itt_domain* domain, __itt_id id, __itt_id parent,
                      __itt_string_handle* name))
#define __itt_task_begin(...) RACEGATE_ITT_SEND(task_begin, (__VA_ARGS__))
#define __itt_task_begin_ptr racegate_itt_find_task_begin()
RACEGATE_ITT_DECLARE(void, task_begin_fn,
                     (const __itt_domain* domain, __itt_id id, __itt_id parent, void* function))
#define __itt_task_begin_fn(...) RACEGATE_ITT_SEND(task_begin_fn, (__VA_ARGS__))
#define __itt_task_begin_fn_ptr racegate_itt_find_task_begin_fn()
RACEGATE_ITT_DECLARE(void, task_end, (const __itt_domain* domain))
#define __itt_task_end(...) RACEGATE_ITT_SEND(task_end, (__VA_ARGS__))
#define __itt_task_end_ptr racegate_itt_find_task_end()
RACEGATE_ITT_DECLARE(void, task_begin_ex,
                     (const __itt_domain* domain, __itt_clock_domain* clock,
                      unsigned long long time, __itt_id id, __itt_id parent,
                      __itt_string_handle* name))
#define __itt_task_begin_ex(...) RACEGATE_ITT_SEND(task_begin_ex, (__VA_ARGS__))
#define __itt_task_begin_ex_ptr racegate_itt_find_task_begin_ex()
RACEGATE_ITT_DECLARE(void, task_begin_fn_ex,
                     (const __itt_domain* domain, __itt_clock_domain* clock,
                      unsigned long long time, __itt_id id, __itt_id parent, void* function))
#define __itt_task_begin_fn_ex(...) RACEGATE_ITT_SEND(task_begin_fn_ex, (__VA_ARGS__))
#define __itt_task_begin_fn_ex_ptr racegate_itt_find_task_begin_fn_ex()
RACEGATE_ITT_DECLARE(void, task_end_ex,
                     (const __itt_domain* domain, __itt_clock_domain* clock,
                      unsigned long long time))
#define __itt_task_end_ex(...) RACEGATE_ITT_SEND(task_end_ex, (__VA_ARGS__))
#define __itt_task_end_ex_ptr racegate_itt_find_task_end_ex()
RACEGATE_ITT_DECLARE(void, task_begin_overlapped,
                     (const __itt_domain* domain, __itt_id id, __itt_id parent,
                      __itt_string_handle* name))
#define __itt_task_begin_overlapped(...) RACEGATE_ITT_SEND(task_begin_overlapped, (__VA_ARGS__))
#define __itt_task_begin_overlapped_ptr racegate_itt_find_task_begin_overlapped()
RACEGATE_ITT_DECLARE(void, task_end_overlapped, (const __itt_domain* domain, __itt_id id))
#define __itt_task_end_overlapped(...) RACEGATE_ITT_SEND(task_end_overlapped, (__VA_ARGS__))
#define __itt_task_end_overlapped_ptr racegate_itt_find_task_end_overlapped()

// Frames and regions label every thread's accesses.
RACEGATE_ITT_DECLARE(void, frame_begin_v3, (const __itt_domain* domain, __itt_id* id))
#define __itt_frame_begin_v3(...) RACEGATE_ITT_SEND(frame_begin_v3, (__VA_ARGS__))
#define __itt_frame_begin_v3_ptr racegate_itt_find_frame_begin_v3()
RACEGATE_ITT_DECLARE(void, frame_end_v3, (const __itt_domain* domain, __itt_id* id))
#define __itt_frame_end_v3(...) RACEGATE_ITT_SEND(frame_end_v3, (__VA_ARGS__))
#define __itt_frame_end_v3_ptr racegate_itt_find_frame_end_v3()
RACEGATE_ITT_DECLARE(void, region_begin,
                     (const __itt_domain* domain, __itt_id id, __itt_id parent,
                      __itt_string_handle* name))
#define __itt_region_begin(...) RACEGATE_ITT_SEND(region_begin, (__VA_ARGS__))
#define __itt_region_begin_ptr racegate_itt_find_region_begin()
RACEGATE_ITT_DECLARE(void, region_end, (const __itt_domain* domain, __itt_id id))
#define __itt_region_end(...) RACEGATE_ITT_SEND(region_end, (__VA_ARGS__))
#define __itt_region_end_ptr racegate_itt_find_region_end()

#endif  // RACEGATE_ITT_ITTNOTIFY_H_
