#include "analyzer/runtime/machine_code/piece.h"

#include <elf.h>
#include <linux/membarrier.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "analyzer/base/system_call.h"
#include "analyzer/records/stub_branches.h"
#include "analyzer/runtime/modules/code_origin.h"
#include "analyzer/runtime/modules/module_file.h"
#include "analyzer/runtime/records/record_file.h"

namespace racegate::runtime {

namespace {

using records::CodeRange;
using records::Patch;

constexpr uint32_t kBreakpoint = 0xd4200000;

uint32_t& InstructionAt(uintptr_t address) { return *std::bit_cast<uint32_t*>(address); }

uintptr_t PageDown(uintptr_t address) { return address & -static_cast<uintptr_t>(getpagesize()); }
uintptr_t PageUp(uintptr_t address) { return PageDown(address + getpagesize() - 1); }

bool Protect(CodeRange range, int protection) {
  const uintptr_t begin = PageDown(range.begin);
  return base::SystemCall(SYS_mprotect, begin, range.end - begin, protection) == 0;
}

void SyncInstructions(CodeRange range) {
  __builtin___clear_cache(std::bit_cast<char*>(range.begin), std::bit_cast<char*>(range.end));
}

// dlsym would take the loader's lock, which must not happen inside a Scope. Returns 0 for none.
uintptr_t FindOwnFunction(std::string_view name) {
  struct Exports {
    base::String symbols;
    base::String names;
  };
  static constinit base::Lazy<Exports> exports;
  const Module& runtime = *FindModule(reinterpret_cast<uintptr_t>(&FindOwnFunction));
  if (exports->symbols.empty()) {
    const ModuleFile file(runtime);
    *exports = {file.Section(".dynsym"), file.Section(".dynstr")};
  }
  for (const Elf64_Sym& symbol : std::span(reinterpret_cast<Elf64_Sym*>(exports->symbols.data()),
                                           exports->symbols.size() / sizeof(Elf64_Sym))) {
    const size_t end = symbol.st_name + name.size();
    if (end < exports->names.size() && exports->names[end] == '\0' &&
        exports->names.compare(symbol.st_name, name.size(), name) == 0) {
      return runtime.bias + symbol.st_value;
    }
  }
  return 0;
}

// Returns 0 if there is no room that one branch reaches from everywhere in `reach`.
uintptr_t MapNear(CodeRange reach, uintptr_t size) {
  constexpr uintptr_t kStep = 1 << 20;
  constexpr uintptr_t kReach = records::kBranchReach - (64 << 10);
  static constinit uintptr_t latest = 0;
  const uintptr_t lowest = PageUp(std::max(reach.end, kReach + kStep) - kReach);
  const uintptr_t end = PageDown(reach.begin + kReach);
  const auto fits = [&](uintptr_t at) { return at >= lowest && at < end && size <= end - at; };
  const auto map = [&](uintptr_t hint) {
    if (!fits(hint)) return false;
    const long mapped = base::SystemCall(SYS_mmap, hint, size, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    if (fits(mapped)) return latest = mapped, true;
    if (mapped > 0) base::SystemCall(SYS_munmap, mapped, size);
    return false;
  };
  if (map(latest - size)) return latest;
  for (uintptr_t at = PageDown(reach.begin) - size; fits(at); at -= kStep) {
    if (map(at)) return latest;
  }
  // From the far end, since the heap grows from the executable's.
  for (uintptr_t at = end - size; fits(at) && at >= reach.end; at -= kStep) {
    if (map(at)) return latest;
  }
  return 0;
}

void WriteImportSlot(const Module& module, uintptr_t slot, uintptr_t function) {
  bool is_writable = false;
  bool is_sealed = false;
  for (const Elf64_Phdr& segment : SegmentsOf(module)) {
    const CodeRange range{module.bias + segment.p_vaddr,
                          module.bias + segment.p_vaddr + segment.p_memsz};
    is_writable |=
        segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0 && range.Contains(slot);
    is_sealed |= segment.p_type == PT_GNU_RELRO &&
                 CodeRange{PageDown(range.begin), PageDown(range.end)}.Contains(slot);
  }
  const CodeRange bytes{slot, slot + sizeof function};
  // A weak function that nothing defines stays so.
  if (!is_writable || *std::bit_cast<uintptr_t*>(slot) == 0 ||
      (is_sealed && !Protect(bytes, PROT_READ | PROT_WRITE))) {
    return;
  }
  *std::bit_cast<uintptr_t*>(slot) = function;
  if (is_sealed) Protect(bytes, PROT_READ);
}

// A report has no file from which to read these instructions.
void RecordGeneratedCode(uintptr_t base, std::span<const Patch> patches) {
  base::Vector<uint64_t> instructions;
  for (const Patch& patch : patches)
    instructions.insert(instructions.end(), {patch.offset, patch.original});
  Record record(records::Type::kGeneratedCode);
  record.Number(records::Tag::kBegin, base);
  record.Packed(records::Tag::kInstructions, instructions);
  record.Write();
}

}  // namespace

std::string_view Piece::Install(Plan& plan, int protection) {
  base_ = plan.header.covered.begin;
  runs_ = std::move(plan.runs);
  patches_ = std::move(plan.patches);
  exits_ = std::move(plan.exits);
  std::string_view failure;
  if (!patches_.empty()) failure = PlaceStubs(plan);
  if (!patches_.empty() && failure.empty()) failure = WriteBranches(protection);
  if (!failure.empty()) {
    UnmapStubs();
  } else if (module_ == nullptr) {
    RecordGeneratedCode(base_, patches_);
    for (const CodeRange& run : runs_)
      snapshot_.append(std::bit_cast<const char*>(run.begin), run.end - run.begin);
  }
  return failure;
}

std::string_view Piece::PlaceStubs(Plan& plan) {
  const uintptr_t size = plan.header.stubs_size;
  const uintptr_t begin = MapNear(plan.header.reach, PageUp(size));
  if (begin == 0) return "there is no room for its checks within the 128 MiB that a branch reaches";
  stubs_ = {begin, begin + size};
  auto* words = std::bit_cast<uint32_t*>(begin);
  if (!plan.ReadStubs(words)) return "racegate run did not answer";
  const auto distance = static_cast<int64_t>(begin - plan.bias);
  for (const uint32_t index : plan.fixups) words[index] = records::FixedUp(words[index], distance);

  uintptr_t* const functions =
      std::bit_cast<uintptr_t*>(stubs_.end) - std::ranges::count(plan.names, 0);
  for (size_t at = 0, index = 0; at < plan.names.size(); ++index) {
    const std::string_view name = &plan.names[at];
    functions[index] = FindOwnFunction(name);
    if (functions[index] == 0) return "the runtime is of another release than racegate run";
    at += name.size() + 1;
  }
  if (!Protect(stubs_, PROT_READ | PROT_EXEC)) return "the process may not make code of its own";
  SyncInstructions(stubs_);
  for (const records::ImportSlot& slot : plan.slots)
    WriteImportSlot(*module_, slot.address, functions[slot.name]);
  return {};
}

std::string_view Piece::WriteBranches(int protection) {
  const CodeRange code{SiteOf(patches_.front()), SiteOf(patches_.back()) + sizeof(uint32_t)};
  if (module_ != nullptr && !IsModuleCode(code.begin, code.end))
    return "its code is not in one readable segment";
  for (const Patch& patch : patches_) {
    // An allocator's entry may have been redirected, and a debugger may have set a breakpoint.
    const uint32_t word = InstructionAt(SiteOf(patch));
    if (word != patch.original && (word & ~records::kBranchDistance) != records::kBranch &&
        word != kBreakpoint)
      return "its code in memory is not that of its file";
  }
  // The pages stay executable throughout, since other code on them may be running.
  if (!Protect(code, protection | PROT_WRITE)) return "the process may not write to its code";
  for (const Patch& patch : patches_) {
    uint32_t& word = InstructionAt(SiteOf(patch));
    if (word == patch.original) word = BranchFor(patch);
  }
  SyncInstructions(code);
  Protect(code, protection);
  // Other processors must drop what they have fetched.
  base::SystemCall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0);
  base::SystemCall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0);
  return {};
}

uint32_t Piece::BranchFor(const Patch& patch) const {
  return records::BranchToStub(patch, stubs_.begin - base_);
}

void Piece::Uninstall(const std::function<int(uintptr_t address)>& protection_of) const {
  for (auto patch = patches_.begin(); patch != patches_.end();) {
    const CodeRange page{PageDown(SiteOf(*patch)), PageUp(SiteOf(*patch) + 1)};
    const int protection = protection_of(page.begin);
    const bool is_open = Protect(page, protection | PROT_WRITE);
    for (; patch != patches_.end() && page.Contains(SiteOf(*patch)); ++patch) {
      uint32_t& word = InstructionAt(SiteOf(*patch));
      if (is_open && word == BranchFor(*patch)) word = patch->original;
    }
    if (is_open) SyncInstructions(page);
    Protect(page, protection);
  }
}

void Piece::UnmapStubs() const {
  if (stubs_.begin != 0) base::SystemCall(SYS_munmap, stubs_.begin, stubs_.end - stubs_.begin);
}

bool Piece::HasChanged() const {
  const char* before = snapshot_.data();
  return std::ranges::any_of(runs_, [&](const CodeRange& run) {
    const size_t size = run.end - run.begin;
    return std::memcmp(std::exchange(before, before + size), std::bit_cast<const void*>(run.begin),
                       size) != 0;
  });
}

bool Piece::Overlaps(CodeRange range) const {
  const auto run = std::ranges::upper_bound(runs_, range.begin, {}, &CodeRange::end);
  return run != runs_.end() && run->begin < range.end;
}

const Patch* Piece::PatchOfStub(uintptr_t address) const {
  if (!stubs_.Contains(address)) return nullptr;
  return &*std::prev(std::ranges::upper_bound(patches_, address - stubs_.begin, {},
                                              [](const Patch& patch) { return patch.stub; }));
}

}  // namespace racegate::runtime
