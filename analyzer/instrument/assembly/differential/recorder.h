// A stand-in for the runtime. It records which bytes of one page are announced, and changes every
// register that it may.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_DIFFERENTIAL_RECORDER_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_DIFFERENTIAL_RECORDER_H_

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "analyzer/abi/abi.h"
#include "analyzer/abi/assembly_hooks.h"
#include "analyzer/abi/layout.h"

extern "C" {
extern uint32_t __racegate_asm_features;
void ClobberMachine(bool scalable);
}

namespace racegate::assembly {

inline constexpr size_t kPageSize = 4096;
inline constexpr uint8_t kRead = 1;
inline constexpr uint8_t kWritten = 2;
inline constexpr uint8_t kAtomic = 4;

// What the trampolines know of the runtime's types.
struct QueuedMiss {
  bool operator==(const QueuedMiss&) const = default;

  uintptr_t address;
  uint64_t stack;
  uint64_t site_and_shape;
};
struct StackContext : abi::StackContext {
  uint64_t room = 0;
  uint64_t until_sample = ~uint64_t{0};
  const uint8_t* state = nullptr;
  alignas(RACEGATE_QUEUE_MISSES) QueuedMiss miss{};
};
inline constexpr uint64_t kStack = uint64_t{1} << RACEGATE_STACK_IS_KNOWN_BIT | 77;

// What is made ready to take the latest miss, in the next run.
enum class Prepared : uint8_t { kNowhere, kFilter, kFilterButForOneByte, kQueue };

class Recorder {
 public:
  void Start(const uint8_t* page, Prepared prepared) {
    page_ = reinterpret_cast<uintptr_t>(page);
    memset(announced, 0, sizeof(announced));
    stray = false;
    open_ = false;
    if (prepared == Prepared::kNowhere) shape_ = 0;
    prepared_ = shape_ != 0 ? prepared : Prepared::kNowhere;
    missed_ = false;
    PrepareFilter();
    PrepareQueue();
  }

  // Returns whether the probe, if there was one, went where it should.
  bool Finish() {
    stray = stray || open_;
    if (prepared_ == Prepared::kNowhere) return true;
    if (prepared_ == Prepared::kFilterButForOneByte) return missed_;
    Note(address_, shape_ >> 1, 1 << (shape_ & 1));
    if (prepared_ == Prepared::kQueue) {
      QueuedMiss queued = stack_context.miss;
      queued.site_and_shape &= ~kSiteHasCaller;
      return !missed_ && stack_context.room == 0 &&
             queued ==
                 QueuedMiss{address_, kStack, pc_ | uint64_t{shape_} << RACEGATE_MISS_SHAPE_SHIFT};
    }
    // The filter may miss an access that runs past its block.
    return !missed_ || address_ % abi::kFilterBlockBytes + (shape_ >> 1) > abi::kFilterBlockBytes;
  }

  void Note(uintptr_t address, uint64_t size, uint8_t how) {
    for (uint64_t offset = address - page_; size > 0; --size, ++offset) {
      if (offset >= kPageSize) {
        stray = true;
        return;
      }
      announced[offset] |= how;
    }
  }

  void Miss(uintptr_t pc, uintptr_t address, uint32_t shape) {
    missed_ = true;
    pc_ = pc;
    address_ = address;
    shape_ = shape;
    Note(address, shape >> 1, 1 << (shape & 1));
  }

  void Begin(uintptr_t address, uint32_t size) {
    stray = stray || open_;
    open_ = true;
    Note(address, size, kAtomic);
  }

  void End(abi::AtomicOp op) {
    stray = stray || !open_;
    open_ = false;
    last_op = op;
  }

  uint8_t announced[kPageSize];
  bool stray;  // A byte off the page, an unseen site, or an unmatched bracket.
  abi::AtomicOp last_op;
  StackContext stack_context;

 private:
  static constexpr uint8_t kOutside = RACEGATE_STATE_OUTSIDE;
  static constexpr size_t kBlocks = kPageSize / abi::kFilterBlockBytes;

  void PrepareFilter() {
    memset(bitmaps_, 0xff, sizeof bitmaps_);
    for (size_t i = 0; i < kBlocks; ++i) {
      const uintptr_t block = page_ + i * abi::kFilterBlockBytes;
      stack_context.filter[block / abi::kFilterBlockBytes % abi::kFilterEntries] = {
          block + abi::kFilterBlockBytes - 1, reinterpret_cast<uintptr_t>(bitmaps_[i]) - block / 8};
    }
    if (prepared_ != Prepared::kFilter && prepared_ != Prepared::kFilterButForOneByte) return;
    const size_t size = (shape_ >> 1) - (prepared_ == Prepared::kFilter ? 0 : 1);
    for (size_t at = address_ - page_; at < address_ - page_ + size && at < kPageSize; ++at) {
      bitmaps_[at / abi::kFilterBlockBytes][(shape_ & 1) * abi::kWriteBitmap +
                                            at % abi::kFilterBlockBytes / 8] &= ~(1 << at % 8);
    }
  }

  void PrepareQueue() {
    stack_context.room = prepared_ == Prepared::kQueue ? RACEGATE_MISS_SIZE : 0;
    stack_context.state = &kOutside;
    stack_context.miss = {};
  }

  uint8_t bitmaps_[kBlocks][2 * abi::kWriteBitmap];
  Prepared prepared_;
  uintptr_t page_;
  uintptr_t pc_;
  uintptr_t address_;
  uint32_t shape_;
  bool missed_;
  bool open_;
};

inline Recorder recorder;

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_DIFFERENTIAL_RECORDER_H_
