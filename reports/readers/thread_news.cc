#include "reports/readers/thread_news.h"

#include <csignal>
#include <optional>

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "reports/sources/record_fields.h"

namespace racegate::reports {

using records::Tag;
using records::Type;

void ThreadNews::Read() {
  uint64_t size = 0;
  if (llvm::sys::fs::file_size(path_, size) || size <= offset_) return;
  const auto buffer =
      llvm::MemoryBuffer::getFileSlice(path_, size - offset_, offset_, /*IsVolatile=*/true);
  if (!buffer) return;
  std::string_view bytes = (*buffer)->getBuffer();
  std::vector<std::string> tests;
  const auto feed = [&](size_t count) {
    decoder_.Feed(bytes.substr(0, count), tests);
    bytes.remove_prefix(count);
    offset_ += count;
  };
  if (offset_ == 0 && bytes.size() < records::kMagic.size()) return;
  if (offset_ == 0) feed(records::kMagic.size());
  for (;;) {
    std::string_view rest = bytes;
    const std::optional<uint64_t> type = TakeNumber(rest);
    const std::optional<uint64_t> length = TakeNumber(rest);
    if (!type || !length || *length > rest.size()) return;
    feed(bytes.size() - rest.size() + *length);
    Note(static_cast<Type>(*type), rest.substr(0, *length));
  }
}

void ThreadNews::Note(Type type, std::string_view bytes) {
  bool damaged = false;
  const Fields record(bytes, damaged);
  if (type == Type::kProcess) parent_ = record.Number(Tag::kParentPid);
  const uint64_t writer = record.Number(Tag::kWriter);
  if (writer == 0) return;
  // The first call only lets the finding ripen.
  llvm::append_range(findings_[writer], decoder_.TakeNews());
  llvm::append_range(findings_[writer], decoder_.TakeNews());
  constexpr uint64_t kCrashes[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
  if (const uint64_t signal = record.Number(Tag::kCount);
      type == Type::kEnd && llvm::is_contained(kCrashes, signal)) {
    crashed_ = writer;
    crash_ = static_cast<int>(signal);
  }
}

}  // namespace racegate::reports
