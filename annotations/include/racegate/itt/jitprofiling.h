// ITT's interface for generated code, as racegate implements it: a method that is announced here
// has its name in stacks. There is no library to link.

#ifndef RACEGATE_ITT_JITPROFILING_H_
#define RACEGATE_ITT_JITPROFILING_H_

#pragma GCC system_header

#include "racegate_itt_dispatch.h"

#define JITAPI

typedef enum iJIT_jvm_event {
  iJVM_EVENT_TYPE_SHUTDOWN = 2,
  iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED = 13,
  iJVM_EVENT_TYPE_METHOD_UNLOAD_START,
  iJVM_EVENT_TYPE_METHOD_UPDATE,
  iJVM_EVENT_TYPE_METHOD_INLINE_LOAD_FINISHED,
  iJVM_EVENT_TYPE_METHOD_UPDATE_V2,
  iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2 = 21,
  iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V3
} iJIT_JVM_EVENT;

typedef enum _iJIT_IsProfilingActiveFlags {
  iJIT_NOTHING_RUNNING,
  iJIT_SAMPLING_ON
} iJIT_IsProfilingActiveFlags;

typedef enum _iJIT_CodeArchitecture {
  iJIT_CA_NATIVE,
  iJIT_CA_32,
  iJIT_CA_64
} iJIT_CodeArchitecture;

typedef struct _LineNumberInfo {
  unsigned Offset;
  unsigned LineNumber;
} LineNumberInfo, *pLineNumberInfo;

#define RACEGATE_ITT_METHOD_FIELDS \
  char* method_name;               \
  void* method_load_address;       \
  unsigned method_size;            \
  unsigned line_number_size;       \
  pLineNumberInfo line_number_table

typedef struct _iJIT_Method_Load {
  unsigned method_id;
  RACEGATE_ITT_METHOD_FIELDS;
  unsigned class_id;
  char* class_file_name;
  char* source_file_name;
} iJIT_Method_Load, *piJIT_Method_Load;

typedef struct _iJIT_Method_Load_V2 {
  unsigned method_id;
  RACEGATE_ITT_METHOD_FIELDS;
  char* class_file_name;
  char* source_file_name;
  char* module_name;
} iJIT_Method_Load_V2, *piJIT_Method_Load_V2;

typedef struct _iJIT_Method_Load_V3 {
  unsigned method_id;
  RACEGATE_ITT_METHOD_FIELDS;
  char* class_file_name;
  char* source_file_name;
  char* module_name;
  iJIT_CodeArchitecture module_arch;
} iJIT_Method_Load_V3, *piJIT_Method_Load_V3;

typedef struct _iJIT_Method_Inline_Load {
  unsigned method_id;
  unsigned parent_method_id;
  RACEGATE_ITT_METHOD_FIELDS;
  char* class_file_name;
  char* source_file_name;
} iJIT_Method_Inline_Load, *piJIT_Method_Inline_Load;

RACEGATE_ITT_DECLARE(int, jit_event, (iJIT_JVM_EVENT event, void* data))
RACEGATE_ITT_DECLARE(unsigned, jit_new_method_id, (void))

#define iJIT_NotifyEvent(...) RACEGATE_ITT_ASK(jit_event, (__VA_ARGS__), 0)
#define iJIT_GetNewMethodID() RACEGATE_ITT_ASK(jit_new_method_id, (), 1U)
#define iJIT_IsProfilingActive() \
  (racegate_itt_find_jit_event() ? iJIT_SAMPLING_ON : iJIT_NOTHING_RUNNING)

#endif  // RACEGATE_ITT_JITPROFILING_H_
