// How a process asks `racegate run` whether a suppression or a baseline may hide some code's races.
//
// If anything may be hidden, kHidingSocket exists in the folder of records. A process connects to
// it (SOCK_SEQPACKET) for each question, sends a HidingQuestion with the module's build id, its own
// suppressions and the module's path after it, and receives one byte of Hiding. No answer means
// kInStack, which is always safe. If `racegate run` itself hides nothing, the socket is called
// kOwnHidingSocket, and only a process that has suppressions of its own asks.

#ifndef RACEGATE_ANALYZER_RECORDS_HIDING_H_
#define RACEGATE_ANALYZER_RECORDS_HIDING_H_

#include <cstdint>

namespace racegate::records {

inline constexpr char kHidingSocket[] = "hiding";
inline constexpr char kOwnHidingSocket[] = "own-hiding";

struct HidingQuestion {
  uint64_t offset;  // Of an instruction, in its module.
  uint32_t build_id_size;
  uint32_t is_aarch64;
  uint64_t suppressions_size;
};

// Which accesses may be hidden if the instruction is in their stack.
struct Hiding {
  static constexpr uint8_t kInStack = 1;    // All.
  static constexpr uint8_t kAtTop = 2;      // Those with only kPassesTop instructions above it.
  static constexpr uint8_t kPassesTop = 4;  // A library's or a wrapper's: its caller is to blame.
  static constexpr uint8_t kFrees = 8;      // Frees.
  static constexpr uint8_t kAllocations = 16;    // Allocations.
  static constexpr uint8_t kReadsAtTop = 32;     // As kAtTop, but only plain reads.
  static constexpr uint8_t kWritesInStack = 64;  // All but reads.
};

}  // namespace racegate::records

#endif  // RACEGATE_ANALYZER_RECORDS_HIDING_H_
