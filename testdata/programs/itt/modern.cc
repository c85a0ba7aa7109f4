// The modern ITT calls, in a program that racegate did not build.

#include <ittnotify.h>
#include <legacy/ittnotify.h>

#include "testdata/programs/itt/threads.h"

namespace {

long value;
int object;
int other_object;

void Write() {
  __itt_memory_write(&value, sizeof value);
  Use(0);
}

SCENARIO(fsync, "race") {
  OneAfterTheOther(
      [] {
        Write();
        __itt_fsync_releasing(&object);
      },
      [] {
        __itt_fsync_prepare(&object);
        if (racy) __itt_fsync_cancel(&object);
        if (!racy) __itt_fsync_acquired(&object);
        __itt_memory_read(&value, sizeof value);  // RACE
      });
}

void Nest(void* outer, void* inner) {
  __itt_sync_acquired(outer);
  __itt_sync_acquired(inner);  // RACE: destroy_ends_a_lock
  __itt_sync_releasing(inner);
  __itt_sync_releasing(outer);
}

// RACY-REPORT: renamed
SCENARIO(destroy_ends_a_lock, "lock-order") {
  __itt_sync_create(&object, "Lock", "first", __itt_attr_mutex);
  __itt_sync_create(&other_object, "Lock", "second", __itt_attr_mutex);
  __itt_sync_rename(&other_object, "renamed");
  OneAfterTheOther([] { Nest(&object, &other_object); },
                   [] {
                     if (!racy) __itt_sync_destroy(&object);
                     if (!racy) __itt_sync_create(&object, "Lock", "third", __itt_attr_mutex);
                     Nest(&other_object, &object);
                   });
}

SCENARIO(suppression_nests, "race") {
  OneAfterTheOther(Write, [] {
    __itt_suppress_pop();
    __itt_suppress_push(__itt_suppress_memory_errors);
    __itt_suppress_push(__itt_suppress_threading_errors);
    __itt_suppress_push(__itt_suppress_all_errors);
    __itt_suppress_pop();
    if (racy) __itt_suppress_pop();
    __itt_memory_read(&value, sizeof value);  // RACE
    if (!racy) __itt_suppress_pop();
  });
}

SCENARIO(suppressed_range, "race") {
  __itt_suppress_mark_range(__itt_suppress_range, __itt_suppress_memory_errors, &value, 8);
  __itt_suppress_mark_range(__itt_suppress_range, __itt_suppress_threading_errors, &value, 8);
  if (racy)
    __itt_suppress_clear_range(__itt_suppress_range, __itt_suppress_threading_errors, &value, 8);
  OneAfterTheOther(Write, [] { __itt_memory_read(&value, sizeof value); });  // RACE
}

SCENARIO(exception_in_a_suppressed_range, "race") {
  __itt_suppress_mark_range(__itt_suppress_range, __itt_suppress_all_errors, &value, 8);
  if (racy) __itt_suppress_mark_range(__itt_unsuppress_range, __itt_suppress_all_errors, &value, 1);
  OneAfterTheOther(Write, [] { __itt_memory_read(&value, sizeof value / 2); });  // RACE
}

SCENARIO(custom_heap_reuses_a_block, "race") {
  static __itt_heap_function heap = __itt_heap_function_create("pool", "test");
  static void* block = &value;
  REQUIRE(heap != nullptr);
  const auto use_block = [] {
    __itt_heap_allocate_begin(heap, sizeof value, 0);
    if (!racy) __itt_heap_allocate_end(heap, &block, sizeof value, 0);
    __itt_memory_write(block, sizeof value);  // RACE
    __itt_heap_free_begin(heap, block);
    __itt_heap_internal_access_begin();
    Write();
    __itt_heap_internal_access_end();
    __itt_heap_free_end(heap, block);
  };
  OneAfterTheOther(use_block, use_block);
}

SCENARIO(custom_heap_moves_a_block_in_use, "race") {
  static __itt_heap_function heap = __itt_heap_function_create("pool", "test");
  static void* block = &value;
  static void* moved = &object;
  __itt_heap_allocate_end(heap, &block, sizeof value, 0);
  OneAfterTheOther(
      [] {
        __itt_memory_read(block, sizeof value);  // RACE
        if (!racy) __itt_sync_releasing(&other_object);
      },
      [] {
        __itt_sync_acquired(&other_object);
        __itt_heap_reallocate_begin(heap, block, sizeof object, 0);  // RACE
        __itt_heap_reallocate_end(heap, block, &moved, sizeof object, 0);
      });
}

// The first handles are made before the collector is bound.
// RACY-REPORT: blur worker
// RACY-REPORT: gaussian
// RACY-REPORT: domain imaging
// RACY-REPORT: frame imaging
// RACY-REPORT: region second pass
// RACY-NOT: first pass
// RACY-NOT: finished task
// RACY-NOT: disabled task
SCENARIO(tasks_and_frames, "race") {
  static __itt_domain* domain = __itt_domain_create("imaging");
  static __itt_string_handle* name = __itt_string_handle_create("gaussian");
  __itt_frame_begin_v3(domain, nullptr);
  const __itt_id id = __itt_id_make(&object, 1);
  __itt_region_begin(domain, id, __itt_null, __itt_string_handle_create("first pass"));
  __itt_region_end(domain, id);
  __itt_region_begin(domain, id, __itt_null, __itt_string_handle_create("second pass"));
  OneAfterTheOther(
      [] {
        __itt_thread_set_name("blur worker");
        __itt_task_begin(domain, __itt_null, __itt_null, name);
        __itt_task_begin(domain, __itt_null, __itt_null,
                         __itt_string_handle_create("finished task"));
        __itt_task_begin_fn(domain, __itt_null, __itt_null, nullptr);
        __itt_task_end(domain);
        __itt_task_end(domain);
        __itt_domain* disabled = __itt_domain_create("disabled");
        disabled->flags = 0;
        __itt_task_begin(disabled, __itt_null, __itt_null,
                         __itt_string_handle_create("disabled task"));
        Write();
        __itt_task_end(domain);
      },
      [] {
        if (racy) __itt_memory_read(&value, sizeof value);  // RACE
      });
}

// RACY-REPORT: nothing was checked
SCENARIO(labels_alone_check_nothing, "unchecked") {
  __itt_domain* domain = __itt_domain_create("imaging");
  __itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create("gaussian"));
  __itt_counter_inc(__itt_counter_create("frames", "imaging"));
  __itt_marker(domain, __itt_null, nullptr, __itt_scope_global);
  if (!racy) Write();
  __itt_task_end(domain);
}

}  // namespace
