// Calling the loader without the program noticing.

#ifndef RACEGATE_ANALYZER_RUNTIME_API_LOADER_H_
#define RACEGATE_ANALYZER_RUNTIME_API_LOADER_H_

namespace racegate::runtime {

// Must surround the runtime's own calls of dlsym, dlopen and dlclose. Each of those frees the
// thread's last error message, which the program may not have read yet, or which dlerror may be
// formatting at that very moment. So this sets the message aside, and leaves none of its own.
class OwnLoaderCalls {
 public:
  OwnLoaderCalls();
  OwnLoaderCalls(const OwnLoaderCalls&) = delete;
  OwnLoaderCalls& operator=(const OwnLoaderCalls&) = delete;
  ~OwnLoaderCalls();

 private:
  void*& error_;
  void* programs_error_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_API_LOADER_H_
