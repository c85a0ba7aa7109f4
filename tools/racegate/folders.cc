#include "tools/racegate/folders.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "reports/policy/gate.h"
#include "reports/results.h"
#include "tools/racegate/failure.h"

namespace racegate::command {
namespace {

namespace fs = llvm::sys::fs;

// Whatever clears a temporary folder takes this file too.
constexpr char kCanary[] = "/in-use";

int OpenFolder(const std::string& path) {
  return open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

llvm::Error CreateResultFolder(const std::string& path) {
  if (const auto error = fs::create_directories(path, /*IgnoreExisting=*/true, fs::owner_all)) {
    return SystemFailure("cannot create the result folder " + path, error.value());
  }
  return llvm::Error::success();
}

std::string ReportIn(const std::string& folder) { return folder + "/" + reports::kReportFileName; }

llvm::Error CheckReplaceable(const std::string& folder) {
  const std::string report = ReportIn(folder);
  struct stat status{};
  if (lstat(report.c_str(), &status) == 0 &&
      (!S_ISREG(status.st_mode) || !reports::IsReportFile(report))) {
    return Failure(report + " was not written by racegate: move it, or use another --out");
  }
  return llvm::Error::success();
}

}  // namespace

llvm::Expected<std::unique_ptr<ResultFolder>> ResultFolder::Claim(const std::string& path) {
  if (llvm::Error error = CreateResultFolder(path)) return error;
  const int lock = OpenFolder(path);
  if (lock < 0) return SystemFailure("cannot use the result folder " + llvm::Twine(path));
  auto folder = std::make_unique<ResultFolder>(path, lock);
  if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return Failure("another racegate run is writing to " + path + ": give each its own --out");
  }
  if (llvm::Error error = CheckReplaceable(path)) return error;
  // Even if the disk is too full for the new report, the old one must not stand for this run.
  if (const auto error = fs::remove(ReportIn(path))) {
    return SystemFailure("cannot replace " + ReportIn(path), error.value());
  }
  reports::Report unfinished;
  reports::AddLoss(unfinished, "racegate run did not finish");
  if (llvm::Error error = folder->Save(unfinished)) return error;
  return folder;
}

ResultFolder::~ResultFolder() { close(lock_); }

llvm::Error ResultFolder::Save(const reports::Report& report) const {
  // The command may have removed it, as `make clean check` would, or put a report of its own there.
  if (llvm::Error error = CreateResultFolder(path_)) return error;
  if (llvm::Error error = CheckReplaceable(path_)) return error;
  return reports::SaveResults(report, path_);
}

llvm::Expected<std::unique_ptr<TemporaryFolder>> TemporaryFolder::Create(
    std::string_view name_prefix) {
  llvm::SmallString<128> root;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, root);
  if (root.empty()) root = "/tmp";
  const std::string cannot = "cannot create a folder in " + root.str().str() + " (set TMPDIR)";
  if (const auto error = fs::make_absolute(root)) return SystemFailure(cannot, error.value());
  std::string parent = root.str().str() + "/racegate-XXXXXX";
  if (mkdtemp(parent.data()) == nullptr) return SystemFailure(cannot);
  auto folder = std::make_unique<TemporaryFolder>(parent);

  std::array<uint8_t, 16> secret{};
  if (getentropy(secret.data(), secret.size()) != 0) return SystemFailure(cannot);
  folder->path_ = parent + "/" + std::string(name_prefix) + llvm::toHex(secret, /*LowerCase=*/true);
  const char* path = folder->path_.c_str();
  if (mkdir(path, S_IRWXU) != 0) return SystemFailure(cannot);
  // Only root's children can become another user.
  if (geteuid() == 0 && (chmod(parent.c_str(), S_IRWXU | S_IXGRP | S_IXOTH) != 0 ||
                         chmod(path, S_ISVTX | (ACCESSPERMS & ~(S_IRGRP | S_IROTH))) != 0)) {
    return SystemFailure(cannot);
  }
  const int canary = creat((folder->path_ + kCanary).c_str(), S_IRUSR | S_IWUSR);
  if (canary < 0) return SystemFailure(cannot);
  close(canary);
  folder->descriptor_ = OpenFolder(folder->path_);
  if (folder->descriptor_ < 0) return SystemFailure(cannot);
  return folder;
}

TemporaryFolder::~TemporaryFolder() {
  close(descriptor_);
  // LLVM would leave the sockets, and so the folder.
  std::error_code ignored;
  std::filesystem::remove_all(parent_, ignored);
}

bool TemporaryFolder::WasCleared() const { return !fs::exists(path_ + kCanary); }

}  // namespace racegate::command
