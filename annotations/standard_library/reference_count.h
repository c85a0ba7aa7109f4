// Reference counts that a prebuilt library drops out of sight.

#ifndef RACEGATE_ANNOTATIONS_STANDARD_LIBRARY_REFERENCE_COUNT_H_
#define RACEGATE_ANNOTATIONS_STANDARD_LIBRARY_REFERENCE_COUNT_H_

#include <atomic>
#include <cstddef>

#include "annotations/support/signal.h"

namespace racegate::annotations {

// The part of a library's object that lies `offset` bytes from `object`.
template <typename Field>
Field& FieldAt(void* object, ptrdiff_t offset) {
  return *reinterpret_cast<Field*>(static_cast<char*>(object) + offset);
}

// Drops a reference, unless it is the last: that is left to the library, and follows all the
// others. Doing it here leaves no gap in which another thread's reference could go unnoticed.
template <typename Integer>
bool DropUnlessLast(std::atomic<Integer>& count, Integer when_last = 1) {
  Integer seen = count;
  if (seen > when_last) runtime::Release(Atomic(&count));
  while (seen > when_last) {
    if (count.compare_exchange_weak(seen, seen - 1)) return true;
  }
  runtime::Acquire(Atomic(&count));
  return false;
}

}  // namespace racegate::annotations

#endif  // RACEGATE_ANNOTATIONS_STANDARD_LIBRARY_REFERENCE_COUNT_H_
