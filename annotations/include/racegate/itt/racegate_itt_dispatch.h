// How a call of racegate's ITT headers reaches the runtime, with no library to link.
//
// A file built by `racegate cc` calls the runtime directly. Any other file looks each function up
// once, and finds it if `racegate run` started the program. Otherwise a call does nothing, and its
// arguments are not evaluated.

#ifndef RACEGATE_ITT_DISPATCH_H_
#define RACEGATE_ITT_DISPATCH_H_

#pragma GCC system_header

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define RACEGATE_ITT_EXTERN extern "C" __attribute__((visibility("default")))
#else
#define RACEGATE_ITT_EXTERN extern __attribute__((visibility("default")))
#endif
#define RACEGATE_ITT_INLINE static __inline__ __attribute__((always_inline, unused))

// RACEGATE_ITT_DECLARE(result, name, parameters) defines racegate_itt_find_NAME(), which returns
// the runtime's function or null.
#define RACEGATE_ITT_DECLARE(result, name, parameters)                            \
  RACEGATE_ITT_EXTERN result __racegate_itt_##name parameters;                    \
  typedef result(*racegate_itt_##name##_t) parameters;                            \
  RACEGATE_ITT_INLINE racegate_itt_##name##_t racegate_itt_find_##name(void) {    \
    RACEGATE_ITT_RETURN_FUNCTION(racegate_itt_##name##_t, __racegate_itt_##name); \
  }

#if defined(INTEL_NO_ITTNOTIFY_API)
#define RACEGATE_ITT_RETURN_FUNCTION(type, symbol) return (type)0
#elif defined(__RACEGATE__)
#define RACEGATE_ITT_RETURN_FUNCTION(type, symbol) return symbol
#else
#include <dlfcn.h>

// `*cache` is the function's address plus 1, or 0 before the search. A weak reference would not
// do, since linkers resolve it to null in some kinds of executable.
static __attribute__((noinline, cold, unused)) uintptr_t racegate_itt_search(uintptr_t* cache,
                                                                             const char* symbol) {
  // The runtime wakes at start-up in a program that holds this name, as Intel's library does.
  const uintptr_t found = (dlsym(NULL, "__itt_api_init") ? (uintptr_t)dlsym(NULL, symbol) : 0) + 1;
  if (found == 1) dlerror();
  __atomic_store_n(cache, found, __ATOMIC_RELAXED);
  return found;
}

#define RACEGATE_ITT_RETURN_FUNCTION(type, symbol)                   \
  static uintptr_t cache;                                            \
  const uintptr_t found = __atomic_load_n(&cache, __ATOMIC_RELAXED); \
  return (type)((found != 0 ? found : racegate_itt_search(&cache, #symbol)) - 1)
#endif

// Keeps the call before it from becoming a jump, which would lose the caller's line.
RACEGATE_ITT_INLINE void racegate_itt_keep_caller(void) { __asm__ __volatile__(""); }

#define RACEGATE_ITT_SEND(name, arguments)                                                         \
  (racegate_itt_find_##name() ? (racegate_itt_find_##name() arguments, racegate_itt_keep_caller()) \
                              : (void)0)

#define RACEGATE_ITT_ASK(name, arguments, otherwise) \
  (racegate_itt_find_##name() ? racegate_itt_find_##name() arguments : (otherwise))

// Calls that only matter to a profiler.
#define RACEGATE_ITT_IGNORE(name, parameters) \
  static __inline__ __attribute__((unused)) void __itt_##name parameters {}
#define RACEGATE_ITT_ANSWER_ZERO(result, name, parameters) \
  static __inline__ __attribute__((unused)) result __itt_##name parameters { return (result)0; }

#endif  // RACEGATE_ITT_DISPATCH_H_
