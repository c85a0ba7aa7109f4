// The instrumented half of the oracle's interpreter. It reads nothing shared but the plan.

#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "testdata/programs/oracle/steps.h"

namespace {

using Vector16 = uint64_t __attribute__((vector_size(16)));

long Fold(uint64_t value) { return static_cast<long>(value); }
long Fold(Vector16 value) { return Fold(value[0] ^ value[1]); }

template <typename T, bool kWrites>
__attribute__((always_inline)) inline long Access(char* address) {
  T value{};
  if constexpr (kWrites) {
    std::memcpy(address, &value, sizeof value);
  } else {
    std::memcpy(&value, address, sizeof value);
  }
  return Fold(value);
}

template <typename Visitor>
__attribute__((always_inline)) inline long Walk(char* base, Shape shape, const Visitor& visit) {
  long read = 0;
  for (long i = 0; i < shape.count; ++i) read ^= visit(base + i * shape.a % shape.rows * shape.b);
  return read;
}

template <typename T, bool kWrites, int kCopy>
__attribute__((noinline)) long Scatter(char* base, Shape shape) {
  return kCopy + Walk(base, shape, Access<T, kWrites>);
}

template <typename T, bool kWrites, int kCopy>
__attribute__((noinline)) long Nest(char* base, Shape shape) {
  long read = kCopy;
  for (long i = 0; i < shape.rows; ++i) {
    for (long j = 0; j < shape.count; ++j)
      read ^= Access<T, kWrites>(base + i * shape.a + j * shape.b);
  }
  return read;
}

// As FIELDS in model.py. One probe tests all three.
__attribute__((noinline)) long Fields(char* base, Shape shape) {
  return Walk(base, shape, [](char* at) {
    return Access<uint32_t, false>(at) ^ Access<uint16_t, true>(at + 6) ^
           Access<uint64_t, false>(at + 16);
  });
}

template <typename T>
__attribute__((noinline)) long Atomics(char* base, Shape shape, bool writes) {
  return Walk(base, shape, [writes](char* at) {
    T* variable = reinterpret_cast<T*>(at);
    return Fold(writes ? __atomic_fetch_add(variable, 1, __ATOMIC_RELAXED)
                       : __atomic_load_n(variable, __ATOMIC_RELAXED));
  });
}

template <typename T, bool kWrites, int kCopy>
long Plain(const Step& step, char* base) {
  return step.op == Op::kNest ? Nest<T, kWrites, kCopy>(base, step.shape)
                              : Scatter<T, kWrites, kCopy>(base, step.shape);
}

template <typename T>
long Plain(const Step& step, char* base) {
  if (step.mode != 0)
    return step.copy == 0 ? Plain<T, true, 0>(step, base) : Plain<T, true, 1>(step, base);
  return step.copy == 0 ? Plain<T, false, 0>(step, base) : Plain<T, false, 1>(step, base);
}

}  // namespace

long Touch(const Step& step, char* object) {
  char* base = object + step.shape.offset;
  const long size = step.shape.size;
  if (step.op == Op::kFields) return Fields(base, step.shape);
  if (step.op == Op::kFill) {
    std::memset(base, 0, size);
    return 0;
  }
  if (step.op == Op::kAtomics) {
    return size == 1 ? Atomics<uint8_t>(base, step.shape, step.mode != 0)
                     : Atomics<uint32_t>(base, step.shape, step.mode != 0);
  }
  if (size == 1) return Plain<uint8_t>(step, base);
  if (size == 4) return Plain<uint32_t>(step, base);
  return size == 8 ? Plain<uint64_t>(step, base) : Plain<Vector16>(step, base);
}

long Synchronize(const Step& step, SyncObjects& objects) {
  switch (step.op) {
    case Op::kLock:
      return pthread_mutex_lock(&objects.mutexes[step.target]);
    case Op::kUnlock:
      return pthread_mutex_unlock(&objects.mutexes[step.target]);
    case Op::kLoad:
      return __atomic_load_n(&objects.flags[step.target], step.mode);
    case Op::kStore:
      __atomic_store_n(&objects.flags[step.target], 1, step.mode);
      return 0;
    case Op::kUpdate:
      return __atomic_fetch_add(&objects.flags[step.target], 1, step.mode);
    default:
      __atomic_thread_fence(step.mode);
      return 0;
  }
}

char* Allocate(long size) { return static_cast<char*>(std::malloc(size)); }
void Free(char* block) { std::free(block); }
