// The legacy ITT interface, as racegate implements it. There is no library to link.

#ifndef RACEGATE_ITT_LEGACY_ITTNOTIFY_H_
#define RACEGATE_ITT_LEGACY_ITTNOTIFY_H_

#pragma GCC system_header

#include "../racegate_itt_common.h"

RACEGATE_ITT_DECLARE(int, thr_name_set, (const char* name, int length))
#define __itt_thr_name_set(...) RACEGATE_ITT_ASK(thr_name_set, (__VA_ARGS__), 0)
#define __itt_thr_name_set_ptr racegate_itt_find_thr_name_set()
// This thread's accesses are never checked again.
RACEGATE_ITT_DECLARE(void, thr_ignore, (void))
#define __itt_thr_ignore(...) RACEGATE_ITT_SEND(thr_ignore, (__VA_ARGS__))
#define __itt_thr_ignore_ptr racegate_itt_find_thr_ignore()

// Declares an object. `attribute` is __itt_attr_mutex, __itt_attr_barrier, or 0 for a signal.
RACEGATE_ITT_DECLARE(void, sync_set_name,
                     (void* object, const char* type, const char* name, int attribute))
#define __itt_sync_set_name(...) RACEGATE_ITT_SEND(sync_set_name, (__VA_ARGS__))
#define __itt_sync_set_name_ptr racegate_itt_find_sync_set_name()
RACEGATE_ITT_DECLARE(int, notify_sync_name,
                     (void* object, const char* type, int type_length, const char* name,
                      int name_length, int attribute))
#define __itt_notify_sync_name(...) RACEGATE_ITT_ASK(notify_sync_name, (__VA_ARGS__), 0)
#define __itt_notify_sync_name_ptr racegate_itt_find_notify_sync_name()

// A wait begins with prepare, and ends with cancel or acquired. Send acquired after the real
// acquire, and releasing before the real release.
RACEGATE_ITT_DECLARE(void, notify_sync_prepare, (void* object))
#define __itt_notify_sync_prepare(...) RACEGATE_ITT_SEND(notify_sync_prepare, (__VA_ARGS__))
#define __itt_notify_sync_prepare_ptr racegate_itt_find_notify_sync_prepare()
RACEGATE_ITT_DECLARE(void, notify_sync_cancel, (void* object))
#define __itt_notify_sync_cancel(...) RACEGATE_ITT_SEND(notify_sync_cancel, (__VA_ARGS__))
#define __itt_notify_sync_cancel_ptr racegate_itt_find_notify_sync_cancel()
RACEGATE_ITT_DECLARE(void, notify_sync_acquired, (void* object))
#define __itt_notify_sync_acquired(...) RACEGATE_ITT_SEND(notify_sync_acquired, (__VA_ARGS__))
#define __itt_notify_sync_acquired_ptr racegate_itt_find_notify_sync_acquired()
RACEGATE_ITT_DECLARE(void, notify_sync_releasing, (void* object))
#define __itt_notify_sync_releasing(...) RACEGATE_ITT_SEND(notify_sync_releasing, (__VA_ARGS__))
#define __itt_notify_sync_releasing_ptr racegate_itt_find_notify_sync_releasing()

// Accesses to check. An update is a write.
RACEGATE_ITT_DECLARE(void, memory_read, (void* address, size_t size))
#define __itt_memory_read(...) RACEGATE_ITT_SEND(memory_read, (__VA_ARGS__))
#define __itt_memory_read_ptr racegate_itt_find_memory_read()
RACEGATE_ITT_DECLARE(void, memory_write, (void* address, size_t size))
#define __itt_memory_write(...) RACEGATE_ITT_SEND(memory_write, (__VA_ARGS__))
#define __itt_memory_write_ptr racegate_itt_find_memory_write()
RACEGATE_ITT_DECLARE(void, memory_update, (void* address, size_t size))
#define __itt_memory_update(...) RACEGATE_ITT_SEND(memory_update, (__VA_ARGS__))
#define __itt_memory_update_ptr racegate_itt_find_memory_update()

// Frames label every thread's accesses in reports.
typedef struct __itt_frame_t* __itt_frame;
RACEGATE_ITT_DECLARE(__itt_frame, frame_create, (const char* domain))
#define __itt_frame_create(...) RACEGATE_ITT_ASK(frame_create, (__VA_ARGS__), (__itt_frame)0)
#define __itt_frame_create_ptr racegate_itt_find_frame_create()
RACEGATE_ITT_DECLARE(void, frame_begin, (__itt_frame frame))
#define __itt_frame_begin(...) RACEGATE_ITT_SEND(frame_begin, (__VA_ARGS__))
#define __itt_frame_begin_ptr racegate_itt_find_frame_begin()
RACEGATE_ITT_DECLARE(void, frame_end, (__itt_frame frame))
#define __itt_frame_end(...) RACEGATE_ITT_SEND(frame_end, (__VA_ARGS__))
#define __itt_frame_end_ptr racegate_itt_find_frame_end()

// States and modes have no effect.
typedef int __itt_state_t;
typedef enum __itt_obj_state {
  __itt_obj_state_err,
  __itt_obj_state_clr,
  __itt_obj_state_set,
  __itt_obj_state_use
} __itt_obj_state_t;
typedef enum __itt_thr_state {
  __itt_thr_state_err,
  __itt_thr_state_clr,
  __itt_thr_state_set
} __itt_thr_state_t;
typedef enum __itt_obj_prop {
  __itt_obj_prop_watch = 1,
  __itt_obj_prop_ignore,
  __itt_obj_prop_sharable
} __itt_obj_prop_t;
typedef enum __itt_thr_prop { __itt_thr_prop_quiet = 1 } __itt_thr_prop_t;
RACEGATE_ITT_ANSWER_ZERO(__itt_state_t, state_get, (void))
RACEGATE_ITT_ANSWER_ZERO(__itt_state_t, state_set, (__itt_state_t state))
RACEGATE_ITT_ANSWER_ZERO(__itt_thr_state_t, thr_mode_set,
                         (__itt_thr_prop_t property, __itt_thr_state_t state))
RACEGATE_ITT_ANSWER_ZERO(__itt_obj_state_t, obj_mode_set,
                         (__itt_obj_prop_t property, __itt_obj_state_t state))

#endif  // RACEGATE_ITT_LEGACY_ITTNOTIFY_H_
