// The part of the ITT interface that only serves profilers. It compiles, and does nothing.

#ifndef RACEGATE_ITT_PROFILING_H_
#define RACEGATE_ITT_PROFILING_H_

#pragma GCC system_header

#include "racegate_itt_types.h"

RACEGATE_ITT_IGNORE(release_resources, (void))
RACEGATE_ITT_IGNORE(enable_attach, (void))
RACEGATE_ITT_IGNORE(module_load, (void* begin, void* end, const char* path))
RACEGATE_ITT_IGNORE(module_unload, (void* begin))

#define __itt_heap_leaks 1
#define __itt_heap_growth 2
RACEGATE_ITT_IGNORE(heap_record_memory_growth_begin, (void))
RACEGATE_ITT_IGNORE(heap_record_memory_growth_end, (void))
RACEGATE_ITT_IGNORE(heap_reset_detection, (unsigned mask))
RACEGATE_ITT_IGNORE(heap_record, (unsigned mask))

typedef unsigned char __itt_pt_region;
RACEGATE_ITT_ANSWER_ZERO(__itt_pt_region, pt_region_create, (const char* name))
RACEGATE_ITT_IGNORE(mark_pt_region_begin, (__itt_pt_region region))
RACEGATE_ITT_IGNORE(mark_pt_region_end, (__itt_pt_region region))

typedef unsigned long long __itt_timestamp;
#define __itt_timestamp_none ((__itt_timestamp)~0ULL)
RACEGATE_ITT_ANSWER_ZERO(__itt_timestamp, get_timestamp, (void))
RACEGATE_ITT_ANSWER_ZERO(__itt_clock_domain*, clock_domain_create,
                         (__itt_get_clock_info_fn function, void* data))
RACEGATE_ITT_IGNORE(clock_domain_reset, (void))
RACEGATE_ITT_IGNORE(frame_submit_v3, (const __itt_domain* domain, __itt_id* id,
                                      __itt_timestamp begin, __itt_timestamp end))

RACEGATE_ITT_IGNORE(id_create, (const __itt_domain* domain, __itt_id id))
RACEGATE_ITT_IGNORE(id_destroy, (const __itt_domain* domain, __itt_id id))
RACEGATE_ITT_IGNORE(id_create_ex, (const __itt_domain* domain, __itt_clock_domain* clock,
                                   unsigned long long time, __itt_id id))
RACEGATE_ITT_IGNORE(id_destroy_ex, (const __itt_domain* domain, __itt_clock_domain* clock,
                                    unsigned long long time, __itt_id id))
RACEGATE_ITT_IGNORE(task_group, (const __itt_domain* domain, __itt_id id, __itt_id parent,
                                 __itt_string_handle* name))

typedef enum {
  __itt_scope_unknown,
  __itt_scope_global,
  __itt_scope_track_group,
  __itt_scope_track,
  __itt_scope_task,
  __itt_scope_marker
} __itt_scope;
#define __itt_marker_scope_unknown __itt_scope_unknown
#define __itt_marker_scope_global __itt_scope_global
#define __itt_marker_scope_process __itt_scope_track_group
#define __itt_marker_scope_thread __itt_scope_track
#define __itt_marker_scope_task __itt_scope_task
RACEGATE_ITT_IGNORE(marker, (const __itt_domain* domain, __itt_id id, __itt_string_handle* name,
                             __itt_scope scope))
RACEGATE_ITT_IGNORE(marker_ex,
                    (const __itt_domain* domain, __itt_clock_domain* clock, unsigned long long time,
                     __itt_id id, __itt_string_handle* name, __itt_scope scope))

typedef enum {
  __itt_metadata_unknown,
  __itt_metadata_u64,
  __itt_metadata_s64,
  __itt_metadata_u32,
  __itt_metadata_s32,
  __itt_metadata_u16,
  __itt_metadata_s16,
  __itt_metadata_float,
  __itt_metadata_double
} __itt_metadata_type;
RACEGATE_ITT_IGNORE(metadata_add,
                    (const __itt_domain* domain, __itt_id id, __itt_string_handle* key,
                     __itt_metadata_type type, size_t count, void* data))
RACEGATE_ITT_IGNORE(metadata_str_add, (const __itt_domain* domain, __itt_id id,
                                       __itt_string_handle* key, const char* text, size_t length))
RACEGATE_ITT_IGNORE(metadata_add_with_scope,
                    (const __itt_domain* domain, __itt_scope scope, __itt_string_handle* key,
                     __itt_metadata_type type, size_t count, void* data))
RACEGATE_ITT_IGNORE(metadata_str_add_with_scope,
                    (const __itt_domain* domain, __itt_scope scope, __itt_string_handle* key,
                     const char* text, size_t length))
RACEGATE_ITT_IGNORE(formatted_metadata_add,
                    (const __itt_domain* domain, __itt_string_handle* format, ...))
RACEGATE_ITT_IGNORE(formatted_metadata_add_overlapped,
                    (const __itt_domain* domain, __itt_id id, __itt_string_handle* format, ...))

typedef enum {
  __itt_relation_is_unknown,
  __itt_relation_is_dependent_on,
  __itt_relation_is_sibling_of,
  __itt_relation_is_parent_of,
  __itt_relation_is_continuation_of,
  __itt_relation_is_child_of,
  __itt_relation_is_continued_by,
  __itt_relation_is_predecessor_to
} __itt_relation;
RACEGATE_ITT_IGNORE(relation_add, (const __itt_domain* domain, __itt_id head,
                                   __itt_relation relation, __itt_id tail))
RACEGATE_ITT_IGNORE(relation_add_ex,
                    (const __itt_domain* domain, __itt_clock_domain* clock, unsigned long long time,
                     __itt_id head, __itt_relation relation, __itt_id tail))
RACEGATE_ITT_IGNORE(relation_add_to_current,
                    (const __itt_domain* domain, __itt_relation relation, __itt_id tail))
RACEGATE_ITT_IGNORE(relation_add_to_current_ex,
                    (const __itt_domain* domain, __itt_clock_domain* clock, unsigned long long time,
                     __itt_relation relation, __itt_id tail))

typedef struct ___itt_counter* __itt_counter;
RACEGATE_ITT_ANSWER_ZERO(__itt_counter, counter_create, (const char* name, const char* domain))
RACEGATE_ITT_ANSWER_ZERO(__itt_counter, counter_create_typed,
                         (const char* name, const char* domain, __itt_metadata_type type))
RACEGATE_ITT_ANSWER_ZERO(__itt_counter, counter_create_v3,
                         (const __itt_domain* domain, const char* name, __itt_metadata_type type))
RACEGATE_ITT_IGNORE(counter_destroy, (__itt_counter counter))
RACEGATE_ITT_IGNORE(counter_inc, (__itt_counter counter))
RACEGATE_ITT_IGNORE(counter_dec, (__itt_counter counter))
RACEGATE_ITT_IGNORE(counter_inc_delta, (__itt_counter counter, unsigned long long delta))
RACEGATE_ITT_IGNORE(counter_dec_delta, (__itt_counter counter, unsigned long long delta))
RACEGATE_ITT_IGNORE(counter_inc_v3, (const __itt_domain* domain, __itt_string_handle* name))
RACEGATE_ITT_IGNORE(counter_dec_v3, (const __itt_domain* domain, __itt_string_handle* name))
RACEGATE_ITT_IGNORE(counter_inc_delta_v3, (const __itt_domain* domain, __itt_string_handle* name,
                                           unsigned long long delta))
RACEGATE_ITT_IGNORE(counter_dec_delta_v3, (const __itt_domain* domain, __itt_string_handle* name,
                                           unsigned long long delta))
RACEGATE_ITT_IGNORE(counter_set_value, (__itt_counter counter, void* value))
RACEGATE_ITT_IGNORE(counter_set_value_v3, (__itt_counter counter, void* value))
RACEGATE_ITT_IGNORE(counter_set_value_ex, (__itt_counter counter, __itt_clock_domain* clock,
                                           unsigned long long time, void* value))

typedef struct ___itt_histogram __itt_histogram;
RACEGATE_ITT_ANSWER_ZERO(__itt_histogram*, histogram_create,
                         (const __itt_domain* domain, const char* name, __itt_metadata_type x_type,
                          __itt_metadata_type y_type))
RACEGATE_ITT_IGNORE(histogram_submit,
                    (__itt_histogram * histogram, size_t length, void* x, void* y))

typedef struct ___itt_track_group __itt_track_group;
typedef struct ___itt_track __itt_track;
typedef enum ___itt_track_group_type { __itt_track_group_type_normal } __itt_track_group_type;
typedef enum ___itt_track_type { __itt_track_type_normal } __itt_track_type;
RACEGATE_ITT_ANSWER_ZERO(__itt_track_group*, track_group_create,
                         (__itt_string_handle * name, __itt_track_group_type type))
RACEGATE_ITT_ANSWER_ZERO(__itt_track*, track_create,
                         (__itt_track_group * group, __itt_string_handle* name,
                          __itt_track_type type))
RACEGATE_ITT_IGNORE(set_track, (__itt_track * track))

#endif  // RACEGATE_ITT_PROFILING_H_
