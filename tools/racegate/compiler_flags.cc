#include "tools/racegate/compiler_flags.h"

#include <algorithm>
#include <string>

#include "analyzer/abi/wrapped_calls.h"
#include "llvm/ADT/STLExtras.h"
#include "tools/racegate/failure.h"
#include "tools/racegate/link_inputs.h"

namespace racegate::command {
namespace {

llvm::Error CheckSupported(const CompilerCall& call) {
  if (!call.narrow_abi.empty()) {
    return Failure(call.narrow_abi + " is not supported: racegate checks 64-bit programs");
  }
  if (call.links && call.is_static) {
    return Failure(
        "a static program cannot be checked, because racegate follows threads and locks by "
        "standing in for the shared C library's functions: link without -static (static "
        "libraries and -static-libstdc++ are fine)");
  }
  for (const char* name : {"address", "hwaddress", "leak", "memory"}) {
    if (call.sanitizers.contains(name)) {
      return Failure(std::string("-fsanitize=") + name +
                     " cannot be combined with racegate, because both replace malloc: use "
                     "separate builds");
    }
  }
  return llvm::Error::success();
}

// The pass has renamed the calls that the program's own --wrap is meant for.
Words RenamedWrapFlags(const CompilerCall& call) {
  Words flags;
  for (const std::string& name : call.wrapped) {
    if (!llvm::is_contained(abi::kWrappedCalls, name)) continue;
    flags.push_back(std::string("-Wl,--wrap=").append(abi::kWrapperPrefix).append(name));
  }
  return flags;
}

// Searched last, so that a user's own ittapi wins; but the C++ library's headers must not.
Words HeaderFlags(const Installation& installation) {
  return {"-D__RACEGATE__", "-idirafter" + installation.prefix() + "/include",
          "-idirafter" + installation.Headers() + "/itt", "-I" + installation.Headers() + "/c++"};
}

// These follow the user's flags, and so override them.
Words CodeFlags(const Installation& installation, const Clang& clang, const CompilerCall& call) {
  Words flags = HeaderFlags(installation);
  flags.push_back("-fpass-plugin=" + installation.Plugin(clang.version));
  if (!call.has_line_tables) flags.emplace_back("-gline-tables-only");
  // Line tables alone name an inlined function without its class or namespace.
  flags.emplace_back("-fdebug-info-for-profiling");
  // Only under this option does clang tell the pass of no_sanitize("thread"). It adds no code.
  Append(flags, {"-Xclang", "-fexperimental-sanitize-metadata=atomics"});
  // Marks where each local's life begins even at -O0, which logical windows need. It adds no code.
  Append(flags, {"-Xclang", "-fsanitize-address-use-after-scope"});
  if (call.volatile_atomics)
    Append(flags, {"-Xclang", "-default-function-attr", "-Xclang", "racegate-volatile-atomics"});
  if (!call.assembly_inputs.empty()) flags.emplace_back("-fintegrated-as");
  if (call.sanitizers.contains("thread")) {
    // The source still sees ThreadSanitizer, and keeps its annotations. The checks are ours.
    Append(flags, {"-fno-sanitize-thread-memory-access", "-fno-sanitize-thread-func-entry-exit",
                   "-fno-sanitize-thread-atomics", "-mllvm", "-tsan-instrument-memintrinsics=0",
                   "-fno-sanitize-link-runtime"});
  }
  return flags;
}

// Makes the runtime the first library that is needed, so that its interceptors win.
llvm::Expected<Words> RuntimeLinkFlags(const Installation& installation, Processor processor) {
  const std::string runtime = installation.Runtime(processor);
  if (llvm::Error error = RequirePart(runtime)) return error;
  // -Wl would split a path at its commas.
  Words flags = {"-Wl,--build-id,--push-state,--no-as-needed", "-Xlinker", runtime,
                 "-Wl,--pop-state"};
  if (runtime.starts_with('/')) {
    Append(flags, {"-Xlinker", "-rpath=" + installation.RuntimeFolder(processor)});
  }
  return flags;
}

// Routes the library calls of objects built by GCC to the runtime, as the pass does for clang's.
std::string WrapFlag() {
  std::string flag = "-Wl";
  for (const std::string_view name : abi::kWrappedCalls) flag.append(",--wrap=").append(name);
  return flag;
}

// A step that has no use for some of the flags must not warn, least of all under -Werror.
Words Quietly(const Words& flags) {
  Words quiet = {"--start-no-unused-arguments"};
  Append(quiet, flags);
  quiet.emplace_back("--end-no-unused-arguments");
  return quiet;
}

}  // namespace

llvm::Expected<Words> InstrumentedArguments(const Installation& installation, const Clang& clang,
                                            const CompilerCall& call, const Words& arguments) {
  llvm::Expected<Processor> processor = ProcessorOfTarget(call.target);
  if (!processor) return processor.takeError();
  if (llvm::Error error = CheckSupported(call)) return error;
  if (call.inputs.empty() && !call.links) return arguments;
  if (llvm::Error error = RequirePass(installation, clang)) return error;

  Words result;
  if (call.links) {
    llvm::Expected<Words> runtime = RuntimeLinkFlags(installation, *processor);
    if (!runtime) return runtime.takeError();
    if (LinksGccObjects(call)) runtime->push_back(WrapFlag());
    Append(*runtime, RenamedWrapFlags(call));
    result = Quietly(*runtime);
  }
  const auto only_inputs = std::ranges::find(arguments, "--");
  result.insert(result.end(), arguments.begin(), only_inputs);
  Append(result, Quietly(CodeFlags(installation, clang, call)));
  result.insert(result.end(), only_inputs, arguments.end());
  return result;
}

Words GccCompileFlags(const Installation& installation) {
  // GCC warns that ThreadSanitizer ignores fences, which racegate does not.
  Words flags = {"-fsanitize=thread", "-g", "-Wno-tsan", "-U_FORTIFY_SOURCE"};
  Append(flags, HeaderFlags(installation));
  // GCC would expand these calls in line, and announce none of their accesses.
  for (const std::string_view name : abi::kWrappedCalls) {
    if (!name.starts_with('_')) flags.push_back("-fno-builtin-" + std::string(name));
  }
  return flags;
}

llvm::Expected<Words> GccLinkFlags(const Installation& installation, Processor processor) {
  llvm::Expected<Words> flags = RuntimeLinkFlags(installation, processor);
  if (flags) Append(*flags, {WrapFlag(), "-fno-sanitize=thread"});  // The last keeps libtsan out.
  return flags;
}

}  // namespace racegate::command
