#include "tools/racegate/link_record.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "analyzer/abi/calls.h"
#include "analyzer/records/libraries.h"
#include "analyzer/records/link_record.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "tools/racegate/link_inputs.h"
#include "tools/racegate/link_map.h"

namespace racegate::command {
namespace {

namespace fs = llvm::sys::fs;
using llvm::StringRef;
using llvm::object::ELF64LEFile;
using records::LinkedRange;
using records::Provenance;

struct Source {
  Provenance provenance = Provenance::kInstrumented;
  ObjectName name;  // Empty if racegate instrumented it.
};

std::string RealPath(StringRef path) {
  llvm::SmallString<256> real;
  return (fs::real_path(path, real) ? path : real.str()).str();
}

// PLT entries and veneers, which the runtime follows.
bool IsMadeByLinker(const PlacedSection& section) {
  return section.file == "<internal>" || section.file == "linker stubs" ||
         section.name.starts_with(".plt") || section.name == ".iplt";
}

// Every link has crti.o, unless it has -nostartfiles.
std::string FindSysroot(const std::vector<PlacedSection>& sections) {
  const auto start_file = std::ranges::find_if(
      sections, [](const PlacedSection& section) { return section.file.ends_with("/crti.o"); });
  if (start_file == sections.end()) return "";
  return std::string(records::SysrootOf(RealPath(start_file->file)));
}

class SourceFinder {
 public:
  SourceFinder(const CompilerCall& call, const ELF64LEFile& output, std::string sysroot)
      : call_(call), output_(output), sysroot_(std::move(sysroot)) {}

  Source Find(const PlacedSection& section) {
    const auto [entry, is_new] = sources_.try_emplace(section.file);
    if (is_new) entry->second = OfFile(section.file);
    return entry->second ? *entry->second : OfOptimizedCode(section);
  }

 private:
  // Empty for the output of link-time optimization, which is gone by now.
  std::optional<Source> OfFile(StringRef file) {
    if (fs::is_regular_file(file)) return OfObject(file, file);
    for (size_t open = 0; (open = file.find('(', open + 1)) != StringRef::npos;) {
      if (file.ends_with(")") && fs::is_regular_file(file.take_front(open))) {
        return OfObject(file.take_front(open), file.slice(open + 1, file.size() - 1));
      }
    }
    return WasJustCompiled(file) ? std::optional(Source{}) : std::nullopt;
  }

  Source OfObject(StringRef path, StringRef object) {
    const auto [entry, is_new] = files_.try_emplace(path);
    std::map<std::string, Source>& members = entry->second;
    if (is_new) {
      const Provenance otherwise =
          records::IsInstalled(RealPath(path), sysroot_) ? Provenance::kSystem : Provenance::kOther;
      ForEachObject(path.str(), [&](const ObjectName& name, llvm::MemoryBufferRef bytes) {
        // A map does not tell apart two members with one name.
        Source& source = members[name.object];
        if (!IsInstrumentedObject(bytes)) {
          source = {otherwise, name};
        } else if (source.name.object.empty() && IsSanitizedObject(bytes)) {
          source = {Provenance::kSanitized, name};
        }
      });
    }
    const std::string name = llvm::sys::path::filename(object).str();
    return members.try_emplace(name, Source{Provenance::kOther, {"", name}}).first->second;
  }

  // Clang names a temporary object after its source.
  bool WasJustCompiled(StringRef file) const {
    const StringRef stem = llvm::sys::path::filename(file).rsplit('-').first;
    return std::ranges::any_of(call_.inputs, [&](const std::string& input) {
      return llvm::sys::path::filename(input).split('.').first == stem;
    });
  }

  // Each function has a section, whose name ends with its own. Plain .text is file-scope assembly.
  Source OfOptimizedCode(const PlacedSection& section) {
    if (!unchecked_bitcode_) unchecked_bitcode_ = FindUncheckedBitcode(call_);
    if (section.name == ".text" ? unchecked_bitcode_->empty() : StartsWithMark(section)) return {};
    for (const StringRef part : llvm::split(section.name, '.')) {
      const auto function = unchecked_bitcode_->find(part);
      if (function != unchecked_bitcode_->end()) return {Provenance::kOther, function->second};
    }
    return {Provenance::kOther, {}};
  }

  bool StartsWithMark(const PlacedSection& section) const {
    const auto bytes = llvm::expectedToOptional(output_.toMappedAddr(section.address));
    return bytes && section.size >= sizeof abi::kFunctionMark &&
           llvm::support::endian::read64le(*bytes) == abi::kFunctionMark;
  }

  const CompilerCall& call_;
  const ELF64LEFile& output_;
  std::string sysroot_;
  llvm::StringMap<std::optional<Source>> sources_;        // By their names in the map.
  llvm::StringMap<std::map<std::string, Source>> files_;  // By path, and then by object.
  std::optional<llvm::StringMap<ObjectName>> unchecked_bitcode_;
};

class NameTable {
 public:
  uint32_t Add(const std::string& name) {
    const auto [entry, is_new] = offsets_.try_emplace(name, text_.size());
    if (is_new) text_ += name + '\0';
    return entry->second;
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_{'\0'};
  std::map<std::string, uint32_t> offsets_{{"", 0}};
};

std::vector<PlacedSection> FindCode(const ELF64LEFile& output, StringRef map) {
  llvm::StringSet<> code_sections;
  if (const auto headers = llvm::expectedToOptional(output.sections())) {
    for (const ELF64LEFile::Elf_Shdr& header : *headers) {
      if ((header.sh_flags & llvm::ELF::SHF_EXECINSTR) == 0) continue;
      code_sections.insert(llvm::expectedToOptional(output.getSectionName(header)).value_or(""));
    }
  }
  std::vector<PlacedSection> sections =
      ParseLinkMap(map, [&](StringRef name) { return code_sections.contains(name); });
  std::erase_if(sections, IsMadeByLinker);
  std::ranges::sort(sections, {}, &PlacedSection::address);
  return sections;
}

}  // namespace

std::string MakeLinkRecord(const CompilerCall& call, const ELF64LEFile& output, StringRef map) {
  const std::vector<PlacedSection> sections = FindCode(output, map);
  SourceFinder finder(call, output, FindSysroot(sections));
  NameTable names;
  std::vector<LinkedRange> ranges;
  for (const PlacedSection& section : sections) {
    if (!ranges.empty() && section.address < ranges.back().end) continue;
    const Source source = finder.Find(section);
    const LinkedRange range{section.address, section.address + section.size, source.provenance,
                            names.Add(source.name.archive), names.Add(source.name.object)};
    // A wider gap than padding may hold a veneer.
    constexpr uint64_t kMostPadding = 15;
    if (!ranges.empty() && range.begin - ranges.back().end <= kMostPadding &&
        std::tie(range.provenance, range.archive, range.object) ==
            std::tie(ranges.back().provenance, ranges.back().archive, ranges.back().object)) {
      ranges.back().end = range.end;
    } else {
      ranges.push_back(range);
    }
  }
  if (ranges.empty()) return "";
  const records::LinkHeader header{ranges.size()};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header)
      .append(reinterpret_cast<const char*>(ranges.data()), ranges.size() * sizeof(LinkedRange))
      .append(names.text());
}

}  // namespace racegate::command
