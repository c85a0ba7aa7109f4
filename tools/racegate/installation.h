// Where the parts of an installed racegate are.

#ifndef RACEGATE_TOOLS_RACEGATE_INSTALLATION_H_
#define RACEGATE_TOOLS_RACEGATE_INSTALLATION_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "llvm/Support/Error.h"

namespace racegate::command {

enum class Processor : uint8_t { kX86_64, kAarch64 };

inline constexpr std::array kProcessors = {Processor::kX86_64, Processor::kAarch64};
#ifdef __aarch64__
inline constexpr Processor kHostProcessor = Processor::kAarch64;
#else
inline constexpr Processor kHostProcessor = Processor::kX86_64;
#endif

// In order of preference.
inline constexpr std::array kClangVersions = {19, 22, 21, 20, 18, 17};

inline constexpr char kRuntimeName[] = "libracegate_rt.so";

std::string ProcessorName(Processor processor);

// The processor of a compiler's target triple, if racegate supports it; an empty one is the host's.
llvm::Expected<Processor> ProcessorOfTarget(std::string_view triple);

class Installation {
 public:
  explicit Installation(std::string prefix) : prefix_(std::move(prefix)) {}

  // The one that holds this executable, which was started as `argv0`.
  static Installation OfThisProgram(const char* argv0);

  const std::string& prefix() const { return prefix_; }
  std::string Command() const { return prefix_ + "/bin/racegate"; }
  std::string Headers() const { return prefix_ + "/include/racegate"; }
  std::string Assembler() const { return prefix_ + "/lib/racegate/racegate-as"; }
  std::string Plugin(int clang_version) const;
  std::string RuntimeFolder(Processor processor) const;
  std::string Runtime(Processor processor) const;

 private:
  std::string prefix_;
};

// Fails with advice unless `path`, a part of the installation, exists.
llvm::Error RequirePart(const std::string& path);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_INSTALLATION_H_
