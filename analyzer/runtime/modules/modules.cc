#include "analyzer/runtime/modules/modules.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <cstdio>
#include <cstring>

#include "analyzer/base/allocator.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/runtime/api/libraries.h"
#include "analyzer/runtime/modules/known_calls.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

constinit std::atomic<uint64_t> module_generation{0};

namespace {

using records::Coverage;

constinit std::atomic<uint64_t> registrations{0};

// A list that only grows. An unloaded module stays in it with no coverage.
struct Covered {
  std::atomic<uintptr_t> begin;
  std::atomic<uintptr_t> end;
  const Module* module;  // Null for generated code.
  Covered* next;
};

constinit base::SpinLock modules_lock;
constinit base::Lazy<base::HashMap<uintptr_t, Module*>> loaded;  // By their first address.
constinit std::atomic<Covered*> covered{nullptr};

bool IsProgram(const link_map& map) { return map.l_name[0] == '\0'; }

// Where a program's segments leave holes, the loader describes each segment by itself.
const Elf64_Ehdr* HeaderOf(const dl_find_object& object) {
  const uintptr_t address = IsProgram(*object.dlfo_link_map)
                                ? getauxval(AT_PHDR) & -getauxval(AT_PAGESZ)
                                : Address(object.dlfo_map_start);
  const auto* header = std::bit_cast<const Elf64_Ehdr*>(address);
  return std::memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 ? header : nullptr;
}

std::span<const Elf64_Phdr> SegmentsAt(const Elf64_Ehdr* header) {
  if (header == nullptr) return {};
  return {std::bit_cast<const Elf64_Phdr*>(Address(header) + header->e_phoff), header->e_phnum};
}

base::String BuildIdOf(const dl_find_object& object) {
  for (const Elf64_Phdr& segment : SegmentsAt(HeaderOf(object))) {
    if (segment.p_type != PT_NOTE) continue;
    const uintptr_t alignment = std::max<uintptr_t>(segment.p_align, 4);
    const auto aligned = [&](uintptr_t at) { return (at + alignment - 1) & -alignment; };
    const uintptr_t begin = object.dlfo_link_map->l_addr + segment.p_vaddr;
    for (uintptr_t at = begin; at + sizeof(Elf64_Nhdr) <= begin + segment.p_memsz;) {
      const auto& note = *std::bit_cast<const Elf64_Nhdr*>(at);
      const uintptr_t content = aligned(at + sizeof note + note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU) {
        return {std::bit_cast<const char*>(content), note.n_descsz};
      }
      at = aligned(content + note.n_descsz);
    }
  }
  return {};
}

// Through a descriptor, since an emulator may open another file than the name says.
base::String PathOf(const link_map& map) {
  const char* name = IsProgram(map) ? "/proc/self/exe" : map.l_name;
  const long file = base::SystemCall(SYS_openat, AT_FDCWD, name, O_RDONLY | O_CLOEXEC);
  if (file < 0) return name;
  char link[40];
  std::snprintf(link, sizeof link, "/proc/self/fd/%ld", file);
  base::String path(PATH_MAX, '\0');
  const long length = base::SystemCall(SYS_readlinkat, AT_FDCWD, link, path.data(), path.size());
  base::SystemCall(SYS_close, file);
  return length > 0 ? path.substr(0, length) : name;
}

}  // namespace

Module* FindModule(uintptr_t address) {
  dl_find_object object{};
  if (_dl_find_object(std::bit_cast<void*>(address), &object) != 0) return nullptr;
  const std::lock_guard hold(modules_lock);
  Module*& module = (*loaded)[Address(object.dlfo_map_start)];
  if (module == nullptr) {
    module = base::New<Module>(Address(object.dlfo_map_start), Address(object.dlfo_map_end),
                               object.dlfo_link_map->l_addr, HeaderOf(object),
                               IsProgram(*object.dlfo_link_map), PathOf(*object.dlfo_link_map),
                               BuildIdOf(object));
  }
  return module;
}

std::span<const Elf64_Phdr> SegmentsOf(const Module& module) { return SegmentsAt(module.header); }

Coverage CoverageOf(Caller caller) {
  const auto address = static_cast<uintptr_t>(caller);
  for (const Covered* entry = covered.load(); entry != nullptr; entry = entry->next) {
    if (address < entry->begin || address >= entry->end) continue;
    const Coverage coverage =
        entry->module != nullptr ? entry->module->coverage.load() : Coverage::kPatched;
    if (coverage != Coverage::kNone) return coverage;
  }
  return Coverage::kNone;
}

bool HasInstrumentedCode() { return covered.load() != nullptr; }

bool SetCoverage(Module& module, Coverage coverage) {
  const std::lock_guard hold(modules_lock);
  // A module with objects of both kinds has the blind spots of GCC's.
  if (module.coverage >= coverage && module.coverage != Coverage::kPatched) return false;
  if (module.coverage.exchange(coverage) == Coverage::kNone) {
    covered = base::New<Covered>(module.begin, module.end, &module, covered.load());
    ++registrations;
  }
  return true;
}

void CoverGeneratedCode(uintptr_t begin, uintptr_t end) {
  const std::lock_guard hold(modules_lock);
  // CoverageOf walks the list, so pages that adjoin share an entry.
  for (Covered* entry = covered.load(); entry != nullptr; entry = entry->next) {
    if (entry->module != nullptr || entry->begin > end || entry->end < begin) continue;
    entry->begin = std::min<uintptr_t>(entry->begin, begin);
    entry->end = std::max<uintptr_t>(entry->end, end);
    return;
  }
  covered = base::New<Covered>(begin, end, nullptr, covered.load());
}

uint64_t ModuleRegistrations() { return registrations; }

base::Vector<Module*> DropUnloadedModules() {
  base::Vector<Module*> unloaded;
  const std::lock_guard hold(modules_lock);
  std::erase_if(*loaded, [&](const auto& entry) {
    dl_find_object object{};
    if (_dl_find_object(std::bit_cast<void*>(entry.first), &object) == 0) return false;
    entry.second->coverage = Coverage::kNone;
    unloaded.push_back(entry.second);
    return true;
  });
  if (!unloaded.empty()) {
    module_generation = base::Mix(module_generation, 1);
    ForgetIndirectCalls();
  }
  return unloaded;
}

bool ConstantsMention(uintptr_t bias, std::span<const Elf64_Phdr> segments, std::string_view text) {
  return std::ranges::any_of(segments, [&](const Elf64_Phdr& segment) {
    // Constants share the first segment with the code, or have one of their own.
    return segment.p_type == PT_LOAD && (segment.p_flags == PF_R || segment.p_offset == 0) &&
           memmem(std::bit_cast<void*>(bias + segment.p_vaddr), segment.p_filesz, text.data(),
                  text.size()) != nullptr;
  });
}

bool ExecutableMentions(std::string_view text) {
  constexpr int kAbsent = 1;
  constexpr int kPresent = 2;
  const auto search = [](dl_phdr_info* executable, size_t, void* data) {
    return ConstantsMention(executable->dlpi_addr, {executable->dlpi_phdr, executable->dlpi_phnum},
                            *static_cast<std::string_view*>(data))
               ? kPresent
               : kAbsent;
  };
  return dl_iterate_phdr(search, &text) == kPresent;
}

bool IsInstrumented(Caller caller) {
  return CoverageOf(caller) != records::Coverage::kNone && !IsLibraryCode(caller);
}

std::string_view ModulePathOf(uintptr_t address) {
  const Scope if_possible;
  const Module* module = FindModule(address);
  return module != nullptr ? module->path : std::string_view();
}

}  // namespace racegate::runtime
