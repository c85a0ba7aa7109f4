// The two ways in which code built with Intel's header reaches the collector.
//
// That header calls each function through a pointer. Intel's static library defines the pointers,
// loads the library that the environment names, and has __itt_api_init fill them in. A program
// linked without that library gets the pointers that are defined here.

#include <pthread.h>

#include <algorithm>
#include <string_view>

#include "analyzer/runtime/api/caller.h"
#include "annotations/itt/interface.h"
#include "annotations/support/interpose.h"

// clang-format off
#define RACEGATE_HANDLED_CALLS(X) \
  X(pause) X(resume) X(detach) X(pause_scoped) X(resume_scoped) \
  X(thr_name_set) X(thr_ignore) X(thread_set_name) X(thread_ignore) \
  X(sync_set_name) X(notify_sync_name) X(sync_create) X(sync_rename) X(sync_destroy) \
  X(notify_sync_prepare) X(notify_sync_cancel) X(notify_sync_acquired) X(notify_sync_releasing) \
  X(sync_prepare) X(sync_cancel) X(sync_acquired) X(sync_releasing) \
  X(memory_read) X(memory_write) X(memory_update) \
  X(suppress_push) X(suppress_pop) X(suppress_mark_range) X(suppress_clear_range) \
  X(heap_function_create) X(heap_allocate_end) X(heap_free_begin) X(heap_reallocate_begin) \
  X(heap_reallocate_end) X(heap_internal_access_begin) X(heap_internal_access_end) \
  X(domain_create) X(string_handle_create) X(event_create) X(event_start) X(event_end) \
  X(frame_create) X(frame_begin) X(frame_end) X(frame_begin_v3) X(frame_end_v3) \
  X(region_begin) X(region_end) X(task_begin) X(task_begin_fn) X(task_end) X(task_begin_ex) \
  X(task_begin_fn_ex) X(task_end_ex) X(task_begin_overlapped) X(task_end_overlapped)

#define RACEGATE_IGNORED_CALLS(X) \
  X(state_get) X(state_set) X(obj_mode_set) X(thr_mode_set) X(enable_attach) X(api_version) \
  X(heap_allocate_begin) X(heap_free_end) X(heap_record_memory_growth_begin) \
  X(heap_record_memory_growth_end) X(heap_reset_detection) X(heap_record) \
  X(id_create) X(id_destroy) X(id_create_ex) X(id_destroy_ex) X(task_group) X(frame_submit_v3) \
  X(task_begin_overlapped_ex) X(task_end_overlapped_ex) X(marker) X(marker_ex) \
  X(get_timestamp) X(clock_domain_create) X(clock_domain_reset) X(pt_region_create) X(av_save) \
  X(metadata_add) X(metadata_str_add) X(metadata_add_with_scope) X(metadata_str_add_with_scope) \
  X(formatted_metadata_add) X(formatted_metadata_add_overlapped) \
  X(relation_add) X(relation_add_ex) X(relation_add_to_current) X(relation_add_to_current_ex) \
  X(counter_create) X(counter_create_typed) X(counter_create_v3) X(counter_destroy) \
  X(counter_inc) X(counter_inc_delta) X(counter_dec) X(counter_dec_delta) X(counter_inc_v3) \
  X(counter_inc_delta_v3) X(counter_dec_v3) X(counter_dec_delta_v3) X(counter_set_value) \
  X(counter_set_value_ex) X(counter_set_value_v3) X(bind_context_metadata_to_counter) \
  X(histogram_create) X(histogram_submit) X(track_group_create) X(track_create) X(set_track) \
  X(module_load) X(module_unload) X(module_load_with_sections) X(module_unload_with_sections) \
  X(mark_create) X(mark) X(mark_off) X(mark_global) X(mark_global_off) \
  X(stack_caller_create) X(stack_caller_destroy) X(stack_callee_enter) X(stack_callee_leave) \
  X(model_site_begin) X(model_site_beginA) X(model_site_beginAL) X(model_site_end) \
  X(model_site_end_2) X(model_task_begin) X(model_task_beginA) X(model_task_beginAL) \
  X(model_iteration_taskA) X(model_iteration_taskAL) X(model_task_end) X(model_task_end_2) \
  X(model_lock_acquire) X(model_lock_acquire_2) X(model_lock_release) X(model_lock_release_2) \
  X(model_record_allocation) X(model_record_deallocation) X(model_induction_uses) \
  X(model_reduction_uses) X(model_observe_uses) X(model_clear_uses) X(model_disable_push) \
  X(model_disable_pop) X(model_aggregate_task)
// clang-format on

#pragma GCC visibility push(default)
extern "C" {

#define RACEGATE_DEFINE_POINTER(name) auto* __itt_##name##_ptr__3_0 = &__racegate_itt_##name;
#define RACEGATE_DEFINE_NULL_POINTER(name) void (*__itt_##name##_ptr__3_0)() = nullptr;
RACEGATE_HANDLED_CALLS(RACEGATE_DEFINE_POINTER)
RACEGATE_IGNORED_CALLS(RACEGATE_DEFINE_NULL_POINTER)

auto* __itt_fsync_prepare_ptr__3_0 = &__racegate_itt_sync_prepare;
auto* __itt_fsync_cancel_ptr__3_0 = &__racegate_itt_sync_cancel;
auto* __itt_fsync_acquired_ptr__3_0 = &__racegate_itt_sync_acquired;
auto* __itt_fsync_releasing_ptr__3_0 = &__racegate_itt_sync_releasing;

}  // extern "C"
#pragma GCC visibility pop

namespace racegate::annotations::itt {
namespace {

// One function of a static library's table. The fsync calls are listed under the sync calls' names.
struct Row {
  const char* name;
  void** pointer;
  void* stub;
  void* fallback;
  int group;
};

// The start of the static library's __itt_global.
struct StaticPart {
  unsigned char magic[8];
  unsigned long version[3];
  long state[3];
  pthread_mutex_t mutex;
  void* library;
  void* error_handler;
  const char** library_path;
  Row* rows;  // Ends with a null name.
};

void* HandlerFor(std::string_view name) {
#define RACEGATE_MATCH(call) \
  if (name == "__itt_" #call) return reinterpret_cast<void*>(&__racegate_itt_##call);
  RACEGATE_HANDLED_CALLS(RACEGATE_MATCH)
  return nullptr;
}

// These libraries have exact models. Their notifications describe the same constructs again, but
// loosely, and are no sign that the program was annotated.
bool IsModelledLibrary(const StaticPart* part) {
  constexpr const char* kLibraries[] = {"libtbb", "libomp", "libiomp", "libgomp"};
  return std::ranges::any_of(kLibraries, [&](const char* name) { return IsInLibrary(part, name); });
}

}  // namespace

// Called once by each copy of the static library. Every row is written: a stub that stays in place
// looks like a live tool.
RACEGATE_EXPORT void __itt_api_init(StaticPart* part, int /*groups*/) {
  const bool listen = !IsModelledLibrary(part);
  for (const Row* row = part->rows; row->name != nullptr; ++row) {
    void* handler = listen ? HandlerFor(row->name) : nullptr;
    *row->pointer = handler != nullptr ? handler : row->fallback;
  }
}

}  // namespace racegate::annotations::itt
