// racegate-as: reads preprocessed assembly, and writes it again with its marks or hooks.

#include <string>

#include "analyzer/instrument/assembly/listing.h"
#include "analyzer/instrument/assembly/whole_file.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/TargetParser/Triple.h"

namespace racegate::assembly {
namespace {

namespace cl = llvm::cl;

cl::OptionCategory category("racegate-as options");
cl::opt<std::string> input(cl::Positional, cl::Required, cl::desc("INPUT"), cl::cat(category));
cl::opt<std::string> output("o", cl::Required, cl::desc("The file to write"), cl::cat(category));
cl::opt<std::string> target("target", cl::Required, cl::desc("The triple"), cl::cat(category));
cl::list<std::string> directories("I", cl::Prefix, cl::desc("A folder for .include"),
                                  cl::cat(category));
cl::list<std::string> symbols("defsym", cl::desc("NAME=VALUE"), cl::cat(category));
cl::opt<std::string> folder("compilation-dir", cl::desc("As debug information has it"),
                            cl::cat(category));
cl::list<std::string> prefixes("prefix-map", cl::desc("OLD=NEW, for debug information"),
                               cl::cat(category));

// As a symbolizer would give it.
std::string DebugPath(std::string_view name) {
  const auto mapped = [](llvm::StringRef path) {
    llvm::SmallString<256> result(path);
    for (const llvm::StringRef pair : llvm::reverse(prefixes)) {
      if (llvm::sys::path::replace_path_prefix(result, pair.split('=').first,
                                               pair.split('=').second))
        break;
    }
    return result.str().str();
  };
  const std::string path = mapped(name);
  return path.starts_with('/') || folder.empty() ? path : mapped(folder) + "/" + path;
}

llvm::Expected<std::string> Instrument(llvm::StringRef text) {
  const llvm::Triple::ArchType architecture = llvm::Triple(target).getArch();
  if (architecture != llvm::Triple::aarch64 && architecture != llvm::Triple::x86_64) {
    return llvm::createStringError("the target " + target + " is neither AArch64 nor x86-64");
  }
  if (text.contains("__racegate_module_init")) return text.str();  // Instrumented already.

  std::string prelude;
  for (const std::string& symbol : symbols) prelude += symbol + "\n";
  const Processor processor =
      architecture == llvm::Triple::aarch64 ? Processor::kAArch64 : Processor::kX86_64;
  std::string errors;
  std::string instrumented = InstrumentFile(
      processor,
      {.text = text, .name = input, .include_directories = directories, .prelude = prelude},
      DebugPath, errors);
  if (errors.empty()) return instrumented;
  return llvm::createStringError("cannot assemble " + input + "\n" +
                                 llvm::StringRef(errors).rtrim());
}

void Run() {
  const llvm::ExitOnError check("racegate-as: ");
  const auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(input);
  if (!buffer) check(llvm::createFileError(input, buffer.getError()));
  const std::string text = check(Instrument((*buffer)->getBuffer()));
  check(llvm::writeToOutput(output, [&](llvm::raw_ostream& stream) {
    stream << text;
    return llvm::Error::success();
  }));
}

}  // namespace
}  // namespace racegate::assembly

int main(int argc, char** argv) {
  llvm::cl::HideUnrelatedOptions(racegate::assembly::category);
  llvm::cl::ParseCommandLineOptions(argc, argv, "Instruments assembly for racegate\n");
  racegate::assembly::Run();
}
