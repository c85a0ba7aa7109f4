#include "tools/racegate/clang.h"

#include <cstdlib>
#include <optional>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "tools/racegate/capture.h"
#include "tools/racegate/failure.h"
#include "tools/racegate/installation.h"

namespace racegate::command {
namespace {

constexpr char kAdvice[] =
    "racegate needs clang 17 to 22: install one (apt-get install clang-19), or name it in "
    "RACEGATE_CLANG";

// clang's own installation names the program clang-N, which spares a process for each compile.
int VersionInName(llvm::StringRef path) {
  llvm::StringRef name = llvm::sys::path::filename(path);
  int version = 0;
  if (!name.consume_front("clang-") && !name.consume_front("clang++-")) return 0;
  return name.getAsInteger(10, version) ? 0 : version;
}

// 0 if the program is not clang.
int VersionOf(const std::string& path) {
  if (const int version = VersionInName(path)) return version;
  llvm::SmallString<256> real;
  if (llvm::sys::fs::real_path(path, real)) return 0;
  if (const int version = VersionInName(real)) return version;
  for (const int version : kClangVersions) {
    if (llvm::sys::fs::equivalent(real, real + "-" + llvm::Twine(version))) return version;
  }
  // A link back to racegate would ask itself for ever.
  if (llvm::sys::path::filename(real).starts_with("racegate")) return 0;
  const Captured banner = Capture({path, "--version"});
  llvm::StringRef number = llvm::StringRef(banner.output).split("clang version ").second;
  int version = 0;
  return number.consumeInteger(10, version) ? 0 : version;
}

llvm::Expected<Clang> Identify(const std::string& path) {
  const int version = VersionOf(path);
  if (llvm::is_contained(kClangVersions, version)) return Clang{path, version};
  if (version == 0) return Failure(path + " is not clang; " + kAdvice);
  return Failure(path + " is clang " + std::to_string(version) + ", but " + kAdvice);
}

}  // namespace

llvm::Expected<Clang> NamedClang(const std::string& name) {
  const auto path = llvm::sys::findProgramByName(name);
  if (path && llvm::sys::fs::can_execute(*path)) return Identify(*path);
  return Failure("there is no program " + name + "; " + kAdvice);
}

llvm::Error RequirePass(const Installation& installation, const Clang& clang) {
  const std::string pass = installation.Plugin(clang.version);
  if (llvm::sys::fs::exists(pass)) return llvm::Error::success();
  return Failure(pass + " is missing: install racegate again, from its package, or with " +
                 "tools/install once llvm-" + std::to_string(clang.version) + "-dev is installed");
}

llvm::Expected<Clang> FindClang(const Installation& installation) {
  if (const char* name = std::getenv(kClangVariable); name != nullptr && *name != '\0') {
    return NamedClang(name);
  }
  std::optional<Clang> without_pass;
  for (const int version : kClangVersions) {
    if (const auto path = llvm::sys::findProgramByName("clang-" + std::to_string(version))) {
      if (llvm::sys::fs::exists(installation.Plugin(version))) return Clang{*path, version};
      if (!without_pass) without_pass = Clang{*path, version};
    }
  }
  if (without_pass) return *without_pass;
  if (const auto path = llvm::sys::findProgramByName("clang")) return Identify(*path);
  return Failure(llvm::Twine("no clang is on PATH; ") + kAdvice);
}

}  // namespace racegate::command
