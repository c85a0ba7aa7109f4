// Records whose bytes are a shape, which costs the same for a page as for a word.

#ifndef RACEGATE_ANALYZER_ENGINE_SPAN_LIST_H_
#define RACEGATE_ANALYZER_ENGINE_SPAN_LIST_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "analyzer/base/allocator.h"
#include "analyzer/engine/epoch.h"
#include "analyzer/engine/shape.h"

namespace racegate::engine {

struct SpanRecord {
  Stamp stamp;
  Shape shape;
};

// An unordered list in one block. It is empty when it is zero bytes, and has no destructor.
class SpanList {
 public:
  using Record = SpanRecord;

  uint32_t Size() const { return block_ != nullptr ? block_->size : 0; }
  // NOLINTBEGIN(readability-identifier-naming): the names that a range-for calls.
  Record* begin() const { return block_ != nullptr ? block_->Records() : nullptr; }
  Record* end() const { return begin() + Size(); }
  // NOLINTEND(readability-identifier-naming)

  void Add(const Record& record) {
    if (block_ == nullptr || block_->size == block_->capacity) [[unlikely]]
      Grow();
    block_->Records()[block_->size++] = record;
  }

  // Calls keep(record) once for each, and removes those for which it is false.
  template <typename Keep>
  __attribute__((always_inline)) void Filter(const Keep& keep) {
    if (block_ == nullptr) return;
    Record* first = block_->Records();
    Record* last = first + block_->size;
    for (Record* record = last; record != first;) {
      if (!keep(*--record)) *record = *--last;
    }
    block_->size = last - first;
  }

  void Clear() {
    if (block_ != nullptr) base::Deallocate(block_, BytesFor(block_->capacity));
    block_ = nullptr;
  }

 private:
  struct Block {
    uint32_t size;
    uint32_t capacity;
    Record* Records() { return reinterpret_cast<Record*>(this + 1); }
  };

  static size_t BytesFor(uint32_t capacity) {
    return base::RoundUpToBlock(sizeof(Block) + capacity * sizeof(Record));
  }

  __attribute__((noinline)) void Grow() {
    const uint32_t size = Size();
    const size_t bytes = BytesFor(std::max<uint32_t>(size + 1, 2));
    auto* grown = new (base::Allocate(bytes))
        Block{size, static_cast<uint32_t>((bytes - sizeof(Block)) / sizeof(Record))};
    std::copy(begin(), end(), grown->Records());
    Clear();
    block_ = grown;
  }

  Block* block_;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SPAN_LIST_H_
