// How a process and `racegate debug` agree on where to stop.
//
// Under that command kDebuggingSocket exists in the folder of records. Each access is then checked
// before it is made. A thread that has written a finding stops the world, connects
// (SOCK_SEQPACKET), sends a DebuggingQuestion with the name of its record file after it, and
// receives one byte of Debugging. No answer means that nobody wants to stop any more.

#ifndef RACEGATE_ANALYZER_RECORDS_DEBUGGING_H_
#define RACEGATE_ANALYZER_RECORDS_DEBUGGING_H_

#include <cstdint>

namespace racegate::records {

inline constexpr char kDebuggingSocket[] = "debugging";

struct DebuggingQuestion {
  uint32_t thread;  // As in Tag::kWriter.
  uint32_t is_aarch64;
};

enum class Debugging : uint8_t {
  kGoOn,
  kAwaitDebugger,  // Until `attached` is set or the connection is closed; then as kStop.
  kStop,           // Call kStopFunction.
};

// The runtime exports these for gdb: a function that does nothing, and a DebuggerLink.
inline constexpr char kStopFunction[] = "__racegate_stop";
inline constexpr char kLinkVariable[] = "__racegate_debugger_link";

struct DebuggerLink {
  uint64_t attached;
  uint64_t runtime_begin;  // Its frames are not the user's.
  uint64_t runtime_end;
};

}  // namespace racegate::records

#endif  // RACEGATE_ANALYZER_RECORDS_DEBUGGING_H_
