// racegate doctor: tries each part as a user would, by finding a small race.

#include <cstdlib>
#include <string>
#include <utility>

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/raw_ostream.h"
#include "reports/policy/gate.h"
#include "reports/text/escape.h"
#include "tools/racegate/capture.h"
#include "tools/racegate/clang.h"
#include "tools/racegate/failure.h"
#include "tools/racegate/folders.h"
#include "tools/racegate/options.h"
#include "tools/racegate/subcommands.h"

namespace racegate::command {
namespace {

// Races unless it is given an argument.
constexpr char kSample[] = R"(#include <gnu/libc-version.h>
#include <cstdio>
#include <thread>
int shared;
int main(int argc, char**) {
  std::thread other([] { shared = 1; });
  if (argc > 1) other.join();
  shared = 2;
  if (argc == 1) other.join();
  std::printf("sample ran on glibc %s\n", gnu_get_libc_version());
}
)";
constexpr char kSampleName[] = "sample.cc";
constexpr char kRacingLine[] = "sample.cc:8";
constexpr char kGlibcLine[] = "sample ran on glibc ";

class Examination {
 public:
  Examination(const Installation& installation, std::string folder)
      : installation_(installation), folder_(std::move(folder)) {}

  // Prints the outcome, and returns whether it was good.
  bool Show(const std::string& part, llvm::Expected<std::string> outcome) {
    const bool good = static_cast<bool>(outcome);
    const std::string text = good ? *outcome : llvm::toString(outcome.takeError());
    llvm::outs() << (good ? "ok       " : "missing  ") << part << ": " << reports::Printable(text)
                 << "\n";
    for (llvm::StringRef rest = good ? "" : evidence_.c_str(); !rest.empty();) {
      llvm::StringRef line;
      std::tie(line, rest) = rest.split('\n');
      llvm::outs() << "           " << reports::Printable(line) << "\n";
    }
    llvm::outs().flush();
    evidence_.clear();
    healthy_ &= good;
    return good;
  }

  bool healthy() const { return healthy_; }

  llvm::Expected<std::string> Compiler() const {
    llvm::Expected<Clang> clang = FindClang(installation_);
    if (!clang) return clang.takeError();
    if (llvm::Error error = RequirePass(installation_, *clang)) return error;
    return clang->path + " is clang " + std::to_string(clang->version);
  }

  llvm::Expected<std::string> Build(Processor processor) {
    const std::string triple = ProcessorName(processor) + "-linux-gnu";
    Words build = {"c++", "-pthread", folder_ + "/" + kSampleName, "-o", Program(processor)};
    // conda's clang finds its sysroot and its C++ library only under its own name for the host.
    if (processor != kHostProcessor) build.push_back("--target=" + triple);
    if (Status(build) == 0) return "a sample builds";
    if (evidence_.find("@GLIBC_") != std::string::npos) {
      return Failure(
          "a sample does not link; the compiler's sysroot may have too old a glibc (with conda, "
          "install a later sysroot_linux-64 or sysroot_linux-aarch64)");
    }
    std::string package = processor == kHostProcessor ? "g++" : "g++-" + triple;
    std::ranges::replace(package, '_', '-');
    return Failure(
        "a sample does not build; the linker and C++ library come with apt-get install " + package);
  }

  // `launcher` goes before the program.
  llvm::Expected<std::string> FindRace(Processor processor, const Words& launcher) {
    Words run = {"run", "--timeout=60", "--"};
    Append(run, launcher);
    run.push_back(Program(processor));
    if (Status(run) != reports::kExitFindings || evidence_.find(kRacingLine) == std::string::npos) {
      return Failure("the sample's race was not found");
    }
    run.emplace_back("corrected");
    if (Status(run) != 0) return Failure("the corrected sample did not pass");
    const llvm::StringRef glibc = llvm::StringRef(evidence_).split(kGlibcLine).second;
    return "the sample's race is found, and its corrected form passes, on glibc " +
           glibc.split('\n').first.str();
  }

 private:
  std::string Program(Processor processor) const {
    return folder_ + "/" + ProcessorName(processor);
  }

  int Status(Words arguments) {
    arguments.insert(arguments.begin(), installation_.Command());
    Captured captured = Capture(arguments);
    evidence_ = std::move(captured.output);
    return captured.status;
  }

  const Installation& installation_;
  std::string folder_;
  std::string evidence_;  // The output of the latest step.
  bool healthy_ = true;
};

llvm::Expected<std::string> FindEmulator() {
  if (auto path = llvm::sys::findProgramByName("qemu-aarch64")) return *path;
  return Failure("qemu-aarch64 is not on PATH: apt-get install qemu-user");
}

void Examine(Examination& examination, Processor processor) {
  const std::string name = ProcessorName(processor);
  bool ready = examination.Show(name + " build", examination.Build(processor));
  Words launcher;
  if (processor != kHostProcessor) {
    ready &= examination.Show(name + " emulator", FindEmulator());
    launcher = {"qemu-aarch64"};
    if (std::getenv("QEMU_LD_PREFIX") == nullptr)
      Append(launcher, {"-L", "/usr/aarch64-linux-gnu"});
  }
  if (ready) examination.Show(name + " runtime", examination.FindRace(processor, launcher));
}

}  // namespace

llvm::Expected<int> Doctor(const Installation& installation, const Words& arguments) {
  bool host_only = false;
  const Syntax syntax = {
      .name = "doctor",
      .about =
          "Checks the compiler, the runtimes and the emulator by finding a small race.\n"
          "Says how to get what is missing, and then exits with 125.",
      .options = {
          {"host-only", nullptr, "leave out cross builds for AArch64", SetTrue(host_only)}}};
  auto parsed = ParseOptions(syntax, arguments);
  if (!parsed) return parsed.takeError();
  const std::optional<Words>& operands = *parsed;
  if (!operands) return 0;
  if (!operands->empty()) return Failure("doctor takes only options");

  auto folder = TemporaryFolder::Create("doctor-");
  if (!folder) return folder.takeError();
  if (llvm::Error error =
          llvm::writeToOutput((*folder)->path() + "/" + kSampleName, [](llvm::raw_ostream& out) {
            out << kSample;
            return llvm::Error::success();
          })) {
    return error;
  }
  Examination examination(installation, (*folder)->path());
  if (examination.Show("compiler", examination.Compiler())) {
    Examine(examination, kHostProcessor);
    if (kHostProcessor != Processor::kAarch64 && !host_only) {
      Examine(examination, Processor::kAarch64);
    }
  }
  return examination.healthy() ? 0 : kExitOwnError;
}

}  // namespace racegate::command
