#include "reports/readers/collector.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "reports/findings/fingerprint.h"
#include "reports/findings/merge.h"
#include "reports/readers/process_decoder.h"
#include "reports/sources/symbolizer.h"

namespace racegate::reports {

namespace fs = llvm::sys::fs;

class Collector::Impl {
 public:
  Impl(std::string folder, std::shared_ptr<Symbolizer> symbolizer)
      : folder_(std::move(folder)), symbolizer_(std::move(symbolizer)) {}

  // A suite may leave thousands of files, so those that have ended are only read again at last.
  std::vector<Finding> Read(bool last) {
    for (fs::directory_iterator entry(folder_, folder_error_), end; !folder_error_ && entry != end;
         entry.increment(folder_error_)) {
      if (entry->path().ends_with(records::kFileSuffix)) {
        files_.try_emplace(entry->path(), *symbolizer_);
      }
    }
    std::vector<Finding> findings;
    std::vector<std::string> tests;
    for (auto& [path, file] : files_) {
      if (!last && file.decoder.ended()) continue;
      const std::string error = llvm::toString(ReadMore(path, file, tests));
      if (last && !error.empty()) file.decoder.Abandon(error);
      if (!last) std::ranges::move(file.decoder.TakeNews(), std::back_inserter(findings));
    }
    progress_.processes = files_.size();
    progress_.tests += tests.size();
    if (!tests.empty()) progress_.latest_test = tests.back();
    return findings;
  }

  const Progress& progress() const { return progress_; }

  std::vector<int> UnfinishedProcesses() const {
    std::vector<int> pids;
    for (const auto& [path, file] : files_) {
      if (!file.decoder.ended() && file.decoder.pid() > 0) pids.push_back(file.decoder.pid());
    }
    return pids;
  }

  Report Finish() {
    Read(/*last=*/true);
    Merger merger;
    bool checked = false;
    for (auto& [path, file] : files_) {
      Report report = file.decoder.Finish();
      checked |= report.checked.processes > 0;
      merger.Add(std::move(report));
    }
    Report own;
    if (folder_error_) {
      own.findings.push_back(MakeFinding(
          Kind::kLoss, {}, "The folder of records could not be read: " + folder_error_.message()));
    } else if (!checked) {
      own.findings.push_back(MakeFinding(
          Kind::kLoss, {},
          "Nothing was checked: no instrumented code ran and no ITT notification arrived. Build "
          "with racegate cc or racegate c++, or link the program with ittnotify."));
    }
    for (const std::string& problem : symbolizer_->Problems()) {
      own.findings.push_back(MakeFinding(Kind::kRemark, {}, problem));
    }
    merger.Add(std::move(own));
    return merger.Finish();
  }

 private:
  struct File {
    explicit File(Symbolizer& symbolizer) : decoder(symbolizer) {}

    ProcessDecoder decoder;
    uint64_t offset = 0;
  };

  static llvm::Error ReadMore(const std::string& path, File& file,
                              std::vector<std::string>& tests) {
    fs::file_status status;
    if (const std::error_code error = fs::status(path, status))
      return llvm::errorCodeToError(error);
    if (status.getSize() <= file.offset) return llvm::Error::success();
    llvm::Expected<fs::file_t> handle = fs::openNativeFileForRead(path);
    if (!handle) return handle.takeError();
    const auto close = llvm::make_scope_exit([&] { std::ignore = fs::closeFile(*handle); });
    char block[1 << 16];
    while (file.offset < status.getSize()) {
      llvm::Expected<size_t> count = fs::readNativeFileSlice(*handle, block, file.offset);
      if (!count) return count.takeError();
      if (*count == 0) break;
      file.offset += *count;
      file.decoder.Feed({block, *count}, tests);
    }
    return llvm::Error::success();
  }

  std::string folder_;
  std::error_code folder_error_;
  std::shared_ptr<Symbolizer> symbolizer_;
  std::map<std::string, File> files_;
  Progress progress_;
};

Collector::Collector(std::string folder) : Collector(std::move(folder), MakeSymbolizer()) {}

Collector::Collector(std::string folder, std::shared_ptr<Symbolizer> symbolizer)
    : impl_(std::make_unique<Impl>(std::move(folder), std::move(symbolizer))) {}

Collector::~Collector() = default;

std::vector<Finding> Collector::Poll() { return impl_->Read(/*last=*/false); }

const Progress& Collector::progress() const { return impl_->progress(); }

std::vector<int> Collector::UnfinishedProcesses() const { return impl_->UnfinishedProcesses(); }

Report Collector::Finish() { return impl_->Finish(); }

}  // namespace racegate::reports
