// libc goes through the keys in ascending order, and again while a destructor has set one, up to
// PTHREAD_DESTRUCTOR_ITERATIONS times. So our key is set again while any other is; and in the last
// round, the turn passes to a key of ours beyond the next that is still set.

#include "analyzer/runtime/process/last_destructor.h"

#include <pthread.h>

#include <bit>
#include <bitset>
#include <climits>
#include <cstdint>
#include <optional>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/records/remarks.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

constinit void (*last_destructor)() = nullptr;
constinit pthread_key_t rounds_key;  // Its value is the number of rounds left.

std::optional<pthread_key_t> NextSetKey(pthread_key_t key) {
  for (; key < PTHREAD_KEYS_MAX; ++key) {
    if (pthread_getspecific(key) != nullptr) return key;
  }
  return std::nullopt;
}

// A new key is the lowest that is free.
std::optional<pthread_key_t> MakeKeyAbove(pthread_key_t floor, void (*destructor)(void*)) {
  std::bitset<PTHREAD_KEYS_MAX> too_low;
  pthread_key_t made = 0;
  while (pthread_key_create(&made, destructor) == 0 && made < floor) too_low[made] = true;
  for (pthread_key_t key = 0; key < floor; ++key) {
    if (too_low[key]) pthread_key_delete(key);
  }
  return made > floor ? std::optional(made) : std::nullopt;
}

void ContinueLastRound(pthread_key_t reached) {
  const std::optional<pthread_key_t> next = NextSetKey(reached);
  if (!next) return last_destructor();
  // Its value is the key itself, which is above another and so not null.
  const auto destructor = [](void* own_key) {
    pthread_key_delete(Address(own_key));
    ContinueLastRound(Address(own_key));
  };
  if (const std::optional<pthread_key_t> later = MakeKeyAbove(*next, destructor)) {
    if (pthread_setspecific(*later, std::bit_cast<void*>(uintptr_t{*later})) == 0) return;
  }
  if (const Scope thread; thread) {
    Remark(records::Type::kLoss, 0,
           "no thread-specific key is left, so a destructor's last round is not checked");
  }
  last_destructor();
}

void OnRound(void* rounds_left) {
  if (Address(rounds_left) == 1) return ContinueLastRound(rounds_key);
  if (!NextSetKey(0)) return last_destructor();
  pthread_setspecific(rounds_key, std::bit_cast<void*>(Address(rounds_left) - 1));
}

}  // namespace

void InitLastDestructor(void (*function)()) {
  last_destructor = function;
  pthread_key_create(&rounds_key, OnRound);
}

void CallAfterKeyDestructors() {
  pthread_setspecific(rounds_key, std::bit_cast<void*>(uintptr_t{PTHREAD_DESTRUCTOR_ITERATIONS}));
}

}  // namespace racegate::runtime
