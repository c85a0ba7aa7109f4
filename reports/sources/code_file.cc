#include "reports/sources/code_file.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "llvm/DebugInfo/DWARF/DWARFDataExtractor.h"
#include "llvm/DebugInfo/DWARF/DWARFDebugFrame.h"
#include "llvm/Object/ELFObjectFile.h"

namespace racegate::reports {
namespace {

using llvm::object::ELFObjectFileBase;

template <typename T>
T OrDefault(llvm::Expected<T> value) {
  return llvm::expectedToOptional(std::move(value)).value_or(T());
}

}  // namespace

struct CodeFile::Object {
  const ELFObjectFileBase& elf() const { return *llvm::cast<ELFObjectFileBase>(file.getBinary()); }

  llvm::object::OwningBinary<llvm::object::ObjectFile> file;
  std::map<uint64_t, std::string_view> code;  // The executable sections.
};

std::unique_ptr<CodeFile> CodeFile::Open(const std::string& path) {
  auto file = llvm::expectedToOptional(llvm::object::ObjectFile::createObjectFile(path));
  if (!file || !file->getBinary()->isELF()) return nullptr;
  const llvm::Triple::ArchType processor = file->getBinary()->getArch();
  if (processor != llvm::Triple::aarch64 && processor != llvm::Triple::x86_64) return nullptr;
  auto object = std::make_unique<Object>();
  object->file = std::move(*file);
  for (const llvm::object::SectionRef section : object->elf().sections()) {
    if (section.isText() && section.getSize() != 0)
      object->code[section.getAddress()] = OrDefault(section.getContents());
  }
  return std::unique_ptr<CodeFile>(new CodeFile(std::move(object)));
}

CodeFile::CodeFile(std::unique_ptr<Object> object)
    : object_(std::move(object)),
      is_arm_(object_->elf().getArch() == llvm::Triple::aarch64),
      disassembler_(is_arm_ ? disassembly::Processor::kAArch64 : disassembly::Processor::kX86) {}

CodeFile::~CodeFile() = default;

std::vector<CodeSpan> CodeFile::Sections() const {
  std::vector<CodeSpan> sections;
  sections.reserve(object_->code.size());
  for (const auto& [begin, bytes] : object_->code)
    sections.push_back({begin, begin + bytes.size()});
  return sections;
}

const std::vector<CodeSymbol>& CodeFile::Symbols() {
  if (symbols_) return *symbols_;
  symbols_.emplace();
  const ELFObjectFileBase& elf = object_->elf();
  for (const llvm::object::ELFSymbolRef symbol :
       elf.symbols().empty() ? elf.getDynamicSymbolIterators() : elf.symbols()) {
    const uint64_t address = OrDefault(symbol.getAddress());
    const std::string_view name = OrDefault(symbol.getName());
    const bool has_type = symbol.getELFType() != llvm::ELF::STT_NOTYPE;
    if (name.empty() || name.starts_with('$') || BytesFrom(address).empty() ||
        (has_type && symbol.getELFType() != llvm::ELF::STT_FUNC)) {
      continue;
    }
    symbols_->push_back({{address, address + symbol.getSize()},
                         name,
                         !has_type && symbol.getBinding() == llvm::ELF::STB_LOCAL});
  }
  // Of those at one address, the last is the best name.
  std::ranges::sort(*symbols_, {}, [](const CodeSymbol& symbol) {
    return std::tuple(symbol.span.begin, !symbol.is_label, symbol.span.size(), symbol.name);
  });
  return *symbols_;
}

const std::vector<CodeSpan>& CodeFile::UnwoundFunctions() {
  if (unwound_) return *unwound_;
  unwound_.emplace();
  for (const llvm::object::SectionRef section : object_->elf().sections()) {
    if (OrDefault(section.getName()) != ".eh_frame") continue;
    llvm::DWARFDebugFrame table(object_->elf().getArch(), /*IsEH=*/true, section.getAddress());
    // Of a damaged table, what comes before the damage still holds.
    llvm::consumeError(table.parse({OrDefault(section.getContents()), /*IsLittleEndian=*/true, 8}));
    for (const llvm::dwarf::FrameEntry& each : table) {
      const auto* entry = llvm::dyn_cast<llvm::dwarf::FDE>(&each);
      if (entry == nullptr) continue;
      const uint64_t begin = entry->getInitialLocation();
      const uint64_t size = std::min(entry->getAddressRange(), BytesFrom(begin).size());
      if (size != 0) unwound_->push_back({begin, begin + size});
    }
  }
  std::ranges::sort(*unwound_, {}, &CodeSpan::begin);
  return *unwound_;
}

std::string_view CodeFile::BytesFrom(uint64_t offset) const {
  const auto next = object_->code.upper_bound(offset);
  if (next == object_->code.begin()) return {};
  const auto& [begin, bytes] = *std::prev(next);
  return bytes.substr(std::min(offset - begin, bytes.size()));
}

std::optional<disassembly::Instruction> CodeFile::InstructionAt(uint64_t offset) {
  const std::string_view bytes = BytesFrom(offset);
  return bytes.empty() ? std::nullopt : disassembler_.Decode(bytes, offset);
}

const CodeSpan* SpanAround(const std::vector<CodeSpan>& spans, uint64_t offset) {
  const auto next = std::ranges::upper_bound(spans, offset, {}, &CodeSpan::begin);
  return next != spans.begin() && std::prev(next)->Contains(offset) ? &*std::prev(next) : nullptr;
}

}  // namespace racegate::reports
