#include "tools/racegate/patch_cache.h"

#include <cstdint>

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Support/xxhash.h"

namespace racegate::command {
namespace {

// Less code is planned about as fast as its plan is read.
constexpr uint64_t kLeastCodeBytes = uint64_t{256} << 10;
constexpr uint64_t kMostCacheBytes = uint64_t{1} << 30;

uint64_t HashOfThisProgram() {
  static const uint64_t hash = [] {
    const auto program = llvm::MemoryBuffer::getFile("/proc/self/exe", /*IsText=*/false,
                                                     /*RequiresNullTerminator=*/false);
    return program ? llvm::xxh3_64bits((*program)->getBuffer()) : 0;
  }();
  return hash;
}

}  // namespace

CachedPlan::CachedPlan(llvm::StringRef file, const patching::Image& image) {
  const uint64_t size = image.selected.back().end - image.selected.front().begin;
  llvm::SmallString<128> folder;
  if (size < kLeastCodeBytes || HashOfThisProgram() == 0 ||
      !llvm::sys::path::cache_directory(folder))
    return;
  const llvm::StringRef selected(reinterpret_cast<const char*>(image.selected.data()),
                                 image.selected.size() * sizeof(records::CodeRange));
  folder_ = (folder + "/racegate/patches").str();
  // pruneCache removes only files whose names start so.
  path_ = folder_ + "/llvmcache";
  for (const uint64_t hash :
       {llvm::xxh3_64bits(file), llvm::xxh3_64bits(selected), HashOfThisProgram()}) {
    path_ += "-" + llvm::utohexstr(hash);
  }
}

// A file holds a plan, and then the plan's hash.
std::optional<std::string> CachedPlan::Load() const {
  auto file =
      llvm::MemoryBuffer::getFile(path_, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file || (*file)->getBufferSize() < sizeof(uint64_t)) return std::nullopt;
  const llvm::StringRef plan = (*file)->getBuffer().drop_back(sizeof(uint64_t));
  if (llvm::xxh3_64bits(plan) != llvm::support::endian::read64le(plan.end())) return std::nullopt;
  return plan.str();
}

void CachedPlan::Store(llvm::StringRef plan) const {
  if (path_.empty() || llvm::sys::fs::create_directories(folder_, /*IgnoreExisting=*/true,
                                                         llvm::sys::fs::owner_all)) {
    return;
  }
  llvm::consumeError(llvm::writeToOutput(path_, [&](llvm::raw_ostream& stream) {
    stream << plan;
    llvm::support::endian::write(stream, llvm::xxh3_64bits(plan), llvm::endianness::little);
    auto& file = static_cast<llvm::raw_fd_ostream&>(stream);
    file.flush();
    const std::error_code error = file.error();
    file.clear_error();
    return llvm::errorCodeToError(error);
  }));
  llvm::CachePruningPolicy policy;
  policy.MaxSizeBytes = kMostCacheBytes;
  llvm::pruneCache(folder_, policy);
}

}  // namespace racegate::command
