// The entry points that GCC's -fsanitize=thread calls in place of atomic instructions.
//
// Each is announced with the order that the program asked for, and performed with the strongest.

#include <algorithm>
#include <cstdint>
#include <utility>

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"

namespace racegate::runtime {
namespace {

using abi::AtomicOp;
using abi::Order;

// The bits above these mark __sync builtins and hints for lock elision.
constexpr int kOrderMask = 0x7fff;

Order OrderOf(int model) {
  return static_cast<Order>(std::min(model & kOrderMask, __ATOMIC_SEQ_CST));
}

// Unlike the __atomic builtin, this one needs no libatomic for 16 bytes. Returns the old value.
template <typename T>
T CompareAndSwap(T* address, T expected, T desired) {
  return __sync_val_compare_and_swap(address, expected, desired);
}

template <typename T>
T Load(Caller caller, T* address, Order order) {
  BeginAtomic(caller, Address(address), sizeof(T), AtomicOp::kLoad, order, AtomicModel::kCxx);
  T value;
  if constexpr (sizeof(T) <= sizeof(uint64_t)) {
    value = __atomic_load_n(address, __ATOMIC_SEQ_CST);
  } else {
    value = CompareAndSwap<T>(address, 0, 0);
  }
  EndAtomic(AtomicOp::kLoad, order);
  return value;
}

// Stores change(old value), and returns the old value.
template <typename T, typename Change>
T Modify(Caller caller, T* address, AtomicOp op, Order order, Change change) {
  BeginAtomic(caller, Address(address), sizeof(T), op, order, AtomicModel::kCxx);
  T old = 0;
  for (T seen; (seen = CompareAndSwap<T>(address, old, change(old))) != old;) old = seen;
  EndAtomic(op, order);
  return old;
}

// Returns the old value, and whether it was replaced.
template <typename T>
std::pair<T, bool> CompareExchange(Caller caller, T* address, T expected, T desired, Order success,
                                   Order failure, AtomicModel model) {
  const bool both_ways = success == Order::kRelease && failure != Order::kRelaxed;
  const Order strongest = std::max(both_ways ? Order::kAcqRel : success, failure);
  const bool must_fail =
      BeginAtomic(caller, Address(address), sizeof(T), AtomicOp::kUpdate, strongest, model);
  const T old = CompareAndSwap(address, expected, must_fail ? expected : desired);
  const bool stored = old == expected && !must_fail;
  EndAtomic(stored ? AtomicOp::kUpdate : AtomicOp::kLoad, stored ? success : failure);
  return {old, stored};
}

// The accesses to `expected` are the program's too, but GCC leaves them to this function.
template <typename T>
int CompareExchangeInPlace(Caller caller, T* address, T* expected, T desired, Order success,
                           Order failure, AtomicModel model) {
  Access(caller, Address(expected), sizeof(T), abi::Access::kRead);
  const auto [old, stored] =
      CompareExchange(caller, address, *expected, desired, success, failure, model);
  if (stored) return 1;
  Access(caller, Address(expected), sizeof(T), abi::Access::kWrite);
  *expected = old;
  return 0;
}

}  // namespace

#define RACEGATE_UPDATE(bits, T, name, new_value)                                    \
  RACEGATE_EXPORT T __tsan_atomic##bits##_##name(T* address, T operand, int order) { \
    return Modify(RACEGATE_CALLER(), address, AtomicOp::kUpdate, OrderOf(order),     \
                  [operand]([[maybe_unused]] T old) -> T { return new_value; });     \
  }

#define RACEGATE_COMPARE_EXCHANGE(bits, T, strength, model)                                        \
  RACEGATE_EXPORT int __tsan_atomic##bits##_compare_exchange_##strength(                           \
      T* address, T* expected, T desired, int success, int failure) {                              \
    return CompareExchangeInPlace(RACEGATE_CALLER(), address, expected, desired, OrderOf(success), \
                                  OrderOf(failure), AtomicModel::model);                           \
  }

#define RACEGATE_ATOMICS(bits, T)                                                                 \
  RACEGATE_EXPORT T __tsan_atomic##bits##_load(T* address, int order) {                           \
    return Load(RACEGATE_CALLER(), address, OrderOf(order));                                      \
  }                                                                                               \
  RACEGATE_EXPORT void __tsan_atomic##bits##_store(T* address, T value, int order) {              \
    Modify(RACEGATE_CALLER(), address, AtomicOp::kStore, OrderOf(order),                          \
           [value](T) { return value; });                                                         \
  }                                                                                               \
  RACEGATE_EXPORT T __tsan_atomic##bits##_compare_exchange_val(T* address, T expected, T desired, \
                                                               int success, int failure) {        \
    return CompareExchange(RACEGATE_CALLER(), address, expected, desired, OrderOf(success),       \
                           OrderOf(failure), AtomicModel::kCxx)                                   \
        .first;                                                                                   \
  }                                                                                               \
  RACEGATE_COMPARE_EXCHANGE(bits, T, strong, kCxx)                                                \
  RACEGATE_COMPARE_EXCHANGE(bits, T, weak, kCxxWeakExchange)                                      \
  RACEGATE_UPDATE(bits, T, exchange, operand)                                                     \
  RACEGATE_UPDATE(bits, T, fetch_add, old + operand)                                              \
  RACEGATE_UPDATE(bits, T, fetch_sub, old - operand)                                              \
  RACEGATE_UPDATE(bits, T, fetch_and, (old & operand))                                            \
  RACEGATE_UPDATE(bits, T, fetch_or, old | operand)                                               \
  RACEGATE_UPDATE(bits, T, fetch_xor, old ^ operand)                                              \
  RACEGATE_UPDATE(bits, T, fetch_nand, ~(old & operand))

RACEGATE_ATOMICS(8, uint8_t)
RACEGATE_ATOMICS(16, uint16_t)
RACEGATE_ATOMICS(32, uint32_t)
RACEGATE_ATOMICS(64, uint64_t)
RACEGATE_ATOMICS(128, __uint128_t)

RACEGATE_EXPORT void __tsan_atomic_thread_fence(int order) {
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  Fence(OrderOf(order), RACEGATE_CALLER());
}

// The call itself keeps the compiler from moving accesses across it.
RACEGATE_EXPORT void __tsan_atomic_signal_fence(int /*order*/) {
  racegate::runtime::Fence(racegate::abi::Order::kRelaxed);
}

}  // namespace racegate::runtime
