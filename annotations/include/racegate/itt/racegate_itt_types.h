// The handles of the modern ITT interface. Their layout is that of other implementations.

#ifndef RACEGATE_ITT_TYPES_H_
#define RACEGATE_ITT_TYPES_H_

#pragma GCC system_header

#include "racegate_itt_dispatch.h"

// Calls that take a domain do nothing while its `flags` are 0.
typedef struct ___itt_domain {
  volatile int flags;
  const char* nameA;
  void* nameW;
  int extra1;
  void* extra2;
  struct ___itt_domain* next;
} __itt_domain;

typedef struct ___itt_string_handle {
  const char* strA;
  void* strW;
  int extra1;
  void* extra2;
  struct ___itt_string_handle* next;
} __itt_string_handle;

typedef struct ___itt_id {
  unsigned long long d1, d2, d3;
} __itt_id;

static const __itt_id __itt_null __attribute__((unused)) = {0, 0, 0};

RACEGATE_ITT_INLINE __itt_id __itt_id_make(void* address, unsigned long long extra) {
  const __itt_id id = {(uintptr_t)address, extra, 0};
  return id;
}

typedef struct ___itt_clock_info {
  unsigned long long clock_freq;
  unsigned long long clock_base;
} __itt_clock_info;
typedef void (*__itt_get_clock_info_fn)(__itt_clock_info* info, void* data);
typedef struct ___itt_clock_domain __itt_clock_domain;

#endif  // RACEGATE_ITT_TYPES_H_
