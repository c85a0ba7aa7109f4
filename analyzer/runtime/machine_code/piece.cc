#include "analyzer/runtime/machine_code/piece.h"

#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "analyzer/patching/branches.h"
#include "analyzer/records/stub_branches.h"
#include "analyzer/runtime/machine_code/code_pages.h"
#include "analyzer/runtime/modules/code_origin.h"
#include "analyzer/runtime/modules/import_slots.h"
#include "analyzer/runtime/modules/module_file.h"
#include "analyzer/runtime/records/record_file.h"

namespace racegate::runtime {

namespace {

using records::CodeRange;
using records::Patch;

constexpr uint32_t kBreakpoint = 0xd4200000;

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
  is_constant_ = module_ != nullptr;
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
  for (const auto [address, name] : plan.slots) {
    // A weak function that nothing defines stays so.
    if (auto** slot = std::bit_cast<void**>(address); *slot != nullptr)
      WriteSlot(*module_, slot, std::bit_cast<void*>(functions[name]));
  }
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
  SyncProcessors();
  return {};
}

uint32_t Piece::BranchFor(const Patch& patch) const {
  return records::BranchToStub(patch, stubs_.begin - base_);
}

const HotCopy* Piece::Heat(uintptr_t address, int protection) {
  const Patch* patch = PatchAt(address);
  if (!has_room_ || !is_constant_ || patch == nullptr ||
      patch->shortcut.kind == records::Shortcut::kNone || !LeadsToStub(*patch)) {
    return nullptr;
  }
  HotCopy copy = CopyHotCode(*this, address);
  if (copy.entries.empty()) return has_room_ = false, nullptr;
  SyncProcessors();
  Redirect(copy, protection, /*to_copy=*/true);
  return &copies_.emplace_back(std::move(copy));
}

void Piece::Cool(int protection) {
  if (!std::exchange(is_constant_, false)) return;
  for (const HotCopy& copy : copies_) Redirect(copy, protection, /*to_copy=*/false);
  SyncProcessors();
}

// One branch may replace another while other processors run it.
void Piece::Redirect(const HotCopy& copy, int protection, bool to_copy) const {
  const CodeRange code{copy.entries.front().original,
                       copy.entries.back().original + records::kInstructionBytes};
  if (!Protect(code, protection | PROT_WRITE)) return;
  for (const auto [address, entry] : copy.entries) {
    const uint32_t cold = BranchFor(*PatchAt(address));
    const uint32_t hot = patching::WithDistance(cold, static_cast<int64_t>(entry - address) / 4);
    if (InstructionAt(address) == (to_copy ? cold : hot))
      InstructionAt(address) = to_copy ? hot : cold;
  }
  SyncInstructions(code);
  Protect(code, protection);
}

const Patch* Piece::PatchAt(uintptr_t address) const {
  const auto patch = std::ranges::lower_bound(patches_, address - base_, {},
                                              [](const Patch& each) { return each.offset; });
  return patch != patches_.end() && SiteOf(*patch) == address ? &*patch : nullptr;
}

bool Piece::LeadsToStub(const Patch& patch) const {
  return InstructionAt(SiteOf(patch)) == BranchFor(patch);
}

uintptr_t Piece::OriginalOf(uintptr_t address) const {
  if (const Patch* patch = PatchOfStub(address))
    return InstructionAt(address) == patch->original ? SiteOf(*patch) : address;
  for (const HotCopy& copy : copies_) {
    const auto place =
        std::ranges::lower_bound(copy.instructions, address, {}, &HotCopy::Place::copy);
    if (place != copy.instructions.end() && place->copy == address) return place->original;
  }
  return address;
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
  if (stubs_.begin != 0) UnmapCode(stubs_);
  for (const HotCopy& copy : copies_) UnmapCode(copy.pages);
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
