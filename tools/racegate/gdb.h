// Starts gdb on a checked process, and has it stop where analyzer/records/debugging.h says.

#ifndef RACEGATE_TOOLS_RACEGATE_GDB_H_
#define RACEGATE_TOOLS_RACEGATE_GDB_H_

#include <sys/types.h>

#include <optional>
#include <string>

#include "llvm/Support/Error.h"
#include "tools/racegate/words.h"

namespace racegate::command {

struct Emulation {
  std::string socket;
  std::string library_root;
  std::string program;
};

// If the command runs QEMU, has that wait at the socket before its program starts.
std::optional<Emulation> WaitForGdbInQemu(Words& command, const std::string& socket);

struct GdbStart {
  std::string script;
  std::string executable;  // Empty if gdb finds it.
};

// To a process that awaits gdb.
GdbStart Attaching(pid_t process);
// gdb then ends if the program does, without a stop.
GdbStart Connecting(const Emulation& emulation);

// It shares our streams, and reads the user's commands after the script, which is put in `folder`.
llvm::Expected<pid_t> StartGdb(const std::string& program, const GdbStart& start,
                               const std::string& folder);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_GDB_H_
