// The history of 4 KiB of the program's memory: either spans, under the page's lock, or lines, each
// under its own. Small accesses turn spans into lines, and large ones turn lines back into spans.

#ifndef RACEGATE_ANALYZER_ENGINE_SHADOW_PAGE_H_
#define RACEGATE_ANALYZER_ENGINE_SHADOW_PAGE_H_

#include <atomic>
#include <cstdint>

#include "analyzer/base/debug.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/shadow/attachment.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/engine/shadow/line.h"
#include "analyzer/engine/shadow/span_list.h"

namespace racegate::engine {

// Ready when it is zero bytes. Its lock comes after its chunk's, and before its lines'.
class alignas(32) Page {
 public:
  // These take no lock of the page.

  bool HasLines() const { return lines_.load(std::memory_order_relaxed) != nullptr; }

  // Null if the page has no lines. Otherwise the caller unlocks the line.
  __attribute__((always_inline)) Line* LockLine(uint32_t index) {
    Line* lines = lines_.load(std::memory_order_acquire);
    if (lines == nullptr) return nullptr;
    __builtin_prefetch(reinterpret_cast<char*>(&lines[index] + 1) - 1, 1);
    lines[index].lock.lock();
    // Lines that have been withdrawn are never unmapped, so locking one was harmless.
    if (lines_.load(std::memory_order_acquire) == lines) [[likely]]
      return &lines[index];
    lines[index].lock.unlock();
    return nullptr;
  }

  void Prefetch(uint32_t index) const {
    if (const Line* lines = lines_.load(std::memory_order_relaxed)) {
      __builtin_prefetch(&lines[index], 1);
      __builtin_prefetch(reinterpret_cast<const char*>(&lines[index] + 1) - 1, 1);
    }
  }
  void PrefetchOverflow(uint32_t index) const {
    if (const Line* lines = lines_.load(std::memory_order_relaxed)) lines[index].PrefetchOverflow();
  }
  void PrefetchWithOverflows(uint64_t indexes) const {
    for (uint64_t rest = indexes; rest != 0; rest &= rest - 1) Prefetch(std::countr_zero(rest));
    for (uint64_t rest = indexes; rest != 0; rest &= rest - 1)
      PrefetchOverflow(std::countr_zero(rest));
  }

  // Null if the line has none. The line's lock guards them, and they keep the page in lines.
  Attachments* FindAttachments(uint32_t index) const {
    Attachments* all = attachments_.load(std::memory_order_acquire);
    return all != nullptr && !all[index].Empty() ? &all[index] : nullptr;
  }
  Attachments& MakeAttachments(uint32_t index);
  bool HasEverHadAttachments() const {
    return attachments_.load(std::memory_order_relaxed) != nullptr;
  }

  // These count an access to the page, and return whether the page should change its form. They are
  // relaxed, and not one operation: a lost count only delays the change.
  bool NoteSmallUse() {
    const int score = score_.load(std::memory_order_relaxed);
    if (score < kLinesScore)
      score_.store(static_cast<int16_t>(score + 1), std::memory_order_relaxed);
    return score >= kLinesScore && !HasLines();
  }
  bool NoteLargeUse() {
    const int score = score_.load(std::memory_order_relaxed);
    if (score > 0)
      score_.store(static_cast<int16_t>(score - kLargeScore), std::memory_order_relaxed);
    return score <= 0 && HasLines();
  }

  // Whether its records have lately proved too many for spans. Asking counts as a large use then,
  // so that the page tries again in the end.
  bool StaysInLines() {
    if (score_.load(std::memory_order_relaxed) <= kLinesScore) return false;
    RACEGATE_COUNT("shadow: a region is sent to the logs");
    NoteLargeUse();
    return true;
  }

  // The rest is for the holder of `lock`. `address` is the page's.

  // Whether spans have stopped displacing each other, as they do when their shapes keep changing.
  bool HasTooManySpans(Slot slot) const;
  void TurnToLines(uintptr_t address);
  // Does nothing if that would take many spans.
  void TurnToSpans(uintptr_t address);
  // Returns false if attachments keep it in lines, which are then empty.
  bool Clear();

  base::SpinLock lock;
  bool detached;  // Whether its history is here, and not in its chunk's spans.

 private:
  static constexpr int kLinesScore = 32;
  static constexpr int kTooManyScore = 1024;
  static constexpr int kLargeScore = 4;

  // Returns the lines once no other thread is using them, or null if they have attachments.
  Line* WithdrawLines();

  std::atomic<int16_t> score_;
  std::atomic<Line*> lines_;
  std::atomic<Attachments*> attachments_;  // Null, or one for each line, for good.

 public:
  SpanList spans;
};
static_assert(sizeof(Page) == 32);

}  // namespace racegate::engine

#endif  // RACEGATE_ANALYZER_ENGINE_SHADOW_PAGE_H_
