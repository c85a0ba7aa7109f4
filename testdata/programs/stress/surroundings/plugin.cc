// Built once for each C++ library, and loaded privately by a program that has none.

#include <exception>
#include <mutex>

// The end of the handler is a tail call.
extern "C" void Swallow() {
  static std::once_flag once;
  try {
    std::call_once(once, [] { throw 1; });
  } catch (...) {  // NOLINT(bugprone-empty-catch)
  }
}

extern "C" int IsHandling() { return std::current_exception() != nullptr ? 1 : 0; }
