#include "analyzer/runtime/modules/module_symbols.h"

#include <elf.h>

#include <cstring>
#include <string_view>

#include "analyzer/abi/library_fit.h"
#include "analyzer/runtime/modules/dynamic_symbols.h"
#include "analyzer/runtime/modules/find_object.h"
#include "analyzer/runtime/modules/module_file.h"

namespace racegate::runtime {

ModuleSymbols::ModuleSymbols(const Module& module) : module_(module) {
  const link_map* object = LinkMapAt(module.begin);
  if (object == nullptr) return;
  const DynamicSymbols symbols(*object);
  for (const Elf64_Sym& symbol : symbols.All()) {
    if (symbol.st_shndx != SHN_UNDEF) {
      AddIfFunction(symbol, symbols.NameOf(symbol));
    } else if (symbol.st_name != 0 && ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT) {
      const char* version = symbols.NeededVersionOf(symbol);
      calls_.push_back(
          {symbols.NameOf(symbol), /*is_imported=*/true, version != nullptr ? version : ""});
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

void ModuleSymbols::AddIfFunction(const Elf64_Sym& symbol, std::string_view name) {
  using enum DefinedFunction::Binding;
  if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return;
  const int binding = ELF64_ST_BIND(symbol.st_info);
  functions_.push_back({name, module_.bias + symbol.st_value, symbol.st_size,
                        binding == STB_LOCAL    ? kLocal
                        : binding == STB_GLOBAL ? kGlobal
                                                : kWeak});
}

}  // namespace racegate::runtime
