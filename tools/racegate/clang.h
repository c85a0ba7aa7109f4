// Finds a clang that one of racegate's plugins fits.

#ifndef RACEGATE_TOOLS_RACEGATE_CLANG_H_
#define RACEGATE_TOOLS_RACEGATE_CLANG_H_

#include <string>

#include "llvm/Support/Error.h"
#include "tools/racegate/installation.h"

namespace racegate::command {

inline constexpr char kClangVariable[] = "RACEGATE_CLANG";

struct Clang {
  std::string path;
  int version = 0;
};

// `name` is a path, or a program on PATH.
llvm::Expected<Clang> NamedClang(const std::string& name);

// The one that kClangVariable names, or else the first version on PATH that has a pass.
llvm::Expected<Clang> FindClang(const Installation& installation);

// Fails with advice unless the installation has the pass for this clang.
llvm::Error RequirePass(const Installation& installation, const Clang& clang);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_CLANG_H_
