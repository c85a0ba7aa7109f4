// The folders of a run: one for results, which the user names, and a temporary one.

#ifndef RACEGATE_TOOLS_RACEGATE_FOLDERS_H_
#define RACEGATE_TOOLS_RACEGATE_FOLDERS_H_

#include <memory>
#include <string>

#include "llvm/Support/Error.h"
#include "reports/model/model.h"

namespace racegate::command {

// What --out names. racegate owns the report in it, and nothing else.
class ResultFolder {
 public:
  // Locks the folder against other runs. From now on its report says that the run did not finish.
  static llvm::Expected<std::unique_ptr<ResultFolder>> Claim(const std::string& path);

  ResultFolder(std::string path, int lock) : path_(std::move(path)), lock_(lock) {}
  ResultFolder(const ResultFolder&) = delete;
  ResultFolder& operator=(const ResultFolder&) = delete;
  ~ResultFolder();

  llvm::Error Save(const reports::Report& report) const;

 private:
  std::string path_;
  int lock_;
};

// A new folder that is removed with all it holds. Its path is absolute and cannot be guessed or
// listed, so only those who are told it can enter, even a child that has become another user.
class TemporaryFolder {
 public:
  static llvm::Expected<std::unique_ptr<TemporaryFolder>> Create(std::string_view name_prefix);

  explicit TemporaryFolder(std::string parent) : parent_(std::move(parent)) {}
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  bool WasCleared() const;

 private:
  std::string parent_;
  std::string path_;
  int descriptor_ = -1;  // See records::kFolderPrefix.
};

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_FOLDERS_H_
