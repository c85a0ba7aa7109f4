#include "tools/racegate/capture.h"

#include <optional>
#include <vector>

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"
#include "tools/racegate/failure.h"

namespace racegate::command {

Captured Capture(const Words& command) {
  llvm::SmallString<128> log;
  if (const auto error = llvm::sys::fs::createTemporaryFile("racegate", "log", log)) {
    return {-1, "cannot create a temporary file: " + error.message()};
  }
  const llvm::FileRemover remover(log);
  const std::vector<llvm::StringRef> words(command.begin(), command.end());
  Captured captured;
  captured.status =
      llvm::sys::ExecuteAndWait(words[0], words, std::nullopt,
                                {llvm::StringRef(), log.str(), log.str()}, 0, 0, &captured.output);
  if (const auto text = llvm::MemoryBuffer::getFile(log)) captured.output += (*text)->getBuffer();
  return captured;
}

llvm::Expected<int> RunJob(const Words& job) {
  const std::vector<llvm::StringRef> words(job.begin(), job.end());
  std::string trouble;
  const int status = llvm::sys::ExecuteAndWait(words[0], words, std::nullopt, {}, 0, 0, &trouble);
  if (status < 0) return Failure(job[0] + " failed: " + trouble);
  return status;
}

}  // namespace racegate::command
