#include "analyzer/engine/shadow/page.h"

#include <algorithm>
#include <span>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/base/containers.h"

namespace racegate::engine {

namespace {

// Sets of a page's lines, all empty. A thread may still lock a line that has come back here.
class LinePool {
 public:
  Line* Take() {
    {
      const std::lock_guard hold(lock_);
      if (!spares_->empty()) {
        Line* lines = spares_->back();
        spares_->pop_back();
        return lines;
      }
    }
    // Written first: a read would map the zero page, and replacing that interrupts every core.
    return new (base::AllocateForGood(kLinesPerPage * sizeof(Line))) Line[kLinesPerPage]();
  }

  void Return(Line* lines) {
    for (Line& line : std::span(lines, kLinesPerPage)) line.Erase(~uint64_t{0});
    const std::lock_guard hold(lock_);
    spares_->push_back(lines);
  }

 private:
  base::SpinLock lock_;
  base::Lazy<base::Vector<Line*>> spares_;
};

constinit LinePool line_pool;

}  // namespace

Attachments& Page::MakeAttachments(uint32_t index) {
  Attachments* all = attachments_.load(std::memory_order_acquire);
  if (all != nullptr) return all[index];
  constexpr size_t kBytes = kLinesPerPage * sizeof(Attachments);
  auto* made = new (base::Allocate(kBytes)) Attachments[kLinesPerPage]();
  if (attachments_.compare_exchange_strong(all, made)) return made[index];
  base::Deallocate(made, kBytes);
  return all[index];
}

bool Page::HasTooManySpans(Slot slot) const {
  // The spans of other threads, such as many readers of one table, would take more room as lines.
  constexpr ptrdiff_t kMostOfOneThread = 48;
  return spans.Size() >= kMostOfOneThread &&
         std::ranges::count(spans.All(), slot, [](const Span& span) {
           return SlotOf(span.stamp.epoch);
         }) >= kMostOfOneThread;
}

void Page::TurnToLines(uintptr_t address) {
  RACEGATE_COUNT("shadow: a page turns to lines");
  RACEGATE_ASSERT(detached && !HasLines());
  Line* lines = line_pool.Take();
  for (const Span& span : spans.All()) {
    ForEachLine(span.Bytes(address), [&](uintptr_t line, uint64_t mask) {
      lines[LineIndex(line)].Add(span.stamp, mask);
      return true;
    });
  }
  spans.Clear();
  score_.store(kLinesScore, std::memory_order_relaxed);
  lines_.store(lines, std::memory_order_release);
}

Line* Page::WithdrawLines() {
  Line* lines = lines_.exchange(nullptr);
  bool attached = false;
  for (uint32_t index = 0; index < kLinesPerPage; ++index) {
    const std::lock_guard hold(lines[index].lock);
    attached |= FindAttachments(index) != nullptr;
  }
  if (!attached) return lines;
  lines_.store(lines, std::memory_order_release);
  return nullptr;
}

void Page::TurnToSpans(uintptr_t address) {
  constexpr uint32_t kMostSpans = 16;
  score_.store(kTooManyScore, std::memory_order_relaxed);
  Line* lines = HasLines() ? WithdrawLines() : nullptr;
  if (lines == nullptr) return;
  for (uint32_t index = 0; index < kLinesPerPage && spans.Size() <= kMostSpans; ++index) {
    lines[index].SettleLeases(~uint64_t{0});
    lines[index].ForEach([&](const Stamp& stamp, uint64_t mask) {
      ForEachBitRun(mask, [&](uint32_t begin, uint32_t end) {
        spans.Merge(stamp, {address + index * kLineBytes + begin, end - begin});
      });
    });
  }
  if (spans.Size() > kMostSpans) {
    RACEGATE_COUNT("shadow: a page stays in lines");
    spans.Clear();
    lines_.store(lines, std::memory_order_release);
    return;
  }
  RACEGATE_COUNT("shadow: a page turns to spans");
  score_.store(0, std::memory_order_relaxed);
  line_pool.Return(lines);
}

bool Page::Clear() {
  spans.Clear();
  score_.store(0, std::memory_order_relaxed);
  if (!HasLines()) return true;
  if (Line* lines = WithdrawLines()) {
    line_pool.Return(lines);
    return true;
  }
  for (uint32_t index = 0; index < kLinesPerPage; ++index) {
    Line& line = *LockLine(index);
    line.Erase(~uint64_t{0});
    line.lock.unlock();
  }
  return false;
}

}  // namespace racegate::engine
