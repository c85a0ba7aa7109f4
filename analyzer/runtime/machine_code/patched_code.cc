#include "analyzer/runtime/machine_code/patched_code.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <iterator>

#include "analyzer/records/assembly.h"
#include "analyzer/records/libraries.h"
#include "analyzer/records/link_record.h"
#include "analyzer/runtime/memory/heap.h"
#include "analyzer/runtime/modules/code_origin.h"
#include "analyzer/runtime/modules/known_calls.h"
#include "analyzer/runtime/modules/module_file.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/records/remarks.h"

namespace racegate::runtime {

namespace {

using records::Coverage;
using records::PlanKind;

// The entry of a map of ranges that holds the address, or null.
template <typename Map>
auto EntryAt(Map& map, uintptr_t address) -> decltype(&*map.begin()) {
  const auto next = map.upper_bound(address);
  return next != map.begin() && address < std::prev(next)->second.end ? &*std::prev(next) : nullptr;
}

int ProtectionOfCode(bool is_guarded) {
  constexpr uint64_t kHasBti = uint64_t{1} << 17;
  constexpr int kProtBti = 0x10;
  return PROT_READ | PROT_EXEC |
         (is_guarded && (getauxval(AT_HWCAP2) & kHasBti) != 0 ? kProtBti : 0);
}

void ReportUnpatched(const Module* module, std::string_view why) {
  const base::String name(module != nullptr ? records::FileNameOf(module->path) : "generated");
  MarkChecked(Coverage::kPatched);
  Remark(records::Type::kLoss, 0,
         (module != nullptr ? "The machine code of " + name : base::String("Generated code")) +
             " could not be checked: " + base::String(why) +
             ". To leave it unchecked knowingly, pass --trust " + name);
}

}  // namespace

void PatchedCode::AddModule(Thread& thread, Module& module) {
  if (!modules_.insert(&module).second ||
      (FindPatchScope() != PatchScope::kSystemToo && IsSystemOrExempt(module))) {
    return;
  }
  const base::String failure = PatchModule(thread, module);
  // Instrumented code reports its own calls into the rest of its module.
  if (!failure.empty() && ModuleFile(module).Section(records::kLinkSection).empty())
    ReportUnpatched(&module, failure);
}

void PatchedCode::RequireAssembly(Thread& thread, Module& module, uintptr_t address) {
  if (EntryAt(territories_, address) != nullptr) return;
  const auto first = territories_.lower_bound(module.begin);
  const bool is_patched = first != territories_.end() && first->second.module == &module;
  modules_.insert(&module);
  base::String failure = is_patched ? "" : PatchModule(thread, module);
  if (EntryAt(territories_, address) != nullptr) return;
  if (failure.empty()) (failure = "its file has no section ") += records::kMarkSection;
  MarkChecked(Coverage::kPatched);
  Remark(records::Type::kLoss, 0,
         "The assembly in " + base::String(records::FileNameOf(module.path)) +
             " could not be checked: " + failure);
}

base::String PatchedCode::PatchModule(Thread& thread, Module& module) {
  Plan plan(&module, {}, {});
  if (plan.header.kind == PlanKind::kNothing) return "";
  const int protection = ProtectionOfCode(plan.header.is_guarded != 0);
  if (std::string_view failure; Install(plan, &module, protection, failure) == nullptr)
    return base::String(failure);
  for (const records::CodeRange& range : plan.selected)
    territories_[range.begin] = {range.end, &module, protection};
  if (module.coverage == Coverage::kNone) {
    SetCoverage(module, Coverage::kPatched);
    WriteModule(module);
    // The loader's mappings are not intercepted, and this one may lie where other memory was.
    ForgetBytes(thread, module.begin, module.end);
  }
  MarkChecked(Coverage::kPatched);
  return "";
}

void PatchedCode::DropUnloadedModules() {
  std::erase_if(modules_, [&](const Module* module) {
    if (FindModule(module->begin) == module) return false;
    std::erase_if(territories_, [&](const auto& entry) { return entry.second.module == module; });
    for (Piece* piece : base::Vector<Piece*>(pieces_.begin(), pieces_.end())) {
      if (piece->module() != module) continue;
      piece->UnmapStubs();
      Forget(*piece);
    }
    return true;
  });
}

void PatchedCode::BeforeProtecting(records::CodeRange pages, int protection) {
  if ((protection & PROT_EXEC) != 0) return;
  // The program may go on to read, change or move the code.
  for (Piece* piece : base::Vector<Piece*>(pieces_.begin(), pieces_.end())) {
    if (!pieces_.contains(piece) || piece->module() != nullptr || !piece->Overlaps(pages)) continue;
    const bool has_ended =
        pages.begin <= piece->runs().front().begin && piece->runs().back().end <= pages.end;
    if (has_ended) piece->UnmapStubs();
    Uninstall(*piece);
  }
  RemoveGenerated(pages);
}

void PatchedCode::AfterProtecting(records::CodeRange pages, int protection) {
  if ((protection & PROT_EXEC) == 0) return;
  if (const auto* known = EntryAt(territories_, pages.begin); known && known->second.module) return;
  // From now on, each call must look whether the code is still the same. Or it was, until now.
  for (Piece* piece : base::Vector<Piece*>(pieces_.begin(), pieces_.end())) {
    if (!pieces_.contains(piece) || piece->module() != nullptr || !piece->Overlaps(pages)) continue;
    if (piece->HasChanged()) Uninstall(*piece);
    ForgetIndirectCalls();
  }
  RemoveGenerated(pages);
  territories_[pages.begin] = {pages.end, nullptr, protection | PROT_READ};
}

void PatchedCode::RemoveGenerated(records::CodeRange pages) {
  const auto* first = EntryAt(territories_, pages.begin);
  for (auto next = territories_.lower_bound(first != nullptr ? first->first : pages.begin);
       next != territories_.end() && next->first < pages.end;) {
    const auto [begin, territory] = *next++;
    if (territory.module != nullptr) continue;
    territories_.erase(begin);
    if (begin < pages.begin) territories_[begin] = {pages.begin, nullptr, territory.protection};
    if (pages.end < territory.end) territories_[pages.end] = territory;
  }
}

int PatchedCode::ProtectionAt(uintptr_t address) const {
  const auto* territory = EntryAt(territories_, address);
  return territory != nullptr ? territory->second.protection : PROT_NONE;
}

Patched PatchedCode::PatchFrom(records::Root root) {
  Patched result = Patched::kYes;
  base::Vector<records::Root> pending = {root};
  base::HashSet<uintptr_t> visited;
  while (!pending.empty()) {
    const records::Root next = pending.back();
    pending.pop_back();
    if (!visited.insert(next.address).second) continue;
    // Generated code that has changed may take others with it, which were visited already.
    if (const auto* run = EntryAt(runs_, next.address);
        run != nullptr && (ProtectionAt(next.address) & PROT_WRITE) != 0 &&
        run->second.piece->HasChanged()) {
      Uninstall(*run->second.piece);
      visited.clear();
      pending = {root};
      continue;
    }
    const Piece* piece = PieceAt(next);
    if (piece == nullptr && next.address == root.address) return Patched::kNo;
    if (piece == nullptr) {
      if (FindModule(next.address) == nullptr)
        ReportUnpatched(nullptr, "it branches to memory that racegate did not see become code");
      continue;
    }
    if ((ProtectionAt(next.address) & PROT_WRITE) != 0) result = Patched::kForNow;
    pending.insert(pending.end(), piece->exits().begin(), piece->exits().end());
  }
  return result;
}

void PatchedCode::Heat(uintptr_t address) {
  const auto* run = EntryAt(runs_, address);
  if (run == nullptr) return;
  Piece* piece = run->second.piece;
  if (const HotCopy* copy = piece->Heat(address, ProtectionAt(address)))
    stubs_[copy->pages.begin] = {copy->pages.end, piece};
}

void PatchedCode::BeforeWriting(records::CodeRange pages) {
  for (Piece* piece : pieces_) {
    if (piece->Overlaps(pages)) piece->Cool(ProtectionAt(piece->runs().front().begin));
  }
}

Piece* PatchedCode::PieceAt(records::Root root) {
  const auto* run = EntryAt(runs_, root.address);
  return run != nullptr ? run->second.piece : Discover(root);
}

Piece* PatchedCode::Discover(records::Root root) {
  const auto* entry = EntryAt(territories_, root.address);
  if (entry == nullptr) return nullptr;
  const auto [begin, territory] = *entry;
  // Most of what a root reaches follows it.
  constexpr uintptr_t kBefore = records::kMostWindowBytes / 16;
  records::CodeRange window{
      std::max(begin, root.address - std::min(root.address, kBefore)),
      std::min(territory.end, root.address + records::kMostWindowBytes - kBefore)};
  const auto next = runs_.upper_bound(root.address);
  if (next != runs_.end()) window.end = std::min(window.end, next->first);
  if (next != runs_.begin()) window.begin = std::max(window.begin, std::prev(next)->second.end);
  window = {(window.begin + 3) & ~uintptr_t{3}, window.end & ~uintptr_t{3}};

  Plan plan(territory.module, root, window);
  if (plan.header.kind == PlanKind::kNothing ||
      (plan.header.kind != PlanKind::kRefusal && plan.runs.empty())) {
    return nullptr;
  }
  std::string_view failure;
  Piece* piece = Install(plan, territory.module, territory.protection, failure);
  if (piece == nullptr) ReportUnpatched(territory.module, failure);
  if (piece != nullptr && territory.module == nullptr) CoverGeneratedCode(begin, territory.end);
  return piece;
}

Piece* PatchedCode::Install(Plan& plan, const Module* module, int protection,
                            std::string_view& failure) {
  base::Owned<Piece> piece = base::MakeOwned<Piece>(module);
  failure = plan.header.kind == PlanKind::kRefusal ? plan.names : piece->Install(plan, protection);
  if (!failure.empty()) return nullptr;
  for (const records::CodeRange& run : piece->runs()) runs_[run.begin] = {run.end, piece.get()};
  if (piece->stubs().begin != 0) stubs_[piece->stubs().begin] = {piece->stubs().end, piece.get()};
  pieces_.insert(piece.get());
  return piece.release();
}

void PatchedCode::Uninstall(Piece& piece) {
  base::Vector<Piece*> affected = {&piece};
  for (size_t i = 0; i < affected.size(); ++i) {
    for (Piece* other : pieces_) {
      const auto enters = [&](const records::Root& exit) {
        return affected[i]->Overlaps({exit.address, exit.address + 1});
      };
      if (other->module() == nullptr && std::ranges::count(affected, other) == 0 &&
          std::ranges::any_of(other->exits(), enters)) {
        affected.push_back(other);
      }
    }
  }
  for (Piece* each : affected) {
    each->Uninstall([this](uintptr_t address) { return ProtectionAt(address); });
    Forget(*each);
  }
  ForgetIndirectCalls();
}

void PatchedCode::Forget(Piece& piece) {
  for (const records::CodeRange& run : piece.runs()) runs_.erase(run.begin);
  stubs_.erase(piece.stubs().begin);
  for (const HotCopy& copy : piece.copies()) stubs_.erase(copy.pages.begin);
  pieces_.erase(&piece);
  base::Delete(&piece);
}

const Piece* PatchedCode::PieceOfStub(uintptr_t address) const {
  const auto* stubs = EntryAt(stubs_, address);
  return stubs != nullptr ? stubs->second.piece : nullptr;
}

}  // namespace racegate::runtime
