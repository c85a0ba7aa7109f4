// Calling the loader without the program noticing.

#ifndef RACEGATE_ANALYZER_RUNTIME_API_LOADER_H_
#define RACEGATE_ANALYZER_RUNTIME_API_LOADER_H_

#include <string_view>

namespace racegate::runtime {

// As dlsym(RTLD_NEXT, name), with no call of the loader, so it is safe even inside an allocator. It
// searches the libraries that were loaded at start-up, as far as glibc's. Null if none has the
// name.
void* FindNext(std::string_view name);

// Must surround the runtime's own calls of dlsym, dlopen and dlclose. Each of those frees the
// thread's last error message, which the program may not have read yet. So this sets the message
// aside, and leaves none of its own.
class OwnLoaderCalls {
 public:
  OwnLoaderCalls();
  OwnLoaderCalls(const OwnLoaderCalls&) = delete;
  OwnLoaderCalls& operator=(const OwnLoaderCalls&) = delete;
  ~OwnLoaderCalls();

 private:
  char* programs_error_ = nullptr;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_API_LOADER_H_
