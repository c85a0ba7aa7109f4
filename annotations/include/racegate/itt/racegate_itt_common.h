// What the modern and the legacy ITT interfaces share.

#ifndef RACEGATE_ITT_COMMON_H_
#define RACEGATE_ITT_COMMON_H_

#pragma GCC system_header

#include "racegate_itt_dispatch.h"

#define ITTAPI
#define LIBITTAPI

#define __itt_attr_barrier 1
#define __itt_attr_mutex 2

// No thread's accesses are checked during a pause, or after detach. Synchronization still counts.
RACEGATE_ITT_DECLARE(void, pause, (void))
#define __itt_pause(...) RACEGATE_ITT_SEND(pause, (__VA_ARGS__))
#define __itt_pause_ptr racegate_itt_find_pause()
RACEGATE_ITT_DECLARE(void, resume, (void))
#define __itt_resume(...) RACEGATE_ITT_SEND(resume, (__VA_ARGS__))
#define __itt_resume_ptr racegate_itt_find_resume()
RACEGATE_ITT_DECLARE(void, detach, (void))
#define __itt_detach(...) RACEGATE_ITT_SEND(detach, (__VA_ARGS__))
#define __itt_detach_ptr racegate_itt_find_detach()

// Events label this thread's accesses in reports.
typedef int __itt_event;
RACEGATE_ITT_DECLARE(__itt_event, event_create, (const char* name, int length))
#define __itt_event_create(...) RACEGATE_ITT_ASK(event_create, (__VA_ARGS__), 0)
#define __itt_event_create_ptr racegate_itt_find_event_create()
RACEGATE_ITT_DECLARE(int, event_start, (__itt_event event))
#define __itt_event_start(...) RACEGATE_ITT_ASK(event_start, (__VA_ARGS__), 0)
#define __itt_event_start_ptr racegate_itt_find_event_start()
RACEGATE_ITT_DECLARE(int, event_end, (__itt_event event))
#define __itt_event_end(...) RACEGATE_ITT_ASK(event_end, (__VA_ARGS__), 0)
#define __itt_event_end_ptr racegate_itt_find_event_end()

#endif  // RACEGATE_ITT_COMMON_H_
