#include "analyzer/runtime/modules/deep_binding.h"

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "analyzer/base/backports/loaded_objects.h"
#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/loader.h"
#include "analyzer/runtime/modules/code_origin.h"
#include "analyzer/runtime/modules/dynamic_symbols.h"
#include "analyzer/runtime/modules/import_slots.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

#if defined(__x86_64__)
constexpr uint32_t kCallSlot = R_X86_64_JUMP_SLOT;
constexpr uint32_t kAddressSlots[] = {R_X86_64_GLOB_DAT, R_X86_64_64};
#else
constexpr uint32_t kCallSlot = R_AARCH64_JUMP_SLOT;
constexpr uint32_t kAddressSlots[] = {R_AARCH64_GLOB_DAT, R_AARCH64_ABS64};
#endif

// The version that stands in for none; see annotations/support/interpose.h.
constexpr const char* kVersionOfModels = "RACEGATE";

void* LookUp(void* scope, const char* name, const char* version) {
  void* found = version != nullptr ? dlvsym(scope, name, version) : nullptr;
  return found != nullptr ? found : dlsym(scope, name);
}

const Module* ModuleOf(const void* address) {
  const Scope if_possible;
  return FindModule(Address(address));
}

// A library that the program has not loaded globally is found by its name.
bool IsForwardedTo(void* function, const char* name, const char* version) {
  if (void* next = LookUp(RTLD_NEXT, name, version)) return next == function;
  const Scope if_possible;
  const Module* module = FindModule(Address(function));
  return module != nullptr && IsSystemOrExempt(*module);
}

}  // namespace

void RestoreInterception(const link_map& module, link_map& opened) {
  const Module* rebound = ModuleOf(module.l_ld);
  if (rebound == nullptr) return;
  const OwnLoaderCalls own_calls;
  const DynamicSymbols own(*base::OwnLinkMap());
  const DynamicSymbols theirs(module);
  for (const std::span<const Elf64_Rela> relocations : theirs.Relocations()) {
    for (const Elf64_Rela& relocation : relocations) {
      const uint32_t type = ELF64_R_TYPE(relocation.r_info);
      if (type != kCallSlot &&
          (std::ranges::count(kAddressSlots, type) == 0 || relocation.r_addend != 0))
        continue;
      const base::String name(theirs.NameOf(theirs.SymbolOf(relocation)));
      const char* version = theirs.NeededVersionOf(theirs.SymbolOf(relocation));
      const Elf64_Sym* interceptor =
          own.Find(name, version != nullptr ? version : kVersionOfModels);
      if (interceptor == nullptr) continue;
      auto** slot = std::bit_cast<void**>(module.l_addr + relocation.r_offset);
      // A call may not have been bound yet.
      void* chosen = type == kCallSlot ? LookUp(&opened, name.c_str(), version) : *slot;
      if (chosen != nullptr && IsForwardedTo(chosen, name.c_str(), version))
        WriteSlot(*rebound, slot, own.AddressOf(*interceptor));
    }
  }
}

}  // namespace racegate::runtime
