// Standard containers on the analyzer's own allocator.

#ifndef RACEGATE_ANALYZER_BASE_CONTAINERS_H_
#define RACEGATE_ANALYZER_BASE_CONTAINERS_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "analyzer/base/allocator.h"

namespace racegate::base {

// NOLINTBEGIN(readability-identifier-naming,google-explicit-constructor,bugprone-sizeof-expression)
template <typename T>
struct Allocator {
  using value_type = T;
  Allocator() = default;
  template <typename U>
  constexpr Allocator(const Allocator<U>&) {}
  T* allocate(size_t count) { return static_cast<T*>(Allocate(count * sizeof(T))); }
  void deallocate(T* block, size_t count) {
    Deallocate(static_cast<void*>(block), count * sizeof(T));
  }
  bool operator==(const Allocator&) const = default;
};
// NOLINTEND(readability-identifier-naming,google-explicit-constructor,bugprone-sizeof-expression)

template <typename T>
using Vector = std::vector<T, Allocator<T>>;
template <typename Key, typename Value>
using HashMap = std::unordered_map<Key, Value, std::hash<Key>, std::equal_to<>,
                                   Allocator<std::pair<const Key, Value>>>;
template <typename Key>
using HashSet = std::unordered_set<Key, std::hash<Key>, std::equal_to<>, Allocator<Key>>;
template <typename Key, typename Value>
using OrderedMap = std::map<Key, Value, std::less<>, Allocator<std::pair<const Key, Value>>>;
using String = std::basic_string<char, std::char_traits<char>, Allocator<char>>;

struct Deleter {
  template <typename T>
  void operator()(T* object) const {
    Delete(object);
  }
};
template <typename T>
using Owned = std::unique_ptr<T, Deleter>;

template <typename T, typename... Arguments>
Owned<T> MakeOwned(Arguments&&... arguments) {
  return Owned<T>(New<T>(std::forward<Arguments>(arguments)...));
}

template <typename T, typename... Arguments>
std::shared_ptr<T> MakeShared(Arguments&&... arguments) {
  return std::allocate_shared<T>(Allocator<T>(), std::forward<Arguments>(arguments)...);
}

// A global that is built on first use and never destroyed, since threads outlive destructors. Its
// users provide the locking, for the first use too.
template <typename T>
class Lazy {
 public:
  T& operator*() {
    if (object_ == nullptr) object_ = New<T>();
    return *object_;
  }
  T* operator->() { return &**this; }

 private:
  T* object_ = nullptr;
};

inline constexpr uint64_t kHashMultiplier = 0x9e3779b97f4a7c15;

// Folds a word into a hash. Every bit of the result depends on every bit of both.
constexpr uint64_t Mix(uint64_t hash, uint64_t word) {
  const unsigned __int128 product =
      static_cast<unsigned __int128>(hash ^ word ^ 0x2d358dccaa6c78a5) * kHashMultiplier;
  return (static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product)) +
         std::rotl(hash, 23);
}

}  // namespace racegate::base

#endif  // RACEGATE_ANALYZER_BASE_CONTAINERS_H_
