#include "analyzer/instrument/assembly/data_check.h"

#include <elf.h>

#include <algorithm>
#include <map>
#include <vector>

namespace racegate::assembly {
namespace {

template <typename T>
std::vector<T> ArrayOf(std::string_view bytes) {
  std::vector<T> items(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(items.data()), items.size() * sizeof(T));
  return items;
}

// A place from which the program may read.
struct Place {
  uint64_t offset;
  std::string_view name;  // Of a symbol there, if any.
  std::string_view rest;  // To the end of the section.
  std::string_view data;  // The part of `rest` that is data of this place; empty at an instruction.
};

class Object {
 public:
  explicit Object(std::string_view file) : file_(file) {
    const Elf64_Ehdr header = ArrayOf<Elf64_Ehdr>(file.substr(0, sizeof(Elf64_Ehdr)))[0];
    for (const Elf64_Shdr& each : ArrayOf<Elf64_Shdr>(file.substr(header.e_shoff))) {
      sections_.push_back({.header = each});
    }
    names_ = Contents(sections_[header.e_shstrndx]);  // LLVM writes one table for all names.
    for (const Section& section : sections_) {
      if (section.header.sh_type == SHT_SYMTAB) symbols_ = ArrayOf<Elf64_Sym>(Contents(section));
    }
    ReadSymbols();
    for (const Section& section : sections_) {
      if (section.header.sh_type == SHT_RELA) ReadRelocations(section);
    }
    for (Section& section : sections_) ReadInstructions(section);
  }

  // By the name of their section, in order.
  std::map<std::string_view, std::vector<Place>> Places() const {
    std::map<std::string_view, std::vector<Place>> places;
    for (const Section& section : sections_) {
      if (!IsLoaded(section)) continue;
      const std::string_view bytes = Contents(section);
      std::vector<Place>& list = places[NameAt(section.header.sh_name)];
      if ((section.header.sh_flags & SHF_EXECINSTR) == 0) {
        list.push_back({0, "", bytes, bytes});
        continue;
      }
      for (auto next = section.taken.begin(); next != section.taken.end();) {
        const auto [offset, load_size] = *next++;
        if (offset >= bytes.size()) break;
        std::string_view data = bytes.substr(offset, DataEnd(section, offset) - offset);
        if (load_size != 0) {
          data = data.substr(0, load_size);
        } else if (next != section.taken.end() && next->second != 0 &&
                   next->first < offset + data.size()) {
          // A literal pool begins with padding, which depends on the size of the code.
          data = data.substr(0, next->first - offset);
          for (int i = 0; i < 7 && data.size() > 1 && data.back() == 0; ++i) data.remove_suffix(1);
        }
        const auto name = section.labels.find(offset);
        list.push_back(
            {offset, name == section.labels.end() ? "" : name->second, bytes.substr(offset), data});
      }
    }
    return places;
  }

  std::vector<Distance> Distances() const {
    for (const Section& section : sections_) {
      if (NameAt(section.header.sh_name) == kDistanceSection) {
        return ArrayOf<Distance>(Contents(section));
      }
    }
    return {};
  }

 private:
  struct Section {
    Elf64_Shdr header;
    std::map<uint64_t, bool> is_data_from = {};
    std::map<uint64_t, std::string_view> labels = {};
    std::map<uint64_t, uint32_t> taken = {};  // Offsets, each with its size if it is a literal.
    std::vector<uint64_t> functions = {};
  };

  std::string_view NameAt(uint32_t offset) const { return &names_[offset]; }

  std::string_view Contents(const Section& section) const {
    return file_.substr(section.header.sh_offset, section.header.sh_size);
  }

  // Unwind tables describe the code, and rightly change with it.
  bool IsLoaded(const Section& section) const {
    return (section.header.sh_flags & SHF_ALLOC) != 0 && section.header.sh_type != SHT_NOBITS &&
           !IsOneOf(NameAt(section.header.sh_name), {".eh_frame", ".sframe"});
  }

  Section* HomeOf(const Elf64_Sym& symbol) {
    const size_t count = std::min<size_t>(sections_.size(), SHN_LORESERVE);
    return symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < count ? &sections_[symbol.st_shndx]
                                                                   : nullptr;
  }

  static uint64_t DataEnd(const Section& section, uint64_t offset) {
    auto next = section.is_data_from.upper_bound(offset);
    if (next == section.is_data_from.begin() || !std::prev(next)->second ||
        std::ranges::count(section.functions, offset) != 0) {
      return offset;
    }
    while (next != section.is_data_from.end() && next->second) ++next;
    return next == section.is_data_from.end() ? section.header.sh_size : next->first;
  }

  void ReadSymbols() {
    for (const Elf64_Sym& symbol : symbols_) {
      Section* section = HomeOf(symbol);
      if (section == nullptr) continue;
      const std::string_view name = NameAt(symbol.st_name);
      if (IsOneOf(name.substr(0, name.find('.')), {"$d", "$x"})) {
        section->is_data_from[symbol.st_value] = name[1] == 'd';
      } else if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) {
        section->functions.push_back(symbol.st_value);
      } else {
        if (ELF64_ST_BIND(symbol.st_info) != STB_LOCAL) section->taken[symbol.st_value] = 0;
        section->labels[symbol.st_value] = name;
      }
    }
  }

  void ReadRelocations(const Section& table) {
    if (!IsLoaded(sections_[table.header.sh_info])) return;
    for (const Elf64_Rela& relocation : ArrayOf<Elf64_Rela>(Contents(table))) {
      const uint32_t type = ELF64_R_TYPE(relocation.r_info);
      const bool branches = type >= R_AARCH64_TSTBR14 && type <= R_AARCH64_CALL26;
      const Elf64_Sym& symbol = symbols_[ELF64_R_SYM(relocation.r_info)];
      Section* section = HomeOf(symbol);
      if (section != nullptr && !branches)
        section->taken[symbol.st_value + relocation.r_addend] = 0;
    }
  }

  // Within a section, adr and literal loads need no relocation.
  void ReadInstructions(Section& section) const {
    for (auto run = section.is_data_from.begin(); run != section.is_data_from.end();) {
      uint64_t offset = run->first;
      if ((run++)->second) continue;
      const uint64_t end = run == section.is_data_from.end() ? section.header.sh_size : run->first;
      for (const uint32_t word :
           ArrayOf<uint32_t>(Contents(section).substr(offset, end - offset))) {
        const int64_t distance = int64_t{static_cast<int32_t>(word << 8) >> 13} * 4;
        if ((word & 0x9f000000) == 0x10000000) {  // adr
          section.taken[offset + distance + (word >> 29 & 3)] = 0;
        } else if ((word & 0x3b000000) == 0x18000000 && word >> 30 != 3) {  // ldr, ldrsw
          const uint32_t size = word >> 24 == 0x98 ? 4 : 4 << (word >> 30);
          section.taken.try_emplace(offset + distance, size);
        }
        offset += 4;
      }
    }
  }

  std::string_view file_;
  std::string_view names_;
  std::vector<Section> sections_;
  std::vector<Elf64_Sym> symbols_;
};

std::string Complaint(const Source& source, std::string_view section, const Place& place) {
  std::string text = "instrumenting " + source.name + " would change its data";
  if (!place.name.empty() && !place.name.starts_with(".Ltmp")) text.append(" at ") += place.name;
  if (!source.is_block) text.append(" in section ") += section;
  return text +
         ". If those bytes are instructions, write them with .inst; if they are data among "
         "instructions, move them to .rodata\n";
}

std::string ComparePlaces(const Lister& lister, const Source& plain, const Object& before,
                          const Source& instrumented) {
  auto wanted = before.Places();
  for (auto& [section, places] : wanted) {
    std::erase_if(places, [](const Place& place) { return place.data.empty(); });
  }
  std::erase_if(wanted, [](const auto& entry) { return entry.second.empty(); });
  if (wanted.empty()) return "";

  const Assembled after = lister.Assemble(instrumented, Padding::kLeast);
  if (after.object.empty()) return "cannot assemble " + plain.name + " with hooks\n" + after.errors;
  auto found = Object(after.object).Places();
  for (const auto& [section, places] : wanted) {
    // Hooks take addresses of their own, so the places are among others, in the same order.
    const std::vector<Place>& candidates = found[section];
    auto next = candidates.begin();
    for (const Place& place : places) {
      next = std::find_if(next, candidates.end(),
                          [&](const Place& each) { return each.rest.starts_with(place.data); });
      if (next == candidates.end()) return Complaint(plain, section, place) + after.errors;
      ++next;
    }
  }
  return "";
}

// Whether a jump through a register closely follows the sign extension of so many bits.
bool JumpsBySigned(const Listing& listing, uint64_t bits) {
  constexpr int kClose = 16;
  int since = kClose;
  for (const Statement& statement : listing.statements) {
    const std::string_view text = statement.instruction;
    if (text.empty()) continue;
    if (StartsWithOneOf(text, {"br\t", "blr\t"}) && since < kClose) return true;
    const bool extends = text.starts_with(bits == 8 ? "ldrsb" : "ldrsh") ||
                         text.find(bits == 8 ? "sxtb" : "sxth") != text.npos;
    since = extends ? 0 : since + 1;
  }
  return false;
}

// AArch64's assembler cuts such a value to size without a word.
std::string CompareDistances(const Lister& lister, const Source& plain, const Object& before,
                             const Source& instrumented) {
  const std::vector<Distance> wanted = before.Distances();
  if (wanted.empty()) return "";
  const Assembled after = lister.Assemble(instrumented, Padding::kAsWritten);
  if (after.object.empty()) return "cannot assemble " + plain.name + " with hooks\n" + after.errors;
  const std::vector<Distance> found = Object(after.object).Distances();
  const Listing listing = lister.List(plain);
  const bool is_signed[] = {JumpsBySigned(listing, 8), JumpsBySigned(listing, 16)};
  for (size_t i = 0; i < std::min(wanted.size(), found.size()); ++i) {
    const uint64_t bits = wanted[i].bits;
    const int64_t half = int64_t{1} << (bits - 1);
    const auto fits = [half](int64_t value, int64_t end) { return value >= -half && value < end; };
    const int64_t end = is_signed[bits / 16] && wanted[i].value < half ? half : 2 * half;
    if (fits(wanted[i].value, end) && !fits(found[i].value, end)) {
      return "instrumenting " + plain.name + " would make a distance between labels grow from " +
             std::to_string(wanted[i].value) + " to " + std::to_string(found[i].value) +
             ", which its " + (bits == 8 ? ".byte" : ".hword") +
             " cannot hold. Give that table wider entries\n";
    }
  }
  return "";
}

}  // namespace

std::string CheckData(const Lister& lister, const Source& plain, std::string_view instrumented) {
  const Assembled assembled = lister.Assemble(plain, Padding::kLeast);
  if (assembled.object.empty()) return "cannot assemble " + plain.name + "\n" + assembled.errors;
  const Object before(assembled.object);
  Source source = plain;
  source.text = instrumented;
  const std::string error = ComparePlaces(lister, plain, before, source);
  return error.empty() ? CompareDistances(lister, plain, before, source) : error;
}

}  // namespace racegate::assembly
