#include "analyzer/runtime/machine_code/hot_copy.h"

#include <sys/mman.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "analyzer/abi/assembly_hooks.h"
#include "analyzer/patching/branches.h"
#include "analyzer/records/stub_branches.h"
#include "analyzer/runtime/machine_code/code_pages.h"
#include "analyzer/runtime/machine_code/piece.h"
#include "analyzer/runtime/machine_code/shortcuts.h"

namespace racegate::runtime {

namespace {

using patching::Flow;
using patching::FlowOf;
using patching::TargetOf;
using records::Patch;
using records::Shortcut;

// So that a conditional branch reaches all of the copy.
constexpr size_t kMostCopied = 2048;
// Beside its shortcut, for an instruction and the branches that may come with it.
constexpr size_t kMostWordsEach = 5;
static_assert(kMostCopied * (kMostShortcutWords + kMostDetourWords + kMostWordsEach) < 1 << 18);

// These sign or authenticate a return address with their own address.
bool MixesInItsAddress(uint32_t word) {
  return word == 0xd50324ff || (word & 0xffff8000) == 0xdac18000 || word >> 23 == 0x1e7 ||
         word >> 24 == 0x55;
}

uint32_t Inverted(uint32_t conditional) {
  return conditional ^ (conditional >> 24 == 0x54 ? 1 : 1U << 24);
}

class Copier {
 public:
  explicit Copier(const Piece& piece) : piece_(piece) {}

  HotCopy Copy(uintptr_t root) && {
    reach_ = {root, root};
    Select(root);
    const uintptr_t main_size =
        (members_.size() * kMostWordsEach + patch_count_ * kMostShortcutWords) *
        records::kInstructionBytes;
    const uintptr_t size =
        PageUp(main_size + patch_count_ * kMostDetourWords * records::kInstructionBytes);
    const uintptr_t begin = MapNear(reach_, size);
    if (begin == 0) return {};
    CodeWriter code(begin);
    detour_ = CodeWriter(begin + main_size);
    for (auto& [address, member] : members_) {
      member.copy = code.Here();
      if (Emit(address, member, code) && !members_.contains(address + 4))
        code.Jump(WayOutTo(address + 4));
    }
    for (const auto [branch, target] : branches_)
      CodeWriter::Link(branch, members_.find(target)->second.copy);

    copy_.pages = {begin, begin + size};
    if (!Protect(copy_.pages, PROT_READ | PROT_EXEC)) {
      UnmapCode(copy_.pages);
      return {};
    }
    SyncInstructions({begin, code.Here()});
    SyncInstructions({begin + main_size, detour_.Here()});
    return std::move(copy_);
  }

 private:
  struct Member {
    uint32_t word;
    const Patch* patch;  // Null if it has none.
    uintptr_t copy = 0;
  };

  // Nothing for what is no code of this piece, and for a patch that does not lead to its stub.
  std::optional<Member> Examine(uintptr_t address) const {
    if (!piece_.Overlaps({address, address + 1})) return std::nullopt;
    const Patch* patch = piece_.PatchAt(address);
    if (patch == nullptr) return Member{InstructionAt(address), nullptr};
    if (!piece_.LeadsToStub(*patch)) return std::nullopt;
    return Member{patch->original, patch};
  }

  // Where to jump in order to run the original. That may be in an earlier copy.
  uintptr_t WayOutTo(uintptr_t address) const {
    if (!piece_.Overlaps({address, address + 1})) return address;
    const uint32_t word = InstructionAt(address);
    const bool jumps = (word & ~records::kBranchDistance) == records::kBranch;
    return jumps && piece_.PatchAt(address) != nullptr ? TargetOf(word, address) : address;
  }

  void MustReach(uintptr_t address) {
    reach_ = {std::min(reach_.begin, address), std::max(reach_.end, address)};
  }

  // Breadth first, so that what is left out is far from the root.
  void Select(uintptr_t root) {
    base::Vector<uintptr_t> starts = {root};
    for (size_t i = 0; i < starts.size(); ++i) {
      const uintptr_t address = starts[i];
      if (members_.contains(address)) continue;
      MustReach(address);
      MustReach(WayOutTo(address));
      const std::optional<Member> member = Examine(address);
      if (!member || members_.size() == kMostCopied) continue;
      members_.emplace(address, *member);
      patch_count_ += member->patch != nullptr ? 1 : 0;
      const Flow flow = FlowOf(member->word);
      if (patching::FallsThrough(flow) || patching::IsCall(flow)) starts.push_back(address + 4);
      if (flow == Flow::kJump || flow == Flow::kConditional) {
        starts.push_back(TargetOf(member->word, address));
        targets_.insert(starts.back());
      }
    }
  }

  // Returns whether control may go on to the next instruction.
  bool Emit(uintptr_t address, const Member& member, CodeWriter& code) {
    if (member.patch != nullptr) return EmitPatched(address, *member.patch, code);
    const uint32_t word = member.word;
    const Flow flow = FlowOf(word);
    if (patching::IsCall(flow) || flow == Flow::kTrap || patching::IsLiteralLoad(word) ||
        MixesInItsAddress(word)) {
      code.Jump(address);
      return false;
    }
    if (flow == Flow::kJump || flow == Flow::kConditional) {
      EmitBranch(word, TargetOf(word, address), code);
    } else if (const std::optional<uint64_t> taken = patching::AddressTakenBy(word, address)) {
      if (word % 32 != assembly::kRegister31) code.LoadConstant(word % 32, *taken);
    } else {
      copy_.instructions.push_back({address, code.Emit(word)});
    }
    return patching::FallsThrough(flow);
  }

  bool EmitPatched(uintptr_t address, const Patch& patch, CodeWriter& code) {
    const bool links = (patch.flags & Patch::kLinks) != 0;
    if (links || patch.shortcut.kind == Shortcut::kNone) code.Jump(WayOutTo(address));
    if (patch.shortcut.kind == Shortcut::kNone) return false;
    if (address > announced_until_) {
      copy_.entries.push_back({address, code.Here()});
      if (patch.shortcut.kind == Shortcut::kAccess) {
        const AccessRun run = RunFrom(address);
        announced_until_ = run.accesses().back().address;
        EmitShortcut(run.accesses(), piece_.StubOf(patch), code, detour_);
      } else {
        EmitShortcut(patch.shortcut, piece_.StubOf(patch), code, detour_);
      }
    }
    if (links) {
      code.Emit(patch.original & ~patching::kIndirectLinkBit);
    } else {
      copy_.instructions.push_back({address, code.Emit(patch.original)});
    }
    return FlowOf(patch.original) == Flow::kOnward;
  }

  // The patches inside a run still lead to their stubs, and no branch of the copy leads there.
  AccessRun RunFrom(uintptr_t address) const {
    AccessRun run;
    for (auto next = members_.find(address); next != members_.end() && next->first == address;
         ++next) {
      const Member& member = next->second;
      if (!(member.patch != nullptr ? run.TakeAccess(address, *member.patch)
                                    : run.TakeUnpatched(member.word)) ||
          targets_.contains(address += 4)) {
        break;
      }
    }
    return run;
  }

  void EmitBranch(uint32_t word, uintptr_t target, CodeWriter& code) {
    const bool stays = members_.contains(target);
    if (FlowOf(word) == Flow::kJump) {
      word = records::kBranch;
    } else if (!stays || patching::IsTestBranch(word)) {
      code.Emit(patching::WithDistance(Inverted(std::exchange(word, records::kBranch)), 2));
    }
    if (stays) {
      branches_.emplace_back(code.Emit(word), target);
    } else {
      code.Jump(WayOutTo(target));
    }
  }

  const Piece& piece_;
  base::OrderedMap<uintptr_t, Member> members_;
  base::Vector<std::pair<uintptr_t, uintptr_t>> branches_;  // Each with the original's target.
  records::CodeRange reach_{};
  size_t patch_count_ = 0;
  base::HashSet<uintptr_t> targets_;  // Of the members' branches.
  CodeWriter detour_{0};
  uintptr_t announced_until_ = 0;  // The latest access that has a shortcut.
  HotCopy copy_;
};

}  // namespace

HotCopy CopyHotCode(const Piece& piece, uintptr_t root) {
  return CanTakeShortcuts() ? Copier(piece).Copy(root) : HotCopy();
}

}  // namespace racegate::runtime
