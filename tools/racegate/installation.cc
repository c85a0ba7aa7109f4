#include "tools/racegate/installation.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/TargetParser/Triple.h"
#include "tools/racegate/failure.h"

namespace racegate::command {

std::string ProcessorName(Processor processor) {
  return processor == Processor::kAarch64 ? "aarch64" : "x86_64";
}

llvm::Expected<Processor> ProcessorOfTarget(std::string_view triple) {
  if (triple.empty()) return kHostProcessor;
  const llvm::Triple target(llvm::Triple::normalize(triple));
  if (target.isARM() || target.isThumb()) {
    return Failure("32-bit Arm (" + std::string(triple) +
                   ") is not supported: build the same NEON sources with "
                   "--target=aarch64-linux-gnu");
  }
  const bool glibc = target.isOSLinux() &&
                     (target.getEnvironment() == llvm::Triple::GNU || !target.hasEnvironment());
  if (glibc && target.getArch() == llvm::Triple::aarch64) return Processor::kAarch64;
  if (glibc && target.getArch() == llvm::Triple::x86_64) return Processor::kX86_64;
  return Failure("the target " + std::string(triple) +
                 " is not supported: use x86_64-linux-gnu or aarch64-linux-gnu");
}

Installation Installation::OfThisProgram(const char* argv0) {
  using llvm::sys::path::parent_path;
  const std::string program = llvm::sys::fs::getMainExecutable(argv0, nullptr);
  return Installation(parent_path(parent_path(program)).str());
}

std::string Installation::Plugin(int clang_version) const {
  return prefix_ + "/lib/racegate/llvm-" + std::to_string(clang_version) + "/racegate_pass.so";
}

std::string Installation::RuntimeFolder(Processor processor) const {
  return prefix_ + "/lib/racegate/" + ProcessorName(processor);
}

std::string Installation::Runtime(Processor processor) const {
  return RuntimeFolder(processor) + "/" + kRuntimeName;
}

llvm::Error RequirePart(const std::string& path) {
  if (llvm::sys::fs::exists(path)) return llvm::Error::success();
  return Failure(path + " is missing: install racegate again, from its package or tools/install");
}

}  // namespace racegate::command
