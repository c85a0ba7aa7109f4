#include "analyzer/runtime/modules/module_symbols.h"

#include <elf.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <string_view>

#include "analyzer/abi/library_fit.h"
#include "analyzer/runtime/modules/module_file.h"

namespace racegate::runtime {

namespace {

// Null if the module has no such table.
template <typename Entry>
const Entry* DynamicTable(const Module& module, Elf64_Sxword tag) {
  for (const Elf64_Phdr& segment : SegmentsOf(module)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (auto* entry = std::bit_cast<const Elf64_Dyn*>(module.bias + segment.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      // The loader relocates some of these in place.
      const uintptr_t address = entry->d_un.d_ptr;
      if (entry->d_tag == tag)
        return std::bit_cast<const Entry*>(address < module.bias ? module.bias + address : address);
    }
  }
  return nullptr;
}

// Only the hash tables tell it.
size_t CountDynamicSymbols(const Module& module) {
  if (const auto* table = DynamicTable<uint32_t>(module, DT_HASH)) return table[1];
  const auto* table = DynamicTable<uint32_t>(module, DT_GNU_HASH);
  if (table == nullptr) return 0;
  const uint32_t first_hashed = table[1];
  const std::span buckets(table + 4 + size_t{2} * table[2], table[0]);
  uint32_t last = buckets.empty() ? 0 : std::ranges::max(buckets);
  if (last < first_hashed) return first_hashed;
  const uint32_t* chains = buckets.data() + buckets.size();
  while ((chains[last - first_hashed] & 1) == 0) ++last;
  return last + 1;
}

template <typename Entry>
const Entry* EntryAfter(const void* entry, uint32_t distance) {
  return distance != 0 ? std::bit_cast<const Entry*>(Address(entry) + distance) : nullptr;
}

// The offset of the version's name. That is zero, and the name empty, if there is none.
uint32_t FindNeededVersion(const Elf64_Verneed* need, Elf64_Versym number) {
  for (; need != nullptr; need = EntryAfter<Elf64_Verneed>(need, need->vn_next)) {
    for (auto* each = EntryAfter<Elf64_Vernaux>(need, need->vn_aux); each != nullptr;
         each = EntryAfter<Elf64_Vernaux>(each, each->vna_next)) {
      if (each->vna_other == number) return each->vna_name;
    }
  }
  return 0;
}

}  // namespace

ModuleSymbols::ModuleSymbols(const Module& module) : module_(module) {
  const auto* symbols = DynamicTable<Elf64_Sym>(module, DT_SYMTAB);
  const auto* names = DynamicTable<char>(module, DT_STRTAB);
  const auto* versions = DynamicTable<Elf64_Versym>(module, DT_VERSYM);
  const auto* needs = DynamicTable<Elf64_Verneed>(module, DT_VERNEED);
  if (symbols == nullptr || names == nullptr) return;
  const size_t count = CountDynamicSymbols(module);
  functions_.reserve(count);
  for (size_t index = 1; index < count; ++index) {
    const Elf64_Sym& symbol = symbols[index];
    if (symbol.st_shndx != SHN_UNDEF) {
      AddIfFunction(symbol, names + symbol.st_name);
    } else if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT) {
      const uint32_t version = versions != nullptr ? FindNeededVersion(needs, versions[index]) : 0;
      calls_.push_back({names + symbol.st_name, /*is_imported=*/true, names + version});
    }
  }
}

bool ModuleSymbols::ReadFile() {
  const ModuleFile file(module_);
  called_names_ = file.Section(abi::kLibraryCallsSection);
  for (size_t at = 0; at < called_names_.size(); at += calls_.back().name.size() + 1)
    calls_.push_back({&called_names_[at], /*is_imported=*/false, {}});

  const base::String table = file.Section(".symtab");
  if (table.empty()) return false;
  function_names_ = file.Section(".strtab");
  functions_.clear();
  for (size_t at = 0; at + sizeof(Elf64_Sym) <= table.size(); at += sizeof(Elf64_Sym)) {
    Elf64_Sym symbol;
    std::memcpy(&symbol, &table[at], sizeof symbol);
    if (symbol.st_shndx != SHN_UNDEF && symbol.st_name < function_names_.size())
      AddIfFunction(symbol, &function_names_[symbol.st_name]);
  }
  return true;
}

void ModuleSymbols::AddIfFunction(const Elf64_Sym& symbol, const char* name) {
  using enum DefinedFunction::Binding;
  if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return;
  const int binding = ELF64_ST_BIND(symbol.st_info);
  functions_.push_back({name, module_.bias + symbol.st_value, symbol.st_size,
                        binding == STB_LOCAL    ? kLocal
                        : binding == STB_GLOBAL ? kGlobal
                                                : kWeak});
}

}  // namespace racegate::runtime
