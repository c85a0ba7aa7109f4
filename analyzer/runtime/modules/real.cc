#include "analyzer/runtime/modules/real.h"

#include <dlfcn.h>

#include <cerrno>
#include <initializer_list>
#include <string_view>

#include "analyzer/base/fatal.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

bool IsOwnDefinition(const char* name) {
  dl_find_object found{};
  dl_find_object own{};
  return _dl_find_object(dlsym(RTLD_DEFAULT, name), &found) == 0 &&
         _dl_find_object(reinterpret_cast<void*>(&FindReal), &own) == 0 &&
         found.dlfo_link_map == own.dlfo_link_map;
}

void* FindReal(const char* name) {
  const Muted muted;
  const int saved_errno = errno;
  // dlsym frees the loader's last error message. What free needs is therefore found at the first
  // call, which comes before anything is allocated.
  static constinit std::atomic<void*> next_free{nullptr};
  static constinit std::atomic<void*> next_usable_size{nullptr};
  if (next_free == nullptr) {
    next_usable_size = dlsym(RTLD_NEXT, "malloc_usable_size");
    next_free = dlsym(RTLD_NEXT, "free");
  }
  const std::string_view wanted = name;
  void* function = wanted == "free"                 ? next_free.load()
                   : wanted == "malloc_usable_size" ? next_usable_size.load()
                                                    : dlsym(RTLD_NEXT, name);
  // The C++ library may be loaded for one plug-in alone, and libc may come before the runtime.
  for (const char* library : {"libc.so.6", "libstdc++.so.6", "libc++.so.1"}) {
    if (function != nullptr) break;
    if (void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD)) function = dlsym(handle, name);
  }
  if (function == nullptr)
    base::Fatal("a library function that the runtime forwards to is missing");
  errno = saved_errno;
  return function;
}

}  // namespace racegate::runtime
