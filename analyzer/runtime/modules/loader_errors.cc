// Keeps dlerror's message through the runtime's own calls of the loader, by public means alone.
//
// A message that the program has not read is raised again afterwards, as the name of a symbol that
// does not exist. So it lasts, as the original would, until the program's next call of the loader.

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <tuple>

#include "analyzer/runtime/api/loader.h"
#include "analyzer/runtime/modules/real.h"

namespace racegate::runtime {

namespace {

constexpr std::string_view kKeptError = "racegate kept this error: ";

// Takes the thread's message from glibc. Null if there is none.
char* TakeLoaderError() {
  char* message = RACEGATE_REAL(dlerror)();
  if (message == nullptr) return nullptr;
  const size_t kept = std::string_view(message).find(kKeptError);
  return kept != std::string_view::npos ? message + kept + kKeptError.size() : message;
}

// For each thread's copy of the message that it last read. Negative if no key is left.
long ReadErrorKey() {
  static constinit std::atomic<long> known{-1};
  long key = known;
  if (pthread_key_t made = 0; key < 0 && pthread_key_create(&made, std::free) == 0) {
    if (known.compare_exchange_strong(key, made)) return made;
    pthread_key_delete(made);
  }
  return key;
}

}  // namespace

OwnLoaderCalls::OwnLoaderCalls() {
  const int saved_errno = errno;
  if (const char* message = TakeLoaderError()) {
    const size_t size = std::strlen(message) + 1;
    programs_error_ = static_cast<char*>(std::malloc(kKeptError.size() + size));
    if (programs_error_ != nullptr)
      std::memcpy(programs_error_ + kKeptError.copy(programs_error_, SIZE_MAX), message, size);
  }
  errno = saved_errno;
}

OwnLoaderCalls::~OwnLoaderCalls() {
  const int saved_errno = errno;
  // A call that succeeds clears the error.
  std::ignore = dlsym(RTLD_DEFAULT, programs_error_ != nullptr ? programs_error_ : "dlsym");
  std::free(programs_error_);
  errno = saved_errno;
}

// Gives a copy, since any call of the loader frees glibc's own.
RACEGATE_INTERCEPTOR(char*, dlerror) {
  char* message = TakeLoaderError();
  if (message == nullptr) return nullptr;
  const long key = ReadErrorKey();
  char* copy = key >= 0 ? strdup(message) : nullptr;
  if (copy == nullptr) return message;
  std::free(pthread_getspecific(key));
  pthread_setspecific(key, copy);
  return copy;
}

}  // namespace racegate::runtime
