#include "analyzer/base/intern_table.h"

#include <algorithm>
#include <utility>

namespace racegate::base {

uint32_t InternTable::Intern(Words words, size_t most) {
  uint64_t mixed = words.size();
  for (const uint64_t word : words) mixed = Mix(mixed, word);
  const auto hash = static_cast<uint32_t>(mixed);

  const std::lock_guard hold(lock_);
  Contents& contents = *contents_;
  if (2 * contents.entries.size() >= contents.buckets.size()) Rehash(contents);
  for (size_t i = hash;; ++i) {
    Bucket& bucket = contents.buckets[i & (contents.buckets.size() - 1)];
    if (bucket.id == 0) {
      if (contents.entries.size() >= most) return 0;
      if (contents.entries.size() + 1 == size_t{1} << 30) OutOfMemory();
      contents.entries.push_back(Store(contents, words));
      bucket = {hash, static_cast<uint32_t>(contents.entries.size())};
      return bucket.id;
    }
    if (bucket.hash != hash) continue;
    const uint64_t* entry = contents.entries[bucket.id - 1];
    if (std::ranges::equal(Words(entry + 1, *entry), words)) return bucket.id;
  }
}

InternTable::Words InternTable::Get(uint32_t id) {
  if (id == 0) return {};
  const std::lock_guard hold(lock_);
  const uint64_t* entry = contents_->entries[id - 1];
  return {entry + 1, *entry};
}

void InternTable::Rehash(Contents& contents) {
  Vector<Bucket> larger(std::max<size_t>(2 * contents.buckets.size(), 256));
  for (const Bucket& bucket : contents.buckets) {
    if (bucket.id == 0) continue;
    size_t i = bucket.hash;
    while (larger[i & (larger.size() - 1)].id != 0) ++i;
    larger[i & (larger.size() - 1)] = bucket;
  }
  contents.buckets = std::move(larger);
}

const uint64_t* InternTable::Store(Contents& contents, Words words) {
  constexpr size_t kChunkWords = 4096;
  const size_t needed = words.size() + 1;
  if (contents.unused.size() < needed) {
    const size_t count = std::max(needed, kChunkWords);
    contents.unused = {static_cast<uint64_t*>(Allocate(count * sizeof(uint64_t))), count};
  }
  uint64_t* entry = contents.unused.data();
  contents.unused = contents.unused.subspan(needed);
  entry[0] = words.size();
  std::ranges::copy(words, entry + 1);
  return entry;
}

}  // namespace racegate::base
