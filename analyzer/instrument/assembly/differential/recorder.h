// A stand-in for the runtime. It records which bytes of one page are announced, and changes every
// register that it may.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_DIFFERENTIAL_RECORDER_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_DIFFERENTIAL_RECORDER_H_

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "analyzer/abi/abi.h"

extern "C" {
extern uint32_t __racegate_asm_features;
void ClobberMachine(bool scalable);
}

namespace racegate::assembly {

inline constexpr size_t kPageSize = 4096;
inline constexpr uint8_t kRead = 1;
inline constexpr uint8_t kWritten = 2;
inline constexpr uint8_t kAtomic = 4;

class Recorder {
 public:
  // Forgets the bytes, but keeps the probe's slot, so that the same access hits next time.
  void Start(const uint8_t* page) {
    page_ = reinterpret_cast<uintptr_t>(page);
    memset(announced, 0, sizeof(announced));
    misses = 0;
    stray = false;
    open_ = false;
  }

  void Finish() {
    stray = stray || open_;
    if (shape_ == 0) return;
    uint8_t* marks = strand.marks + slot_ * abi::kMarksPerSlot;
    for (size_t i = 0; i < abi::kMarksPerSlot; ++i) {
      if (marks[i] != 0) Note(first_ + (i << (shape_ >> 4 & 15)), shape_ >> 8, 1 << (shape_ & 1));
      marks[i] = 0;
    }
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

  void Miss(uintptr_t address, uint64_t position, uint32_t shape) {
    ++misses;
    strand.keys[slot_] = 0;
    slot_ = position % abi::kMarks >> abi::kMarkBits;
    first_ = address - (position % abi::kMarksPerSlot << (shape >> 4 & 15));
    shape_ = shape;
    strand.keys[slot_] = position >> abi::kMarkBits;
    strand.marks[position % abi::kMarks] = 1;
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
  int misses;
  bool stray;  // A byte off the page, an unseen site, or an unmatched bracket.
  abi::AtomicOp last_op;
  abi::Strand strand;

 private:
  uintptr_t page_;
  uintptr_t first_;
  size_t slot_;
  uint32_t shape_;
  bool open_;
};

inline Recorder recorder;

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_DIFFERENTIAL_RECORDER_H_
