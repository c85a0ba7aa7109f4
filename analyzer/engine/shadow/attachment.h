// What lives at an address besides its history, such as a sync object.

#ifndef RACEGATE_ANALYZER_ENGINE_SHADOW_ATTACHMENT_H_
#define RACEGATE_ANALYZER_ENGINE_SHADOW_ATTACHMENT_H_

#include <atomic>
#include <cstdint>

namespace racegate::engine {

// Its owner derives from this.
struct Attachment {
  Attachment* next = nullptr;
  uint8_t offset = 0;  // In its line.
  uint8_t kind = 0;
};

// Those of one line. It is empty when it is zero bytes, and its owner provides the locking.
class Attachments {
 public:
  // Exact under the lock, and a hint without it. Relaxed for that reason.
  Attachment* First() const { return first_.load(std::memory_order_relaxed); }
  bool Empty() const { return First() == nullptr; }

  Attachment* Find(uint32_t offset, uint8_t kind) const {
    Attachment* found = First();
    while (found != nullptr && (found->offset != offset || found->kind != kind))
      found = found->next;
    return found;
  }

  void Add(Attachment& attachment) {
    attachment.next = First();
    first_.store(&attachment, std::memory_order_relaxed);
  }

  template <typename Visitor>
  void ForEach(const Visitor& visit) const {
    for (Attachment* each = First(); each != nullptr; each = each->next) visit(*each);
  }

  // Calls leaves(attachment) for each. True detaches it, and it may be gone by then.
  template <typename Leaves>
  void RemoveIf(const Leaves& leaves) {
    Attachment* previous = nullptr;
    for (Attachment* each = First(); each != nullptr;) {
      Attachment* next = each->next;
      if (!leaves(*each)) {
        previous = each;
      } else if (previous != nullptr) {
        previous->next = next;
      } else {
        first_.store(next, std::memory_order_relaxed);
      }
      each = next;
    }
  }

 private:
  std::atomic<Attachment*> first_;
};

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHADOW_ATTACHMENT_H_
