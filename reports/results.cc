#include "reports/results.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/Path.h"
#include "reports/findings/merge.h"
#include "reports/policy/gate.h"
#include "reports/readers/collector.h"
#include "reports/readers/json_reader.h"
#include "reports/sources/source_tree.h"
#include "reports/text/text_file.h"
#include "reports/writers/writers.h"

namespace racegate::reports {
namespace {

namespace fs = llvm::sys::fs;

struct Shard {
  std::string folder;
  bool has_report = false;
  Report report;
  std::string error;
};

// Bazel zips a test's outputs, among which our runner puts a result folder.
constexpr char kBazelArchive[] = "outputs.zip";
constexpr char kReportInArchive[] = "racegate/report.json";

bool IsStillZipped(const std::string& folder) {
  if (fs::exists(folder + "/" + kReportInArchive)) return false;
  const auto archive = llvm::MemoryBuffer::getFile(folder + "/" + kBazelArchive, /*IsText=*/false,
                                                   /*RequiresNullTerminator=*/false);
  return !archive || (*archive)->getBuffer().contains(kReportInArchive);
}

class ShardFinder {
 public:
  // Returns whether there are any results in or below the folder.
  bool Search(const std::string& folder) {
    fs::UniqueID id;
    std::error_code error = fs::getUniqueID(folder, id);
    if (!error) {
      // A link may lead to a folder again, or back up.
      const auto [seen, added] = searched_.try_emplace(id, false);
      if (!added) return seen->second;
    }
    bool has_report = false;
    bool has_records = false;
    bool has_archive = false;
    std::set<std::string> subfolders;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      const llvm::StringRef name = llvm::sys::path::filename(entry->path());
      has_report |= name == kReportFileName;
      has_records |= name.ends_with(records::kFileSuffix);
      has_archive |= name == kBazelArchive;
      if (fs::is_directory(entry->path())) subfolders.insert(entry->path());
    }
    bool found = true;
    if (error) {
      AddLoss(losses_, "The folder " + WithoutSandbox(folder) +
                           " could not be read: " + error.message() + ".");
    } else if (has_report || has_records) {
      shards_.push_back({folder, has_report, {}, {}});
    } else {
      found = false;
    }
    if (has_archive && IsStillZipped(folder)) {
      found = true;
      AddLoss(losses_, "The results in " + WithoutSandbox(folder) + "/" + kBazelArchive +
                           " were not read: unzip it where it lies.");
    }
    for (const std::string& subfolder : subfolders) found |= Search(subfolder);
    return searched_[id] = found;
  }

  std::vector<Shard>& shards() { return shards_; }
  Report& losses() { return losses_; }

 private:
  std::map<fs::UniqueID, bool> searched_;
  std::vector<Shard> shards_;
  Report losses_;
};

void Load(Shard& shard) {
  if (!shard.has_report) {
    shard.report = Collector(shard.folder).Finish();
    return;
  }
  const std::string path = shard.folder + "/" + kReportFileName;
  llvm::Expected<std::string> json = ReadFile(path, kMaxReportBytes);
  llvm::Expected<Report> report = json ? ParseReport(*json) : json.takeError();
  if (report) {
    shard.report = std::move(*report);
    return;
  }
  llvm::handleAllErrors(report.takeError(), [&](const llvm::ErrorInfoBase& error) {
    if (error.convertToErrorCode() == kLaterVersion) {
      shard.error = "cannot read " + path + ": " + error.message();
    } else {
      AddLoss(shard.report,
              "The results in " + WithoutSandbox(path) + " are lost: " + error.message() + ".");
    }
  });
}

}  // namespace

llvm::Error SaveResults(const Report& report, const std::string& folder) {
  const std::string path = folder + "/" + kReportFileName;
  // Only the file's name is a pattern: the folder's may hold a percent sign too.
  llvm::SmallString<64> name;
  fs::createUniquePath(".report-%%%%%%%%.tmp", name, /*MakeAbsolute=*/false);
  const std::string temporary = folder + "/" + name.c_str();
  int descriptor = -1;
  std::error_code error = fs::openFileForWrite(temporary, descriptor, fs::CD_CreateNew, fs::OF_None,
                                               fs::owner_read | fs::owner_write);
  if (!error) {
    llvm::raw_fd_ostream out(descriptor, /*shouldClose=*/true);
    WritePackedJson(report, out);
    out.close();
    error = out.has_error() ? out.error() : fs::rename(temporary, path);
    out.clear_error();
    if (error) std::ignore = fs::remove(temporary);
  }
  return error ? Failure("cannot write " + path + ": " + error.message()) : llvm::Error::success();
}

bool IsReportFile(const std::string& path) {
  if (!fs::is_regular_file(path)) return false;
  const auto file = llvm::MemoryBuffer::getFile(path, false, /*RequiresNullTerminator=*/false);
  return file && (*file)->getBuffer().starts_with("{\n \"tool\": \"racegate\",");
}

llvm::Expected<Report> LoadResults(const std::vector<std::string>& folders) {
  ShardFinder finder;
  for (const std::string& folder : std::set(folders.begin(), folders.end())) {
    if (!fs::is_directory(folder)) {
      return Failure(folder + (fs::exists(folder) ? " is not a folder" : ": no such folder"));
    }
    if (!finder.Search(folder)) {
      AddLoss(finder.losses(), "The folder " + WithoutSandbox(folder) + " holds no results.");
    }
  }
  std::vector<Shard>& shards = finder.shards();
  if (shards.size() == 1) {
    Load(shards[0]);
  } else {
    llvm::parallelForEach(shards, Load);
  }
  Merger merger;
  for (Shard& shard : shards) {
    if (!shard.error.empty()) return Failure(shard.error);
    merger.Add(std::move(shard.report));
  }
  merger.Add(std::move(finder.losses()));
  return merger.Finish();
}

}  // namespace racegate::reports
