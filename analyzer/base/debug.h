// Assertions, and a counter for each path. Both cost nothing unless the build has --config=debug.

#ifndef RACEGATE_ANALYZER_BASE_DEBUG_H_
#define RACEGATE_ANALYZER_BASE_DEBUG_H_

#include <atomic>
#include <cstdint>

namespace racegate::base {

#ifdef RACEGATE_DEBUG
inline constexpr bool kDebug = true;
#else
inline constexpr bool kDebug = false;
#endif

[[noreturn]] void FailAssertion(const char* condition, const char* file, int line);

class PathCounter {
 public:
  explicit constexpr PathCounter(const char* name) : name_(name) {}

  void Count() {
    // Relaxed: it is only a count.
    if (count_.fetch_add(1, std::memory_order_relaxed) == 0) List();
  }

  // Prints "path COUNT NAME" on standard error for each path that has been taken.
  static void PrintAll();

 private:
  void List();

  const char* name_;
  std::atomic<uint64_t> count_{0};
  PathCounter* next_ = nullptr;
};

}  // namespace racegate::base

#define RACEGATE_ASSERT(condition)                                       \
  (::racegate::base::kDebug && !(condition)                              \
       ? ::racegate::base::FailAssertion(#condition, __FILE__, __LINE__) \
       : void())

#define RACEGATE_COUNT(name)                                        \
  do {                                                              \
    if constexpr (::racegate::base::kDebug) {                       \
      static constinit ::racegate::base::PathCounter counter(name); \
      counter.Count();                                              \
    }                                                               \
  } while (false)

#endif  // RACEGATE_ANALYZER_BASE_DEBUG_H_
