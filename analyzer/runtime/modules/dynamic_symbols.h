// The dynamic symbols of a loaded object, read where the loader mapped them. Unlike dlsym, this
// takes no lock, allocates nothing, and leaves the thread's dlerror alone.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_DYNAMIC_SYMBOLS_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_DYNAMIC_SYMBOLS_H_

#include <elf.h>
#include <link.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace racegate::runtime {

class DynamicSymbols {
 public:
  // For Find: the version that a new link would take, or whichever there is.
  static constexpr std::string_view kDefaultVersion = "@@";
  static constexpr std::string_view kAnyVersion = "*";

  explicit DynamicSymbols(const link_map& object);

  std::string_view Soname() const;
  bool Needs(std::string_view soname) const;

  // A definition, or null. An object without versions has every one.
  const Elf64_Sym* Find(std::string_view name, std::string_view version = kDefaultVersion) const;

  std::span<const Elf64_Sym> Definitions() const;
  // Those too that the object only refers to.
  std::span<const Elf64_Sym> All() const;

  // Those of data, and those of calls.
  std::array<std::span<const Elf64_Rela>, 2> Relocations() const;
  const Elf64_Sym& SymbolOf(const Elf64_Rela& relocation) const {
    return symbols_[ELF64_R_SYM(relocation.r_info)];
  }
  // The version that a reference asks of another object, or null.
  const char* NeededVersionOf(const Elf64_Sym& symbol) const;

  std::string_view NameOf(const Elf64_Sym& symbol) const { return names_ + symbol.st_name; }
  // Empty if the definition has none.
  std::string_view VersionOf(const Elf64_Sym& symbol) const;
  bool IsDefaultVersion(const Elf64_Sym& symbol) const;
  // For an indirect function, the one that its resolver picks.
  void* AddressOf(const Elf64_Sym& symbol) const;

 private:
  struct GnuHash;

  uint64_t Number(int64_t tag) const;
  template <typename Element>
  const Element* Table(int64_t tag) const;

  const link_map& object_;
  const Elf64_Sym* symbols_;
  const char* names_;
  const Elf64_Half* versions_;
  const GnuHash* hash_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_DYNAMIC_SYMBOLS_H_
