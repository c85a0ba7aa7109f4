#include "analyzer/runtime/modules/dynamic_symbols.h"

#include <sys/auxv.h>

#include <algorithm>
#include <bit>

#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

namespace {

constexpr Elf64_Half kHiddenVersion = 0x8000;

// A distance of zero ends a list.
template <typename Entry>
const Entry* NextInList(const void* entry, uint32_t distance) {
  return distance != 0 ? std::bit_cast<const Entry*>(Address(entry) + distance) : nullptr;
}

}  // namespace

// A bucket's symbols are neighbours, and the last has an odd word in the chain.
struct DynamicSymbols::GnuHash {
  std::span<const uint32_t> Buckets() const {
    return {std::bit_cast<const uint32_t*>(Address(this + 1) + filter_words * sizeof(uint64_t)),
            bucket_count};
  }
  // One past the last symbol of the bucket that begins with `symbol`.
  uint32_t EndOf(uint32_t symbol) const {
    const uint32_t* chain = Buckets().data() + bucket_count;
    while (chain[symbol - first_symbol] % 2 == 0) ++symbol;
    return symbol + 1;
  }

  uint32_t bucket_count;
  uint32_t first_symbol;
  uint32_t filter_words;
  uint32_t filter_shift;
};

uint64_t DynamicSymbols::Number(int64_t tag) const {
  for (const Elf64_Dyn* entry = object_.l_ld; entry != nullptr && entry->d_tag != DT_NULL;
       ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

template <typename Element>
const Element* DynamicSymbols::Table(int64_t tag) const {
  // The loader has added the object's base to some addresses, and not to others.
  const uint64_t address = Number(tag);
  if (address == 0) return nullptr;
  return std::bit_cast<const Element*>(address + (address < object_.l_addr ? object_.l_addr : 0));
}

DynamicSymbols::DynamicSymbols(const link_map& object)
    : object_(object),
      symbols_(Table<Elf64_Sym>(DT_SYMTAB)),
      names_(Table<char>(DT_STRTAB)),
      versions_(Table<Elf64_Half>(DT_VERSYM)),
      hash_(Table<GnuHash>(DT_GNU_HASH)) {}

std::string_view DynamicSymbols::Soname() const {
  return names_ != nullptr ? names_ + Number(DT_SONAME) : "";
}

bool DynamicSymbols::Needs(std::string_view soname) const {
  for (const Elf64_Dyn* entry = object_.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED && soname == names_ + entry->d_un.d_val) return true;
  }
  return false;
}

std::span<const Elf64_Sym> DynamicSymbols::Definitions() const {
  if (hash_ == nullptr) {
    const auto* old_hash = Table<uint32_t>(DT_HASH);
    return {symbols_, old_hash != nullptr ? old_hash[1] : 0};
  }
  const uint32_t last = std::ranges::max(hash_->Buckets());
  if (last == 0) return {};
  return {symbols_ + hash_->first_symbol, symbols_ + hash_->EndOf(last)};
}

std::span<const Elf64_Sym> DynamicSymbols::All() const {
  if (const std::span<const Elf64_Sym> defined = Definitions(); !defined.empty())
    return {symbols_, defined.data() + defined.size()};
  // An empty hash table does not say how many symbols come before it.
  size_t count = 0;
  for (const std::span<const Elf64_Rela> table : Relocations()) {
    for (const Elf64_Rela& relocation : table)
      count = std::max<size_t>(count, ELF64_R_SYM(relocation.r_info) + 1);
  }
  return {symbols_, count};
}

const Elf64_Sym* DynamicSymbols::Find(std::string_view name, std::string_view version) const {
  std::span<const Elf64_Sym> candidates;
  if (hash_ == nullptr) {
    candidates = Definitions();
  } else {
    uint32_t hash = 5381;
    for (const unsigned char letter : name) hash = hash * 33 + letter;
    if (const uint32_t first = hash_->Buckets()[hash % hash_->bucket_count]; first != 0)
      candidates = {symbols_ + first, symbols_ + hash_->EndOf(first)};
  }
  for (const Elf64_Sym& symbol : candidates) {
    if (symbol.st_shndx == SHN_UNDEF || NameOf(symbol) != name) continue;
    if (version == kDefaultVersion
            ? IsDefaultVersion(symbol)
            : version == kAnyVersion || VersionOf(symbol).empty() || VersionOf(symbol) == version) {
      return &symbol;
    }
  }
  return nullptr;
}

std::array<std::span<const Elf64_Rela>, 2> DynamicSymbols::Relocations() const {
  return {std::span(Table<Elf64_Rela>(DT_RELA), Number(DT_RELASZ) / sizeof(Elf64_Rela)),
          std::span(Table<Elf64_Rela>(DT_JMPREL), Number(DT_PLTRELSZ) / sizeof(Elf64_Rela))};
}

const char* DynamicSymbols::NeededVersionOf(const Elf64_Sym& symbol) const {
  if (versions_ == nullptr) return nullptr;
  for (const auto* file = Table<Elf64_Verneed>(DT_VERNEED); file != nullptr;
       file = NextInList<Elf64_Verneed>(file, file->vn_next)) {
    for (const auto* version = NextInList<Elf64_Vernaux>(file, file->vn_aux); version != nullptr;
         version = NextInList<Elf64_Vernaux>(version, version->vna_next)) {
      if (version->vna_other == (versions_[&symbol - symbols_] & ~kHiddenVersion))
        return names_ + version->vna_name;
    }
  }
  return nullptr;
}

bool DynamicSymbols::IsDefaultVersion(const Elf64_Sym& symbol) const {
  return versions_ == nullptr || (versions_[&symbol - symbols_] & kHiddenVersion) == 0;
}

std::string_view DynamicSymbols::VersionOf(const Elf64_Sym& symbol) const {
  const int index = versions_ != nullptr ? versions_[&symbol - symbols_] & ~kHiddenVersion : 0;
  const auto* version = Table<Elf64_Verdef>(DT_VERDEF);
  if (index <= VER_NDX_GLOBAL || version == nullptr) return {};
  while (version->vd_ndx != index) {
    if (version->vd_next == 0) return {};
    version = std::bit_cast<const Elf64_Verdef*>(Address(version) + version->vd_next);
  }
  return names_ + std::bit_cast<const Elf64_Verdaux*>(Address(version) + version->vd_aux)->vda_name;
}

void* DynamicSymbols::AddressOf(const Elf64_Sym& symbol) const {
  const uintptr_t address = object_.l_addr + symbol.st_value;
  if (ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC) return std::bit_cast<void*>(address);
  return std::bit_cast<void* (*)(uint64_t, void*)>(address)(getauxval(AT_HWCAP), nullptr);
}

}  // namespace racegate::runtime
