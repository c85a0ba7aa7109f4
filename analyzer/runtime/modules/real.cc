#include "analyzer/runtime/modules/real.h"

#include <dlfcn.h>

#include <bit>
#include <cerrno>
#include <cstdint>
#include <initializer_list>
#include <tuple>
#include <utility>

#include "analyzer/base/fatal.h"
#include "analyzer/runtime/api/loader.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

// glibc's pointer to this thread's last error. It is first sought before anything is allocated, and
// so before there is an error to lose.
void*& LoaderError() {
  // Relaxed: every thread finds the same offset, since libc's thread-local storage is static.
  static constinit std::atomic<uintptr_t> offset{0};
  const uintptr_t thread = Address(__builtin_thread_pointer());
  if (offset.load(std::memory_order_relaxed) == 0) {
    // A lookup that fails allocates, and so comes here again.
    static constinit thread_local void* none __attribute__((tls_model("initial-exec"))) = nullptr;
    offset.store(Address(&none) - thread, std::memory_order_relaxed);
    if (const void* found = dlsym(RTLD_DEFAULT, "__libc_dlerror_result"))
      offset.store(Address(found) - thread, std::memory_order_relaxed);
  }
  return *std::bit_cast<void**>(thread + offset.load(std::memory_order_relaxed));
}

}  // namespace

OwnLoaderCalls::OwnLoaderCalls()
    : error_(LoaderError()), programs_error_(std::exchange(error_, nullptr)) {}

OwnLoaderCalls::~OwnLoaderCalls() {
  // A call that succeeds frees the error.
  if (error_ != nullptr) std::ignore = dlsym(RTLD_DEFAULT, "dlsym");
  error_ = programs_error_;
}

bool IsOwnDefinition(const char* name) {
  const OwnLoaderCalls own_calls;
  dl_find_object found{};
  dl_find_object own{};
  return _dl_find_object(dlsym(RTLD_DEFAULT, name), &found) == 0 &&
         _dl_find_object(reinterpret_cast<void*>(&FindReal), &own) == 0 &&
         found.dlfo_link_map == own.dlfo_link_map;
}

void* FindReal(const char* name) {
  const Muted muted;
  const int saved_errno = errno;
  const OwnLoaderCalls own_calls;
  void* function = dlsym(RTLD_NEXT, name);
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
