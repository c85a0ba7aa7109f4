// racegate cc, c++, launch and gcc-flags.

#include <unistd.h>

#include <string>

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"
#include "reports/text/escape.h"
#include "tools/racegate/assembly_jobs.h"
#include "tools/racegate/capture.h"
#include "tools/racegate/clang.h"
#include "tools/racegate/compiler_flags.h"
#include "tools/racegate/failure.h"
#include "tools/racegate/link.h"
#include "tools/racegate/options.h"
#include "tools/racegate/subcommands.h"

namespace racegate::command {
namespace {

// As the first argument, gives the prefix as the build system knows it. Bazel's is relative, so
// that no output holds the path of a sandbox or of a remote worker.
constexpr llvm::StringRef kPrefixOption = "--racegate-prefix=";

constexpr char kHelp[] = R"(Usage: racegate cc|c++ CLANG-ARGUMENTS...

Runs clang with racegate's pass, and links racegate's runtime. Also installed as racegate-cc and
racegate-c++, for CC= and CXX=. RACEGATE_CLANG names the clang to use: version 17 to 22.
clang's own help follows.

)";

llvm::Expected<int> RunClang(const Installation& installation, const Clang& clang, bool is_cxx,
                             const Words& arguments) {
  llvm::Expected<CompilerCall> call = ParseCompilerCall(arguments);
  if (!call) return call.takeError();
  llvm::Expected<Words> instrumented = InstrumentedArguments(installation, clang, *call, arguments);
  if (!instrumented) return instrumented.takeError();
  Words command = {clang.path, is_cxx ? "--driver-mode=g++" : "--driver-mode=gcc"};
  Append(command, *instrumented);
  if (!llvm::is_contained(arguments, "-###")) {
    const auto run = [&](const Words& whole) {
      return call->assembly_inputs.empty()
                 ? RunJob(whole)
                 : BuildWithAssembly(installation, whole, call->assembly_inputs);
    };
    if (call->links) return LinkWithRecord(*call, command, run);
    if (!call->assembly_inputs.empty()) return run(command);
  }
  execv(clang.path.c_str(), ArgumentVector(command).data());
  return SystemFailure("cannot run " + llvm::Twine(clang.path));
}

llvm::Expected<int> Compile(Installation installation, bool is_cxx, Words arguments) {
  if (!arguments.empty() && arguments.front().starts_with(kPrefixOption)) {
    installation = Installation(arguments.front().substr(kPrefixOption.size()));
    arguments.erase(arguments.begin());
  }
  if (arguments == Words{"--help"}) llvm::outs() << kHelp;
  // Build systems identify a compiler by the first line of its standard output.
  if (arguments == Words{"--version"}) llvm::errs() << kVersionLine << "\n";
  llvm::outs().flush();
  llvm::Expected<Clang> clang = FindClang(installation);
  if (!clang) return clang.takeError();
  return RunClang(installation, *clang, is_cxx, arguments);
}

}  // namespace

llvm::Expected<int> CompileC(const Installation& installation, const Words& arguments) {
  return Compile(installation, /*is_cxx=*/false, arguments);
}

llvm::Expected<int> CompileCxx(const Installation& installation, const Words& arguments) {
  return Compile(installation, /*is_cxx=*/true, arguments);
}

llvm::Expected<int> Launch(const Installation& installation, const Words& arguments) {
  const Syntax syntax = {.name = "launch",
                         .operands = " CLANG CLANG-ARGUMENTS...",
                         .about = "As racegate cc and c++, for use as a compiler launcher.",
                         .operands_end_options = true,
                         .options = {}};
  auto parsed = ParseOptions(syntax, arguments);
  if (!parsed) return parsed.takeError();
  const std::optional<Words>& command = *parsed;
  if (!command) return 0;
  if (command->empty() || command->front().empty()) return Failure("launch needs a compiler");
  llvm::Expected<Clang> clang = NamedClang(command->front());
  if (!clang) return clang.takeError();
  const bool is_cxx = llvm::sys::path::filename(clang->path).contains("++");
  return RunClang(installation, *clang, is_cxx, Words(command->begin() + 1, command->end()));
}

llvm::Expected<int> PrintGccFlags(const Installation& installation, const Words& arguments) {
  bool compile = false;
  bool link = false;
  std::string target;
  const Syntax syntax = {
      .name = "gcc-flags",
      .about = "Prints the flags with which GCC builds for racegate. Compile and link separately.",
      .options = {
          {"compile", nullptr, "the flags for compiling", SetTrue(compile)},
          {"link", nullptr, "the flags for linking, which go before any library", SetTrue(link)},
          {"target", "TRIPLE", "link for this target, not for the host", SetText(target)}}};
  auto parsed = ParseOptions(syntax, arguments);
  if (!parsed) return parsed.takeError();
  const std::optional<Words>& operands = *parsed;
  if (!operands) return 0;
  if (!operands->empty() || compile == link) return Failure("gcc-flags needs --compile or --link");
  llvm::Expected<Processor> processor = ProcessorOfTarget(target);
  if (!processor) return processor.takeError();
  llvm::Expected<Words> flags =
      link ? GccLinkFlags(installation, *processor) : GccCompileFlags(installation);
  if (!flags) return flags.takeError();
  llvm::interleave(llvm::map_range(*flags, reports::ShellWord), llvm::outs(), " ");
  llvm::outs() << "\n";
  return 0;
}

}  // namespace racegate::command
