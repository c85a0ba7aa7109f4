// Bounds what the windows of libraries may cost, since nobody asked for them. For use inside a
// Scope.
//
// Cost is counted in events, never in time, so that the same windows are compared on any machine.

#ifndef RACEGATE_ANALYZER_RUNTIME_WINDOWS_ALLOWANCE_H_
#define RACEGATE_ANALYZER_RUNTIME_WINDOWS_ALLOWANCE_H_

#include <atomic>
#include <cstdint>

#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

inline constexpr uint64_t kSyncCost = 1;
inline constexpr uint64_t kWindowCost = 8;
// So many records of parallel windows cost 1 to pass. With no windows the thread's filter would
// have spared most of those accesses.
inline constexpr uint32_t kMeetingsForOne = 2;
// What one launch tree may cost.
inline constexpr uint64_t kMostTreeCost = 32'768 * kWindowCost;

// What is left to the launches of one call stack in one test. It starts with enough for two full
// trees, and grows a little with each launch that is asked for.
class Allowance {
 public:
  // Never null, and valid for good.
  static Allowance* Of(const Thread& thread, uintptr_t origin);
  // Writes a note for each kernel of which some windows were refused.
  static void ReportRefusals();
  static void ForgetRefusals();

  // All these are relaxed: they only count.
  bool Admits() {
    if (left_.fetch_add(kForEachLaunch, std::memory_order_relaxed) > 0) return true;
    NoteRefusal();
    return false;
  }
  void Spend(uint64_t cost) {
    left_.fetch_sub(static_cast<int64_t>(cost), std::memory_order_relaxed);
  }
  void NoteKernel(TextId name) { kernel_.store(name, std::memory_order_relaxed); }
  void NoteRefusal() { refused_.store(true, std::memory_order_relaxed); }

 private:
  static constexpr int64_t kForEachLaunch = kWindowCost / 4;

  std::atomic<int64_t> left_{2 * kMostTreeCost};
  std::atomic<TextId> kernel_{};  // None while it has had only team members.
  std::atomic<bool> refused_{false};
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WINDOWS_ALLOWANCE_H_
