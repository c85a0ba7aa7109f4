// Numbers sequences of words, so that a shadow record can refer to a stack in four bytes.

#ifndef RACEGATE_ANALYZER_BASE_INTERN_TABLE_H_
#define RACEGATE_ANALYZER_BASE_INTERN_TABLE_H_

#include <cstdint>
#include <span>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"

namespace racegate::base {

// Any thread may use it. Entries last for good.
class InternTable {
 public:
  using Words = std::span<const uint64_t>;

  // Equal sequences get equal ids, from 1 up and below 2^30. Returns 0 rather than make an
  // entry past the first `most`.
  uint32_t Intern(Words words, size_t most = SIZE_MAX);
  // Empty for id 0.
  Words Get(uint32_t id);

 private:
  struct Bucket {
    uint32_t hash;
    uint32_t id;
  };
  struct Contents {
    Vector<const uint64_t*> entries;  // Each points to its length, which its words follow.
    Vector<Bucket> buckets;           // Open addressing; at most half are in use.
    std::span<uint64_t> unused;
  };

  static void Rehash(Contents& contents);
  static const uint64_t* Store(Contents& contents, Words words);

  SpinLock lock_;
  Lazy<Contents> contents_;
};

// A thread's own memory of ids, by a 64-bit hash of what they stand for. Ready when zero bytes.
template <size_t kSize>
class IdCache {
 public:
  struct Entry {
    uint64_t key;
    uint32_t id;
  };

  Entry& At(uint64_t key) { return entries_[key % kSize]; }

  // Two places for each key, so that two hot ones do not evict each other at every turn.
  template <typename Make>
  __attribute__((always_inline)) uint32_t Get(uint64_t key, const Make& make) {
    Entry* pair = &entries_[key % kSize & ~size_t{1}];
    Entry& entry = pair[pair[1].key == key ? 1 : 0];
    if (entry.key == key) [[likely]]
      return entry.id;
    const uint32_t id = make();
    pair[1] = std::exchange(pair[0], {key, id});
    return id;
  }

 private:
  alignas(2 * sizeof(Entry)) Entry entries_[kSize];
};

}  // namespace racegate::base

#endif  // RACEGATE_ANALYZER_BASE_INTERN_TABLE_H_
