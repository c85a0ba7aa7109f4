#include "reports/sources/assembly_lines.h"

#include <cstring>
#include <iterator>

#include "llvm/ADT/SmallString.h"
#include "llvm/Object/Decompressor.h"
#include "llvm/Object/ObjectFile.h"

namespace racegate::reports {
namespace {

using records::LineEvent;
using records::LineRole;

std::string ReadSection(const std::string& binary) {
  const auto file = llvm::expectedToOptional(llvm::object::ObjectFile::createObjectFile(binary));
  if (!file) return "";
  const llvm::StringRef name = records::kLineSection;
  for (const llvm::object::SectionRef& section : file->getBinary()->sections()) {
    if (llvm::expectedToOptional(section.getName()) != name) continue;
    const llvm::StringRef bytes = llvm::expectedToOptional(section.getContents()).value_or("");
    if (!section.isCompressed()) return bytes.str();
    auto packed = llvm::expectedToOptional(
        llvm::object::Decompressor::create(name, bytes, /*IsLE=*/true, /*Is64Bit=*/true));
    llvm::SmallString<0> plain;
    if (packed && !llvm::errorToBool(packed->resizeAndDecompress(plain))) return plain.str().str();
  }
  return "";
}

}  // namespace

AssemblyLines::AssemblyLines(const std::string& binary) { Read(ReadSection(binary)); }

void AssemblyLines::Read(std::string_view events) {
  size_t innermost = 0;
  bool is_leaf = false;
  for (LineEvent event{}; events.size() >= sizeof event;) {
    std::memcpy(&event, events.data(), sizeof event);
    events.remove_prefix(sizeof event);
    if (event.role == LineRole::kFileName) {
      events.remove_prefix((files_[uint32_t{event.file}] = events.substr(0, event.line)).size());
    } else if (event.role == LineRole::kOtherSection) {
      is_leaf = false;
    } else if (event.role != LineRole::kEnd) {
      opened_.push_back({event, innermost});
      innermost = opened_.size();
      is_leaf = true;
    } else {
      // `.exitm` leaves lines open.
      for (bool found = false; innermost != 0 && !found; is_leaf = false) {
        const Opened& last = opened_[innermost - 1];
        found = last.event.line == event.line && last.event.file == event.file;
        if (found && is_leaf && last.event.address < event.address)
          extents_[uint64_t{last.event.address}] = {event.address, innermost};
        innermost = last.outer;
      }
    }
  }
}

std::vector<AssemblyLines::Line> AssemblyLines::At(uint64_t offset) const {
  const auto next = extents_.upper_bound(offset);
  if (next == extents_.begin() || std::prev(next)->second.end <= offset) return {};
  std::vector<Line> lines;
  for (size_t index = std::prev(next)->second.opened; index != 0;
       index = opened_[index - 1].outer) {
    const LineEvent& event = opened_[index - 1].event;
    const auto file = files_.find(uint32_t{event.file});
    if (file == files_.end()) continue;
    if (lines.empty() || lines.back().line != event.line || lines.back().file != file->second)
      lines.push_back({file->second, event.line, event.role});
  }
  return lines;
}

}  // namespace racegate::reports
