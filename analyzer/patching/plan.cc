#include "analyzer/patching/plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "analyzer/abi/assembly_hooks.h"
#include "analyzer/abi/wrapped_calls.h"
#include "analyzer/instrument/assembly/statement.h"
#include "analyzer/patching/branches.h"
#include "analyzer/patching/code_map.h"
#include "analyzer/patching/control_dependencies.h"
#include "analyzer/patching/exclusives.h"
#include "analyzer/patching/frames.h"
#include "analyzer/patching/kept_links.h"
#include "analyzer/patching/library_calls.h"
#include "analyzer/patching/sanitized.h"
#include "analyzer/patching/stubs.h"
#include "llvm/ADT/StringExtras.h"

namespace racegate::patching {
namespace {

using assembly::Action;
using assembly::Blindness;
using records::Patch;
using records::PlanHeader;
using records::PlanKind;
using records::Shortcut;

// How many instructions may lie between a fence and the relaxed atomic that it is for.
constexpr int kFenceReach = 12;
constexpr int kWideFenceReach = 3;  // For one of 128 bits.

bool IsWrapped(std::string_view name) {
  static const std::set<std::string_view> wrapped(std::begin(abi::kWrappedCalls),
                                                  std::end(abi::kWrappedCalls));
  return wrapped.contains(name);
}

std::string WrapperOf(std::string_view name) {
  return std::string(abi::kWrapperPrefix).append(name);
}

Shortcut ShortcutAt(const Instruction& instruction, Shortcut::Kind kind, uint64_t site = 0) {
  const Operand& operand = instruction.address;
  if (operand.base == kNoRegister || instruction.size > Shortcut::kMostBytes) return {};
  return {.kind = kind,
          .base = operand.base,
          .has_index = operand.index != kNoRegister,
          .index = operand.index % kNoRegister,
          .extension = operand.extension,
          .shift = operand.shift,
          .offset = operand.offset,
          .writes = instruction.Stores(),
          .size = instruction.size,
          .site = site};
}

bool Synchronizes(Kind kind) {
  return kind == Kind::kFence || kind == Kind::kAtomic || kind == Kind::kCompareSwap ||
         kind == Kind::kLoadExclusive || kind == Kind::kStoreExclusive;
}

template <typename Element>
void Append(std::string& bytes, const std::vector<Element>& elements) {
  bytes.append(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(Element));
}

std::string BytesOf(const PlanHeader& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

class Planner {
 public:
  explicit Planner(const CodeMap& map) : map_(map), image_(map.image()), stubs_(map.covered()) {}

  void PlanCode() {
    ForEachInstruction([&](uint64_t at) {
      const Instruction& instruction = map_.At(at);
      has_later_atomics_ |=
          instruction.kind == Kind::kCompareSwap ||
          (instruction.kind == Kind::kAtomic &&
           (instruction.request.operation == static_cast<uint32_t>(abi::AtomicOp::kUpdate) ||
            instruction.address.offset != 0));
    });
    ForEachInstruction([&](uint64_t at) {
      if (map_.At(at).kind == Kind::kLoadExclusive) NoteSequence(at);
      if (map_.At(at).kind == Kind::kFence && map_.Has(at, CodeMap::kCompiled)) NoteFence(at);
      if (IsInstructionBarrier(image_.WordAt(at))) NoteInstructionBarrier(at);
      kept_links_.Examine(map_, at);
    });
    ForEachInstruction([&](uint64_t at) {
      if (map_.Has(at, CodeMap::kLiteral) || in_sequences_.contains(at)) return;
      const uint32_t stub = stubs_.Here();
      shortcut_ = {};
      const uint32_t flags = EmitStub(at);
      if (stubs_.Here() == stub) return;
      patches_.push_back({static_cast<uint32_t>(at - map_.covered().begin), image_.WordAt(at),
                          static_cast<uint32_t>(stub * records::kInstructionBytes), flags,
                          shortcut_});
    });
  }

  // A pointer to such a function becomes one to its wrapper, as in instrumented code.
  void PlanImportSlots() {
    for (const auto& [address, import] : image_.imports) {
      if (!import.is_for_calls && IsWrapped(import.name))
        slots_.push_back({address, stubs_.Import(WrapperOf(import.name))});
    }
  }

  std::string Finish(const ModuleImage& module, const std::vector<records::Root>& exits) && {
    stubs_.Finish();
    std::string names;
    for (const std::string& name : stubs_.names()) names += name + '\0';
    const std::vector<CodeRange> runs = Runs();
    std::string plan =
        BytesOf({.kind = module.kind,
                 .is_guarded = module.is_guarded ? 1U : 0U,
                 .covered = map_.covered(),
                 .reach = stubs_.reach(),
                 .names_size = static_cast<uint32_t>(names.size()),
                 .selected_count = static_cast<uint32_t>(image_.selected.size()),
                 .run_count = static_cast<uint32_t>(runs.size()),
                 .patch_count = static_cast<uint32_t>(patches_.size()),
                 .fixup_count = static_cast<uint32_t>(stubs_.fixups().size()),
                 .exit_count = static_cast<uint32_t>(exits.size()),
                 .slot_count = static_cast<uint32_t>(slots_.size()),
                 .stubs_size = static_cast<uint32_t>(stubs_.Here() * records::kInstructionBytes)});
    plan += names;
    Append(plan, image_.selected);
    Append(plan, runs);
    Append(plan, patches_);
    Append(plan, stubs_.fixups());
    Append(plan, exits);
    Append(plan, slots_);
    Append(plan, stubs_.words());
    return plan;
  }

 private:
  template <typename Visitor>
  void ForEachInstruction(const Visitor& visit) const {
    for (uint64_t at = map_.covered().begin; at < map_.covered().end; at += 4) {
      if (map_.Has(at, CodeMap::kCode)) visit(at);
    }
  }

  // With the padding between functions, which keeps them few.
  std::vector<CodeRange> Runs() const {
    constexpr uint32_t kNop = 0xd503201f;
    std::vector<CodeRange> runs;
    ForEachInstruction([&](uint64_t at) {
      uint64_t end = runs.empty() ? 0 : runs.back().end;
      while (end < at && map_.Has(end, CodeMap::kOpen) && image_.WordAt(end) == kNop) end += 4;
      if (runs.empty() || end != at) runs.push_back({at, at});
      runs.back().end = at + 4;
    });
    return runs;
  }

  void NoteSequence(uint64_t load) {
    const Sequence& sequence = sequences_[load] = FindSequence(map_, load);
    // Then the originals run, and no hook may come between them.
    if (!sequence.can_be_followed)
      in_sequences_.insert(sequence.members.begin() + 1, sequence.members.end());
  }

  // Clang uses any form of address. GCC uses a bare register, and from Armv8.4 on a constant
  // offset.
  bool MayBeRelaxedAtomic(const Instruction& instruction) const {
    if (!instruction.moves_one_integer || !image_.is_all_by_gcc)
      return instruction.moves_one_integer;
    return instruction.address.index == kNoRegister && !instruction.writes_back &&
           (instruction.address.offset == 0 || has_later_atomics_);
  }

  // Calls visit for what may run soon after `address`, with no call between.
  template <typename Visitor>
  void ForEachFollower(uint64_t address, const Visitor& visit, int reach = kFenceReach) const {
    for (; reach > 0; --reach) {
      const uint32_t word = image_.WordAt(address);
      const Flow flow = FlowOf(word);
      if (flow == Flow::kJump || flow == Flow::kConditional) {
        visit(TargetOf(word, address));
        ForEachFollower(TargetOf(word, address), visit, reach - 1);
      }
      if (!FallsThrough(flow)) return;
      visit(address += 4);
    }
  }

  // A fence orders only atomics, so the loads just before one and the stores just after it are
  // taken for the relaxed atomics that they nearly always are.
  void NoteFence(uint64_t fence) {
    const auto is = [&](uint64_t at, bool store) {
      return map_.Has(at, CodeMap::kCode) && MayBeRelaxedAtomic(map_.At(at)) &&
             map_.At(at).Stores() == store;
    };
    const assembly::Request& request = map_.At(fence).request;
    if (!image_.is_all_by_gcc && request.action == Action::kFence) NoteWideAtomics(fence);
    if (request.action == Action::kStoreFence || request.order == abi::Order::kSeqCst) {
      ForEachFollower(fence, [&](uint64_t at) {
        if (is(at, /*store=*/true)) beside_fences_.insert(at);
      });
    }
    if (request.action == Action::kStoreFence) return;
    const auto function = std::ranges::upper_bound(
        image_.functions, fence, {}, [](const Function& each) { return each.range.end; });
    if (function == image_.functions.end()) return;
    for (uint64_t load = function->range.begin; load < function->range.end; load += 4) {
      if (!is(load, /*store=*/false)) continue;
      ForEachFollower(load, [&](uint64_t at) {
        if (at == fence) beside_fences_.insert(load);
      });
    }
  }

  // After a branch on a loaded value it is an acquire fence, and that load a relaxed atomic.
  void NoteInstructionBarrier(uint64_t barrier) {
    for (const uint64_t load : LoadsOrderedBy(map_, barrier)) {
      acquiring_barriers_.insert(barrier);
      if (map_.At(load).kind == Kind::kPlain && !map_.Has(load, CodeMap::kAnnounced))
        beside_fences_.insert(load);
    }
  }

  // From Armv8.4 on, Clang makes `ldp; dmb` of an atomic load of 128 bits, and `dmb; stp` of a
  // store.
  void NoteWideAtomics(uint64_t fence) {
    for (const bool store : {false, true}) {
      if (store && map_.At(fence).request.order != abi::Order::kSeqCst) continue;
      for (int64_t step = 1; step <= kWideFenceReach; ++step) {
        const uint64_t at = fence + 4 * (store ? step : -step);
        if (!map_.Has(at, CodeMap::kCode) || FlowOf(image_.WordAt(at)) != Flow::kOnward) break;
        if (image_.WordAt(at) >> 22 == (store ? 0x2a4U : 0x2a5U)) beside_fences_.insert(at);
      }
    }
  }

  uint64_t SiteOf(uint64_t address) const {
    return address + 4 + (map_.Has(address, CodeMap::kHasCaller) ? assembly::kSiteHasCaller : 0);
  }

  // Emits nothing for an instruction that can stay. Returns the patch's flags.
  uint32_t EmitStub(uint64_t address) {
    const uint32_t word = image_.WordAt(address);
    if (map_.Has(address, CodeMap::kAnnounced) && !Synchronizes(map_.At(address).kind) &&
        !acquiring_barriers_.contains(address)) {
      return 0;
    }
    if (kept_links_.EmitStub(address, word, stubs_)) return 0;
    switch (FlowOf(word)) {
      case Flow::kOnward:
        EmitAccess(address, address);
        return 0;
      case Flow::kJump:
      case Flow::kCall:
        return EmitDirect(address, TargetOf(word, address), FlowOf(word) == Flow::kCall);
      case Flow::kIndirectJump:
      case Flow::kIndirectCall:
        return EmitIndirect(address, word);
      default:
        return 0;
    }
  }

  // The instruction at `source` runs in place of the one at `address`.
  void EmitAccess(uint64_t address, uint64_t source) {
    const uint32_t word = image_.WordAt(source);
    Instruction instruction = map_.At(source);
    uint64_t site = SiteOf(address);
    if (acquiring_barriers_.contains(address)) {
      instruction.kind = Kind::kFence;
      instruction.request = {.action = Action::kFence, .order = abi::Order::kAcquire};
    }
    if (instruction.kind == Kind::kPlain) {
      if (MovesLinkRegister(instruction) && !map_.Has(address, CodeMap::kHasFrame) &&
          (!instruction.Stores() || SavesReturnAddress(map_, address))) {
        if (instruction.second == kLinkRegister) instruction.address.offset += sizeof(uint64_t);
        stubs_.FrameHook(instruction);
        shortcut_ =
            ShortcutAt(instruction, instruction.Stores() ? Shortcut::kEnter : Shortcut::kLeave);
        stubs_.Emit(word);
        return stubs_.Jump(address + 4);
      }
      if (map_.Has(address, CodeMap::kPrivate)) return;
      if (beside_fences_.contains(address)) {
        instruction.kind = Kind::kAtomic;
        instruction.request.action = Action::kAtomicBegin;
        instruction.request.memory_shift = std::countr_zero(instruction.size);
        instruction.request.lane_shift = std::countr_zero(std::min(instruction.size, 8U));
      } else if (MayBeRelaxedAtomic(instruction) && map_.Has(address, CodeMap::kCompiled)) {
        site -= assembly::kSiteMayBeAtomic;
      }
    }
    switch (instruction.kind) {
      case Kind::kNothing:
      case Kind::kClearExclusive:
        return;
      case Kind::kLoadExclusive:
        if (const Sequence& sequence = sequences_[address]; sequence.can_be_followed)
          return EmitSequence(map_, sequence, site, stubs_);
        EmitUnseen(Blindness::kExclusives, site);
        stubs_.Emit(word);
        break;
      case Kind::kStoreExclusive:
        stubs_.Emit(word);
        EmitUnseen(Blindness::kExclusives, site & ~assembly::kSiteHasCaller);
        break;
      case Kind::kAtomic:
      case Kind::kCompareSwap:
        stubs_.AccessHook(instruction, site);
        stubs_.Emit(word);
        EmitAtomicEnd(instruction, address);
        break;
      case Kind::kFence:
        stubs_.RequestHook(instruction.request, site);
        stubs_.Emit(word);
        break;
      case Kind::kUnseen:
        EmitUnseen(Blindness::kInstruction, site);
        stubs_.Emit(word);
        break;
      default:
        if (!IsLiteralLoad(word)) {
          stubs_.AccessHook(instruction, site);
          if (instruction.kind == Kind::kPlain)
            shortcut_ = ShortcutAt(instruction, Shortcut::kAccess, site - address);
        } else if (const uint64_t literal = TargetOf(word, source); !image_.Holds(literal)) {
          stubs_.LiteralHook(instruction, literal, site);
        } else {
          return;  // A constant among the code.
        }
        stubs_.EmitMoved(word, source);
        // The three instructions of a copy or a set must lie side by side.
        while (instruction.request.action == Action::kBulk && map_.At(address + 4).continues_bulk)
          stubs_.Emit(image_.WordAt(address += 4));
    }
    stubs_.Jump(address + 4);
  }

  void EmitUnseen(Blindness blindness, uint64_t site) {
    stubs_.RequestHook({.action = Action::kUnseen, .count = static_cast<uint32_t>(blindness)},
                       site);
  }

  // The frame that names the caller is needed here, where the access is recorded.
  void EmitAtomicEnd(const Instruction& instruction, uint64_t address, bool keeps_x30 = true) {
    assembly::Request ending = instruction.request;
    ending.action = instruction.kind == Kind::kAtomic ? Action::kAtomicEnd : Action::kCompareEnd;
    stubs_.RequestHook(
        ending, keeps_x30 && !instruction.Uses(kLinkRegister) ? SiteOf(address) : address + 4);
  }

  uint32_t EmitDirect(uint64_t address, uint64_t target, bool is_call) {
    if (map_.Has(target, CodeMap::kCode)) return 0;
    if (const std::optional<uint64_t> atomic = image_.OutlineAtomicAt(target)) {
      EmitOutlineAtomic(address, target, map_.At(*atomic), is_call);
      return 0;
    }
    // For an erratum of the Cortex-A53, a linker moves single accesses out of their objects.
    if (const uint32_t next = image_.WordAt(target + 4);
        !is_call && FlowOf(next) == Flow::kJump && TargetOf(next, target + 4) == address + 4 &&
        map_.At(target).kind == Kind::kPlain) {
      EmitAccess(address, target);
      shortcut_ = {};
      return 0;
    }
    const std::string_view import = image_.ImportCalledAt(target);
    if (IsWrapped(import)) {
      stubs_.JumpToImport(WrapperOf(import));
    } else if (const LibraryCall& call = CallOf(import); call.kind != LibraryCall::Kind::kNothing) {
      stubs_.LibraryHook(call, address + 4);
      stubs_.Jump(target);
    } else if (map_.Has(address, CodeMap::kAssembly) &&
               (is_call || !map_.Has(address, CodeMap::kHasFrame))) {
      // As in instrumented code, which lies beside code that nothing may have selected.
      stubs_.DirectBranchHook(target);
      stubs_.Jump(target);
    }
    return is_call ? Patch::kLinks : 0;
  }

  const LibraryCall& CallOf(std::string_view import) {
    const auto [known, is_new] = library_calls_.try_emplace(import);
    if (is_new) known->second = DescribeCall(import);
    return known->second;
  }

  // Returns whether the branch here may be a call that needs a hook.
  bool EmitCallThroughPointer(uint64_t address, uint32_t target) {
    const std::optional<uint64_t> pointer = PointerCalledAt(map_, address);
    if (!pointer || target == kLinkRegister) return false;
    const std::string_view import = image_.imports.at(*pointer).name;
    if (IsWrapped(import) || CallOf(import).kind == LibraryCall::Kind::kNothing) return false;
    stubs_.LibraryHookIfAt(*pointer, target, CallOf(import), address + 4);
    return true;
  }

  void EmitOutlineAtomic(uint64_t address, uint64_t target, const Instruction& atomic,
                         bool is_call) {
    stubs_.AccessHook(atomic, address + 4);
    if (!is_call) stubs_.Emit(0xf81f0ffe);  // str x30, [sp, #-16]!
    stubs_.Call(target);
    if (!is_call) stubs_.Emit(0xf84107fe);  // ldr x30, [sp], #16
    EmitAtomicEnd(atomic, address, /*keeps_x30=*/!is_call);
    is_call ? stubs_.Jump(address + 4) : stubs_.Emit(0xd65f03c0);  // ret
  }

  // The target may be code that nothing has shown to be code yet.
  uint32_t EmitIndirect(uint64_t address, uint32_t word) {
    const bool is_call = FlowOf(word) == Flow::kIndirectCall;
    if (!is_call && map_.Has(address, CodeMap::kAllKnown) && map_.IsTableJump(address)) return 0;
    const uint32_t target = Field(word, 5, 5);
    const uint32_t stub = stubs_.Here();
    const bool calls_library = EmitCallThroughPointer(address, target);
    const uint64_t check = (stubs_.BranchHook(target) - stub) * records::kInstructionBytes;
    if (!calls_library && (!is_call || !map_.At(address).Uses(kLinkRegister)))
      shortcut_ = {.kind = Shortcut::kBranch, .base = target, .site = check};
    if (!is_call) {
      stubs_.Emit(word);
      const bool passes = map_.Has(address, CodeMap::kHasCaller) && target != kLinkRegister;
      return passes ? Patch::kPassesCaller : 0;
    }
    // The callee must return to the original place, which the unwinder knows.
    if (!map_.At(address).Uses(kLinkRegister)) {
      stubs_.Emit(word & ~kIndirectLinkBit);
      return Patch::kLinks | Patch::kPassesCaller;
    }
    if (word == 0xd63f03c0 && map_.Has(address, CodeMap::kCompiled)) {
      stubs_.Emit(0xaa1e03f0);  // mov x16, x30, which any call may change.
      stubs_.LoadAddress(kLinkRegister, address + 4);
      stubs_.Emit(0xd61f0200);  // br x16
    } else {
      stubs_.Emit(word);
      stubs_.Jump(address + 4);
    }
    return Patch::kPassesCaller;
  }

  const CodeMap& map_;
  const Image& image_;
  Stubs stubs_;
  std::vector<Patch> patches_;
  Shortcut shortcut_;  // Of the stub that is being emitted.
  std::vector<records::ImportSlot> slots_;
  std::map<uint64_t, Sequence> sequences_;
  std::map<std::string_view, LibraryCall> library_calls_;
  std::set<uint64_t> in_sequences_;
  std::set<uint64_t> beside_fences_;
  std::set<uint64_t> acquiring_barriers_;
  KeptLinks kept_links_;
  bool has_later_atomics_ = false;  // Than those of Armv8.0.
};

}  // namespace

std::string MakePlan(const ModuleImage& module, const records::PatchQuestion& question,
                     Decoder& decoder) {
  const Image& image = module.image;
  const bool is_whole = question.window.end == 0;
  const CodeRange covered =
      is_whole ? CodeRange{image.selected.front().begin & -records::kInstructionBytes,
                           image.selected.back().end & -records::kInstructionBytes}
               : question.window;
  if (covered.end - covered.begin >= records::kBranchReach)
    return Refusal("its code spans more than the 128 MiB that a branch reaches");
  CodeMap map(image, decoder, covered, is_whole ? nullptr : &question.root);
  MarkSanitized(map);
  MarkFrames(map);
  Planner planner(map);
  planner.PlanCode();
  if (is_whole && module.kind == PlanKind::kWhole) planner.PlanImportSlots();
  std::vector<records::Root> exits = is_whole ? std::vector<records::Root>() : map.exits();
  std::erase_if(exits, [&](const records::Root& exit) {
    return image.OutlineAtomicAt(exit.address).has_value();
  });
  return std::move(planner).Finish(module, exits);
}

std::string EmptyPlan() { return BytesOf({}); }

std::string Refusal(std::string_view why) {
  PlanHeader header{};
  header.kind = PlanKind::kRefusal;
  header.names_size = why.size();
  return BytesOf(header).append(why);
}

}  // namespace racegate::patching
