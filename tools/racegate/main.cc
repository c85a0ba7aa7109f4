// The racegate command: picks the subcommand, and turns its error into one line and a status.

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <new>
#include <string>
#include <string_view>

#include "analyzer/records/patching.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"
#include "reports/text/escape.h"
#include "tools/racegate/archiver.h"
#include "tools/racegate/failure.h"
#include "tools/racegate/options.h"
#include "tools/racegate/patch_server.h"
#include "tools/racegate/subcommands.h"

namespace racegate::command {
namespace {

struct Subcommand {
  std::string_view name;
  llvm::Expected<int> (*run)(const Installation&, const Words&);
  std::string_view summary;
};

constexpr Subcommand kSubcommands[] = {
    {"cc", CompileC, "compile and link C with clang, for checking"},
    {"c++", CompileCxx, "the same for C++"},
    {"run", Run, "run a command and all its children under the analyzer"},
    {"debug", Debug, "the same, and hand the first finding over to gdb"},
    {"report", MergeReports, "merge result folders into text, JSON, SARIF, JUnit, HTML or lcov"},
    {"baseline", RecordBaseline, "record today's findings, so that only new ones fail"},
    {"launch", Launch, "as cc and c++, with the clang that a build system names"},
    {"gcc-flags", PrintGccFlags, "print the flags for building with GCC"},
    {"doctor", Doctor, "say what is missing on this machine, and how to get it"},
};

void PrintHelp() {
  llvm::outs() << "Usage: racegate COMMAND [ARGUMENTS...]\n\n"
                  "Finds data races, lock-order inversions and wrong annotations.\n\nCommands:\n";
  for (const Subcommand& subcommand : kSubcommands) {
    llvm::outs() << "  " << llvm::left_justify(subcommand.name, 12) << subcommand.summary << "\n";
  }
  llvm::outs() << "\nExample:\n  racegate c++ -O2 kernel_test.cc -o kernel_test\n"
                  "  racegate run -- ./kernel_test\n\n"
                  "Each command takes --help and --version.\n";
}

llvm::Expected<int> Dispatch(const char* argv0, Words words) {
  llvm::StringRef program = llvm::sys::path::filename(argv0);
  if (program == "racegate-cc" || program == "racegate-c++") {
    words.insert(words.begin(), program.split('-').second.str());
  }
  if (program == "racegate-llvm-ar" || program == "racegate-llvm-ranlib")
    return RunArchiver(Installation::OfThisProgram(argv0), program.rsplit('-').second.str(), words);
  if (words.empty()) return Failure("no command given; see racegate --help");
  const std::string name = words.front();
  words.erase(words.begin());
  if (name == "--help" || name == "-h" || name == "help") {
    PrintHelp();
    return 0;
  }
  if (name == "--version") {
    llvm::outs() << kVersionLine << "\n";
    return 0;
  }
  if (name == records::kPlanSubcommand) {
    PatchServer({}, {}).Answer(STDIN_FILENO);
    return 0;
  }
  for (const Subcommand& subcommand : kSubcommands) {
    if (subcommand.name == name) return subcommand.run(Installation::OfThisProgram(argv0), words);
  }
  return Failure("unknown command '" + name + "'; see racegate --help");
}

// Keeps our files from taking the number of a closed stream. Children find it closed, as we did.
void ReserveStandardStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
}

[[noreturn]] void OutOfMemory() {
  llvm::errs() << "racegate: out of memory\n";
  std::_Exit(kExitOwnError);
}

int Main(int argc, char** argv) {
  ReserveStandardStreams();
  std::set_new_handler(OutOfMemory);
  llvm::Expected<int> status = Dispatch(argv[0], Words(argv + 1, argv + argc));
  llvm::outs().flush();
  if (status && llvm::outs().has_error()) {
    status = Failure("cannot write to standard output: " + llvm::outs().error().message());
  }
  if (!status) {
    llvm::errs() << "racegate: " + reports::Printable(llvm::toString(status.takeError())) + "\n";
    status = kExitOwnError;
  }
  llvm::errs().flush();
  // LLVM would end the process with status 1 over a stream that failed.
  llvm::outs().clear_error();
  llvm::errs().clear_error();
  return *status;
}

}  // namespace
}  // namespace racegate::command

int main(int argc, char** argv) { return racegate::command::Main(argc, argv); }
