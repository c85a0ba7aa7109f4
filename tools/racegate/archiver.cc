#include "tools/racegate/archiver.h"

#include <unistd.h>

#include "llvm/ADT/StringRef.h"
#include "tools/racegate/capture.h"
#include "tools/racegate/clang.h"
#include "tools/racegate/failure.h"

namespace racegate::command {

llvm::Error RunArchiver(const Installation& installation, const std::string& tool,
                        const Words& arguments) {
  llvm::Expected<Clang> clang = FindClang(installation);
  if (!clang) return clang.takeError();
  const Captured found = Capture({clang->path, "-print-prog-name=llvm-" + tool});
  // CMake prefers these names for every archive, also where LLVM's tools are not installed.
  for (const std::string& program : {llvm::StringRef(found.output).trim().str(), tool}) {
    Words command = {program};
    Append(command, arguments);
    execvp(program.c_str(), ArgumentVector(command).data());
  }
  return SystemFailure("cannot run llvm-" + tool + " or " + tool);
}

}  // namespace racegate::command
