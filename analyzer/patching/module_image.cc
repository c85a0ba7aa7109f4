#include "analyzer/patching/module_image.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "analyzer/records/assembly.h"
#include "analyzer/records/libraries.h"
#include "analyzer/records/link_record.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/DebugInfo/DWARF/DWARFDataExtractor.h"
#include "llvm/DebugInfo/DWARF/DWARFDebugFrame.h"

namespace racegate::patching {
namespace {

namespace elf = llvm::ELF;
using llvm::StringRef;
using llvm::object::ELF64LEFile;
using llvm::object::ELF64LEObjectFile;
using records::PlanKind;
using SectionHeader = ELF64LEFile::Elf_Shdr;

template <typename Value>
Value OrEmpty(llvm::Expected<Value> value) {
  return llvm::expectedToOptional(std::move(value)).value_or(Value());
}

StringRef NameOf(const ELF64LEFile& file, const SectionHeader& section) {
  return OrEmpty(file.getSectionName(section));
}

StringRef BytesOf(const ELF64LEFile& file, const SectionHeader* section) {
  if (section == nullptr || section->sh_type == elf::SHT_NOBITS) return {};
  return llvm::toStringRef(OrEmpty(file.getSectionContents(*section)));
}

const SectionHeader* FindSection(const ELF64LEFile& file, StringRef name) {
  for (const SectionHeader& section : OrEmpty(file.sections())) {
    if (NameOf(file, section) == name) return &section;
  }
  return nullptr;
}

template <typename Visitor>
void ForEachDynamicRelocation(const ELF64LEFile& file, const Visitor& visit) {
  for (const SectionHeader& section : OrEmpty(file.sections())) {
    if (section.sh_type != elf::SHT_RELA || (section.sh_flags & elf::SHF_ALLOC) == 0) continue;
    for (const ELF64LEFile::Elf_Rela& relocation : OrEmpty(file.relas(section))) visit(relocation);
  }
}

// A program's own function may have the name of one of libc's, but not its version.
std::map<uint64_t, Import> ReadImports(const ELF64LEFile& file) {
  std::map<uint64_t, Import> imports;
  const SectionHeader* table = FindSection(file, ".dynsym");
  if (table == nullptr) return imports;
  const auto symbols = OrEmpty(file.symbols(table));
  const StringRef names = OrEmpty(file.getStringTableForSymtab(*table));
  const StringRef versions = BytesOf(file, FindSection(file, ".gnu.version"));
  std::set<unsigned> library_versions;
  if (const SectionHeader* needs = FindSection(file, ".gnu.version_r")) {
    for (const llvm::object::VerNeed& need : OrEmpty(file.getVersionDependencies(*needs))) {
      for (const llvm::object::VernAux& version : need.AuxV) {
        if (records::IsExemptByName(need.File)) library_versions.insert(version.Other);
      }
    }
  }
  ForEachDynamicRelocation(file, [&](const ELF64LEFile::Elf_Rela& relocation) {
    const size_t index = relocation.getSymbol(false);
    const uint32_t type = relocation.getType(false);
    if (index >= symbols.size() || !symbols[index].isUndefined() || relocation.r_addend != 0 ||
        (type != elf::R_AARCH64_JUMP_SLOT && type != elf::R_AARCH64_GLOB_DAT &&
         type != elf::R_AARCH64_ABS64)) {
      return;
    }
    const StringRef name = OrEmpty(symbols[index].getName(names));
    const StringRef version = versions.substr(2 * index, 2);
    if (name.starts_with("_Z") || name.starts_with("__tsan_") ||
        (version.size() == 2 &&
         library_versions.contains(llvm::support::endian::read16le(version.data())))) {
      imports[relocation.r_offset] = {name, type == elf::R_AARCH64_JUMP_SLOT};
    }
  });
  return imports;
}

bool HasUndefinedSymbol(const ELF64LEObjectFile& file, StringRef name) {
  return llvm::any_of(file.getDynamicSymbolIterators(), [&](const auto& symbol) {
    return OrEmpty(symbol.getName()) == name &&
           (OrEmpty(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) != 0;
  });
}

// Each compiler, and some linkers, leave their names in this section.
bool IsAllByGcc(const ELF64LEFile& file) {
  const StringRef names = BytesOf(file, FindSection(file, ".comment"));
  return names.contains("GCC:") && llvm::all_of(llvm::split(names, '\0'), [](StringRef name) {
           return name.empty() || name.starts_with("GCC:") || name.starts_with("Linker:");
         });
}

bool IsGuarded(const ELF64LEFile& file) {
  // After the note's header and name come properties: a type, a size, and data padded to 8 bytes.
  StringRef rest = BytesOf(file, FindSection(file, ".note.gnu.property")).substr(16);
  while (rest.size() >= 12) {
    const auto word = [&](int index) {
      return llvm::support::endian::read32le(&rest.data()[index]);
    };
    if (word(0) == elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND)
      return (word(8) & elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI) != 0;
    rest = rest.substr(8 + llvm::alignTo(word(4), 8));
  }
  return false;
}

std::vector<CodeRange> SelectObjects(StringRef record, const Selection& selects) {
  std::vector<CodeRange> selected;
  records::LinkHeader header{};
  if (record.size() <= sizeof header || record.back() != '\0') return selected;
  std::memcpy(&header, record.data(), sizeof header);
  record = record.drop_front(sizeof header);
  if (header.range_count > record.size() / sizeof(records::LinkedRange)) return selected;
  const StringRef names = record.drop_front(header.range_count * sizeof(records::LinkedRange));
  for (uint64_t i = 0; i < header.range_count; ++i) {
    records::LinkedRange range{};
    std::memcpy(&range, record.data() + i * sizeof range, sizeof range);
    const StringRef archive = names.substr(range.archive).split('\0').first;
    const StringRef object = names.substr(range.object).split('\0').first;
    const bool is_system = range.provenance == records::Provenance::kSystem ||
                           records::IsExemptByName(archive) || records::IsExemptByName(object);
    if (range.provenance != records::Provenance::kInstrumented &&
        selects(archive, object, is_system)) {
      selected.push_back({range.begin, range.end});
    }
  }
  return selected;
}

void ReadAssembly(const ELF64LEFile& file, Image& image) {
  using records::AssemblyMark;
  for (const SectionHeader& section : OrEmpty(file.sections())) {
    if (NameOf(file, section) != StringRef(records::kMarkSection)) continue;
    const StringRef bytes = BytesOf(file, &section);
    for (size_t at = 0; at + sizeof(AssemblyMark) <= bytes.size(); at += sizeof(AssemblyMark)) {
      AssemblyMark mark{};
      std::memcpy(&mark, bytes.data() + at, sizeof mark);
      const uint64_t begin = section.sh_addr + at + mark.begin;
      const CodeRange range{llvm::alignTo(begin, 4), llvm::alignDown(begin + mark.size, 4)};
      if ((mark.flags & AssemblyMark::kEntry) != 0) {
        image.entries.push_back(begin + mark.size);
      } else if (range.begin < range.end && image.Holds(range.begin) &&
                 image.Holds(range.end - 4)) {
        image.assembly.push_back({range, mark.flags});
        image.selected.push_back(range);
      }
    }
  }
}

void JoinOverlaps(std::vector<CodeRange>& ranges) {
  std::ranges::sort(ranges, {}, &CodeRange::begin);
  std::vector<CodeRange> joined;
  for (const CodeRange& range : ranges) {
    if (joined.empty() || joined.back().end <= range.begin) joined.push_back(range);
    joined.back().end = std::max(joined.back().end, range.end);
  }
  ranges = std::move(joined);
}

// A part that the compiler split off has its frame from its first instruction on.
bool StartsWithNoFrame(const llvm::dwarf::FDE& entry) {
  using namespace llvm::dwarf;
  for (const CFIProgram::Instruction& instruction : entry.cfis()) {
    if (llvm::is_contained(
            {DW_CFA_advance_loc, DW_CFA_advance_loc1, DW_CFA_advance_loc2, DW_CFA_advance_loc4},
            instruction.Opcode)) {
      break;
    }
    if (instruction.Opcode != DW_CFA_nop) return false;
  }
  return true;
}

llvm::Error ReadFunctions(const ELF64LEFile& file, Image& image) {
  const SectionHeader* section = FindSection(file, ".eh_frame");
  if (section == nullptr) return llvm::Error::success();
  llvm::DWARFDebugFrame table(llvm::Triple::aarch64, /*IsEH=*/true, section->sh_addr);
  if (llvm::Error error = table.parse({BytesOf(file, section), /*IsLittleEndian=*/true, 8}))
    return error;
  for (const llvm::dwarf::FrameEntry& each : table) {
    const auto* entry = llvm::dyn_cast<llvm::dwarf::FDE>(&each);
    if (entry == nullptr || !image.Holds(entry->getInitialLocation())) continue;
    const uint64_t begin = entry->getInitialLocation();
    image.functions.push_back({{begin, begin + entry->getAddressRange()},
                               StartsWithNoFrame(*entry),
                               entry->getLSDAAddress().has_value()});
  }
  std::ranges::sort(image.functions, {}, [](const Function& each) { return each.range.begin; });
  return llvm::Error::success();
}

void ReadSymbols(const ELF64LEFile& file, const SectionHeader* table, Image& image) {
  if (table == nullptr) return;
  const StringRef names = OrEmpty(file.getStringTableForSymtab(*table));
  const auto sections = OrEmpty(file.sections());
  struct Mapping {
    bool is_code = true;
    uint64_t section_end = 0;
  };
  std::map<uint64_t, Mapping> mappings;
  for (const ELF64LEFile::Elf_Sym& symbol : OrEmpty(file.symbols(table))) {
    if (symbol.isUndefined() || symbol.st_shndx >= sections.size()) continue;
    const SectionHeader& section = sections[symbol.st_shndx];
    if ((section.sh_flags & elf::SHF_EXECINSTR) == 0) continue;
    const StringRef name = OrEmpty(symbol.getName(names)).split('.').first;
    if (symbol.getType() == elf::STT_FUNC || symbol.getType() == elf::STT_GNU_IFUNC) {
      image.entries.push_back(symbol.st_value);
    } else if (symbol.getType() == elf::STT_OBJECT) {
      image.marked_data.push_back({symbol.st_value, symbol.st_value + symbol.st_size});
      image.pointed_to.push_back(symbol.st_value);
    } else if (name == "$x" || name == "$d") {
      Mapping& mapping = mappings[symbol.st_value];
      mapping = {mapping.is_code && name == "$x", section.sh_addr + section.sh_size};
    } else if (symbol.getType() == elf::STT_NOTYPE && symbol.isExternal()) {
      image.exported_labels.push_back(symbol.st_value);
    }
  }
  for (auto next = mappings.begin(); next != mappings.end();) {
    const auto& [begin, mapping] = *next++;
    (mapping.is_code ? image.marked_code : image.marked_data)
        .push_back({begin, std::min(next != mappings.end() ? next->first : UINT64_MAX,
                                    mapping.section_end)});
  }
}

}  // namespace

llvm::Expected<ModuleImage> ReadModule(const ELF64LEObjectFile& object, const Selection& selects,
                                       bool is_system) {
  const ELF64LEFile& file = object.getELFFile();
  ModuleImage module{.image = {}, .is_guarded = IsGuarded(file)};
  Image& image = module.image;
  for (const SectionHeader& section : OrEmpty(file.sections())) {
    if ((~section.sh_flags & (elf::SHF_ALLOC | elf::SHF_EXECINSTR)) != 0) continue;
    const StringRef bytes = BytesOf(file, &section);
    image.sections.push_back({section.sh_addr, bytes});
    if (!NameOf(file, section).ends_with("plt") && !bytes.empty())
      image.selected.push_back({section.sh_addr, section.sh_addr + bytes.size()});
  }
  image.is_sanitized = HasUndefinedSymbol(object, "__tsan_init");
  if (const SectionHeader* record = FindSection(file, records::kLinkSection)) {
    image.selected = SelectObjects(BytesOf(file, record), selects);
    module.kind = PlanKind::kPart;
  } else if (HasUndefinedSymbol(object, "__racegate_module_init") || !selects({}, {}, is_system)) {
    image.selected.clear();
    module.kind = PlanKind::kPart;
  } else if (OrEmpty(file.sections()).empty()) {
    return llvm::createStringError("it has no section headers");
  } else if (FindSection(file, ".go.buildinfo") != nullptr) {
    return llvm::createStringError("Go's stacks are too small for the checks");
  } else {
    module.kind = image.is_sanitized ? PlanKind::kPart : PlanKind::kWhole;
  }
  ReadAssembly(file, image);
  if (image.selected.empty()) return ModuleImage();
  JoinOverlaps(image.selected);
  image.imports = ReadImports(file);
  image.is_all_by_gcc = IsAllByGcc(file);
  return module;
}

llvm::Error ReadEvidence(const ELF64LEObjectFile& object, Image& image) {
  const ELF64LEFile& file = object.getELFFile();
  for (const StringRef table : {".symtab", ".dynsym"})
    ReadSymbols(file, FindSection(file, table), image);
  // A linker may give a library the start of its code as an entry point, whatever is there.
  if (FindSection(file, ".interp") != nullptr) image.entries.push_back(file.getHeader().e_entry);
  ForEachDynamicRelocation(file, [&](const ELF64LEFile::Elf_Rela& relocation) {
    if (relocation.getType(false) == elf::R_AARCH64_RELATIVE && image.Holds(relocation.r_addend))
      image.pointed_to.push_back(relocation.r_addend);
  });
  return ReadFunctions(file, image);
}

}  // namespace racegate::patching
