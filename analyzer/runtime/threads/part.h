// State that one folder of the runtime keeps for each thread.

#ifndef RACEGATE_ANALYZER_RUNTIME_THREADS_PART_H_
#define RACEGATE_ANALYZER_RUNTIME_THREADS_PART_H_

#include "analyzer/base/allocator.h"

namespace racegate::runtime {

// Holds a T, which is made on first use. Only code that sees T's definition can use it, so a thread
// can carry the state of folders that it knows nothing of. Zero bytes are an empty one.
template <typename T>
class Part {
 public:
  Part() = default;
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;
  ~Part() {
    if (state_ != nullptr) destroy_(state_);
  }

  // Null until the first use.
  T* Find() const { return state_; }

  T& operator*() const {
    if (state_ == nullptr) [[unlikely]]
      Make();
    return *state_;
  }
  T* operator->() const { return &**this; }

 private:
  __attribute__((noinline)) void Make() const {
    state_ = base::New<T>();
    destroy_ = base::Delete<T>;
  }

  mutable T* state_ = nullptr;
  mutable void (*destroy_)(T*) = nullptr;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_THREADS_PART_H_
