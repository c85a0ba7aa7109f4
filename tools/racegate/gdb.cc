#include "tools/racegate/gdb.h"

#include <spawn.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <cstdlib>

#include "analyzer/records/debugging.h"
#include "analyzer/records/qemu_command.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"
#include "tools/racegate/failure.h"
#include "tools/racegate/words.h"

namespace racegate::command {
namespace {

using records::DebuggerLink;

// The runtime may have no debug information.
std::string LinkField(size_t offset) {
  return llvm::formatv("*(unsigned long*)((char*)&{0} + {1})", records::kLinkVariable, offset);
}

// gdb would detach from a process that it did not start.
constexpr char kPrologue[] = R"(set print thread-events off
define hook-quit
  if $_thread != 0
    set confirm off
    kill
  end
end
)";

// The breakpoint is the latest, and may be in a library that is not loaded yet.
std::string RunToStop() {
  return llvm::formatv(R"(with breakpoint pending on -- tbreak {0}
commands
  silent
end
continue
)",
                       records::kStopFunction);
}

std::string SelectProgramsFrame() {
  return llvm::formatv(R"(set $racegate_begin = {0}
set $racegate_end = {1}
while (unsigned long)$pc >= $racegate_begin && (unsigned long)$pc < $racegate_end
  up-silently
end
with width 0 -- frame
)",
                       LinkField(offsetof(DebuggerLink, runtime_begin)),
                       LinkField(offsetof(DebuggerLink, runtime_end)));
}

}  // namespace

GdbStart Attaching(pid_t process) {
  return {kPrologue +
              llvm::formatv("with suppress-cli-notifications -- attach {0}\n"
                            "with language c -- set variable {1} = 1\n",
                            process, LinkField(offsetof(DebuggerLink, attached)))
                  .str() +
              RunToStop() + SelectProgramsFrame(),
          ""};
}

std::optional<Emulation> WaitForGdbInQemu(Words& command, const std::string& socket) {
  const auto qemu = llvm::find_if(command, records::IsQemu);
  if (qemu == command.end()) return std::nullopt;
  const char* default_root = std::getenv("QEMU_LD_PREFIX");
  Emulation emulation{socket, default_root != nullptr ? default_root : "", ""};
  auto word = records::ForEachQemuOption(qemu + 1, command.end(),
                                         [&](std::string_view option, std::string_view value) {
                                           if (option == "L") emulation.library_root = value;
                                         });
  if (word != command.end() && *word == "--") ++word;
  if (word == command.end()) return std::nullopt;
  emulation.program = *word;
  // As in a rerun line, `env -C` may have changed the directory.
  if (command.size() > 2 && command[0] == "env" && command[1] == "-C" && !word->starts_with('/'))
    emulation.program = command[2] + "/" + *word;
  command.insert(qemu + 1, {"-g", socket});
  return emulation;
}

// QEMU looks for a library under its root and then at its own path. gdb's sysroot would allow only
// the first. The runtime itself stops at a crash, so no signal need interrupt the run.
GdbStart Connecting(const Emulation& emulation) {
  const std::string root = emulation.library_root.substr(0, emulation.library_root.find('\n'));
  std::string folders;
  for (const char* folder : {"/lib", "/usr/lib"}) {
    for (const char* variant : {"", "64", "/aarch64-linux-gnu", "/x86_64-linux-gnu"})
      folders.append(folders.empty() ? "" : ":").append(root).append(folder).append(variant);
  }
  const std::string connect = llvm::formatv(R"(set sysroot /
set solib-search-path {0}
handle all nostop noprint pass
with suppress-cli-notifications -- target remote {1}
)",
                                            folders, emulation.socket);
  return {kPrologue + connect + RunToStop() + "if $_thread == 0\n  quit 0\nend\n" +
              SelectProgramsFrame(),
          emulation.program};
}

llvm::Expected<pid_t> StartGdb(const std::string& program, const GdbStart& start,
                               const std::string& folder) {
  const std::string file = folder + "/commands.gdb";
  if (llvm::Error error = llvm::writeToOutput(file, [&](llvm::raw_ostream& out) {
        out << start.script;
        return llvm::Error::success();
      })) {
    return error;
  }
  Words words = {program, "-q", "-x", file};
  if (!start.executable.empty()) words.push_back("--se=" + start.executable);
  // The Supervisor has blocked ours.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t gdb = 0;
  const int error = posix_spawnp(&gdb, program.c_str(), nullptr, &attributes,
                                 ArgumentVector(words).data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return SystemFailure("cannot run " + program, error);
  return gdb;
}

}  // namespace racegate::command
