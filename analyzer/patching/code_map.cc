#include "analyzer/patching/code_map.h"

#include <algorithm>
#include <set>
#include <utility>

#include "analyzer/abi/calls.h"
#include "analyzer/instrument/assembly/statement.h"
#include "analyzer/patching/branches.h"
#include "analyzer/records/assembly.h"
#include "llvm/Support/MathExtras.h"

namespace racegate::patching {
namespace {

using records::AssemblyMark;

// How far a compiler may schedule instructions that belong together.
constexpr uint64_t kNearby = 8 * records::kInstructionBytes;

// A function with more instructions than this is not judged by its shape.
constexpr size_t kMostFollowed = 1 << 12;

bool NeverReturns(std::string_view import) {
  return import.starts_with("_ZSt")
             ? import.find("__throw_") != std::string_view::npos
             : assembly::IsOneOf(import, {"abort", "exit", "_exit", "__assert_fail",
                                          "__stack_chk_fail", "__cxa_throw", "__cxa_rethrow",
                                          "_Unwind_Resume", "longjmp", "pthread_exit"});
}

// The instructions that sign and authenticate x30 are among these.
bool IsHint(uint32_t word) { return (word & 0xfffff01f) == 0xd503201f; }

// stp x29, x30, [sp, #-n]!, paciasp or bti c.
bool IsPrologue(uint32_t word) {
  return (word & 0xffe07fff) == 0xa9a07bfd || word == 0xd503233f || word == 0xd503245f;
}

}  // namespace

template <typename Visitor>
void CodeMap::ForEachWord(CodeRange range, const Visitor& visit) const {
  const uint64_t end = std::min(range.end, covered_.end);
  for (uint64_t at = llvm::alignTo(std::max(range.begin, covered_.begin), 4); at < end; at += 4)
    visit(at);
}

// Asks holds(address, whether the word before leads there) of each word that control can reach
// without following a call.
template <typename Predicate>
bool CodeMap::HoldsOnEveryPath(uint64_t start, const Predicate& holds) const {
  std::set<uint64_t> seen;
  for (std::vector<std::pair<uint64_t, bool>> pending = {{start, false}}; !pending.empty();) {
    const auto [at, falls_in] = pending.back();
    pending.pop_back();
    if (!seen.insert(at).second) continue;
    if (seen.size() > kMostFollowed || !holds(at, falls_in)) return false;
    const uint32_t word = image_.WordAt(at);
    const Flow flow = FlowOf(word);
    if (FallsThrough(flow)) pending.emplace_back(at + 4, true);
    if (IsDirect(flow) && !IsCall(flow) && !LeavesFunction(at))
      pending.emplace_back(TargetOf(word, at), false);
  }
  return true;
}

CodeMap::CodeMap(const Image& image, Decoder& decoder, CodeRange covered, const records::Root* root)
    : image_(image), decoder_(decoder), covered_(covered), marks_(IndexOf(covered.end)) {
  Open();
  if (root == nullptr) {
    StartFromEvidence();
    return;
  }
  Reach(root->address, root->has_caller != 0);
  Follow();
}

void CodeMap::Open() {
  for (const CodeRange& range : image_.selected)
    ForEachWord(range, [&](uint64_t at) { Set(at, kOpen); });
  // After a partial link, instrumented functions lie among the others.
  for (const Function& function : image_.functions) {
    const uint64_t begin = function.range.begin;
    const auto mark = [&](uint64_t at) {
      return (uint64_t{image_.WordAt(at + 4)} << 32 | image_.WordAt(at)) == abi::kFunctionMark;
    };
    if (mark(begin - 8) || mark(begin - 16)) Close(function.range);
  }
  for (const auto& [range, flags] : image_.assembly) {
    const unsigned marks = kOpen | kAssembly |
                           ((flags & AssemblyMark::kInStatement) != 0 ? kHasFrame : 0) |
                           ((flags & AssemblyMark::kUnsanitized) != 0 ? kAnnounced : 0);
    ForEachWord(range, [&](uint64_t at) { Set(at, marks); });
  }
  // Instrumented code announces these itself, so their calls are patched instead.
  ForEachWord(covered_, [&](uint64_t at) {
    if (!Has(at, kOpen)) return;
    const std::optional<uint64_t> atomic = image_.OutlineAtomicAt(at);
    if (!atomic) return;
    uint64_t last = *atomic + 8;
    while (last < *atomic + 4 * kNearby && FlowOf(image_.WordAt(last)) != Flow::kReturn) last += 4;
    Close({at, last + 4});
  });
}

void CodeMap::Close(CodeRange range) {
  ForEachWord(range, [&](uint64_t at) { marks_[IndexOf(at)] &= ~kOpen; });
}

void CodeMap::StartFromEvidence() {
  for (const CodeRange& range : image_.marked_data)
    ForEachWord(range, [&](uint64_t at) { Set(at, kData); });
  for (const CodeRange& range : image_.marked_code)
    ForEachWord(range, [&](uint64_t at) { Set(at, kMarkedCode); });
  for (const uint64_t address : image_.pointed_to) Set(address, kAddressTaken);
  for (const uint64_t label : image_.exported_labels) {
    if (Has(label, kData)) Set(label, kAddressTaken);
  }
  for (const Function& function : image_.functions) {
    ForEachWord(function.range, [&](uint64_t at) { Set(at, Has(at, kAssembly) ? 0 : kCompiled); });
    if (Has(function.range.begin, kOpen)) Reach(function.range.begin, function.is_entered);
  }
  for (const auto& [range, flags] : image_.assembly) {
    if ((flags & AssemblyMark::kStartsWithCode) != 0) Reach(range.begin, /*is_entry=*/false);
  }
  for (const uint64_t entry : image_.entries) {
    // Some assembly calls its tables functions.
    if (Has(entry, kOpen) && !Has(entry, kData)) Reach(entry, !Has(entry, kCompiled));
  }
  Follow();

  const auto take = [&](uint64_t at) {
    if (Has(at, kCode | kData | kLiteral) || !Has(at, kOpen)) return;
    Reach(at, /*is_entry=*/false);
    Follow();
  };
  for (const Function& function : image_.functions) {
    if (!Has(function.range.begin, kOpen) || !HoldsOnlyCode(function)) continue;
    ForEachWord(function.range, take);
    ForEachWord(function.range, [&](uint64_t at) { Set(at, kAllKnown); });
  }
  // Only a system library may ever call such a function, as libc does main.
  for (bool found = true; std::exchange(found, false);) {
    ForEachWord(covered_, [&](uint64_t at) {
      if (!Has(at, kAddressTaken) || !Has(at, kOpen) || Has(at, kCode | kData | kLiteral) ||
          !(IsPrologue(image_.WordAt(at)) || IsWholeFunction(at))) {
        return;
      }
      found = true;
      Reach(at, /*is_entry=*/true);
      Follow();
    });
  }
  for (const CodeRange& range : image_.marked_code) {
    // A table may be written with .inst, so what follows a taken address must wait for a branch.
    bool may_be_data = false;
    ForEachWord(range, [&](uint64_t at) {
      may_be_data = !Has(at, kCode) && (may_be_data || Has(at, kAddressTaken | kLiteral));
      if (!may_be_data) take(at);
    });
  }
}

bool CodeMap::HoldsOnlyCode(const Function& function) const {
  // The unwinder enters a landing pad unseen, and only compilers write those.
  if (function.has_landing_pads) return true;
  bool only_code = true;
  ForEachWord(function.range, [&](uint64_t at) {
    if (Has(at, kCode)) return;
    only_code &= !Has(at, kData | kLiteral | kAddressTaken) && At(at).is_valid;
  });
  return only_code;
}

void CodeMap::Reach(uint64_t address, bool is_entry) {
  if (address % records::kInstructionBytes != 0) return;
  if (!covered_.Contains(address)) return exits_.push_back({address, is_entry ? 1U : 0U});
  if (is_entry) Set(address, kEntry);
  reached_.push_back(address);
}

void CodeMap::Follow() {
  while (!reached_.empty() || !after_calls_.empty()) {
    const bool returns = reached_.empty();
    std::vector<uint64_t>& pending = returns ? after_calls_ : reached_;
    const uint64_t address = pending.back();
    pending.pop_back();
    if (!returns || MayReturnTo(address)) Walk(address);
  }
}

bool CodeMap::MayReturnTo(uint64_t address) const {
  if (Has(address - 4, kCompiled) && !Has(address, kCompiled)) return false;
  const uint32_t call = image_.WordAt(address - 4);
  if (FlowOf(call) == Flow::kCall &&
      NeverReturns(image_.ImportCalledAt(TargetOf(call, address - 4)))) {
    return false;
  }
  if (Has(address, kData)) {
    return ContinuesAsCode(address) &&
           (FlowOf(call) != Flow::kCall || !MayReadReturnAddress(TargetOf(call, address - 4)));
  }
  // Among known code, an address that is taken is that of a label.
  return !Has(address, kLiteral) && At(address).is_valid &&
         (!Has(address, kAddressTaken) || Has(address, kCompiled | kMarkedCode));
}

// Instructions may be written as `.word`. Nothing refers to those, and the function goes on after
// them.
bool CodeMap::ContinuesAsCode(uint64_t address) const {
  for (; Has(address, kData); address += 4) {
    const Flow flow = FlowOf(image_.WordAt(address));
    if (Has(address, kLiteral | kAddressTaken) || !At(address).is_valid || flow == Flow::kTrap)
      return false;
    if (!FallsThrough(flow)) return true;
  }
  return Has(address, kMarkedCode) && !Has(address, kEntry);
}

// Assembly may pass a function its arguments in the words after the call.
bool CodeMap::MayReadReturnAddress(uint64_t callee) const {
  if (!Has(callee, kOpen) || Has(callee, kCompiled)) return false;
  return !HoldsOnEveryPath(callee, [&](uint64_t at, bool) {
    const Instruction& instruction = At(at);
    const uint32_t word = image_.WordAt(at);
    const bool only_keeps_it =
        FlowOf(word) != Flow::kOnward || IsHint(word) || instruction.address.base == kStackPointer;
    return instruction.address.base != kLinkRegister &&
           (only_keeps_it || !instruction.Uses(kLinkRegister));
  });
}

// By a return or a tail call.
bool CodeMap::LeavesFunction(uint64_t address) const {
  const uint32_t word = image_.WordAt(address);
  const Flow flow = FlowOf(word);
  if (flow == Flow::kReturn || flow == Flow::kIndirectJump) return true;
  return flow == Flow::kJump && (Has(TargetOf(word, address), kEntry) ||
                                 !image_.ImportCalledAt(TargetOf(word, address)).empty());
}

// A table would have to decode without exception, and hold its own way out.
bool CodeMap::IsWholeFunction(uint64_t entry) const {
  bool leaves = false;
  return !Has(entry, kAddressRead) && HoldsOnEveryPath(entry, [&](uint64_t at, bool falls_in) {
    leaves |= LeavesFunction(at);
    return Has(at, kOpen) && !Has(at, kCode | kData | kLiteral) &&
           !(falls_in && Has(at, kAddressTaken)) && At(at).is_valid &&
           At(at).kind != Kind::kUnseen && FlowOf(image_.WordAt(at)) != Flow::kTrap;
  }) && leaves;
}

void CodeMap::Walk(uint64_t address) {
  for (; Has(address, kOpen) && !Has(address, kCode); address += 4) {
    Set(address, kCode);
    const uint32_t word = image_.WordAt(address);
    const Flow flow = FlowOf(word);
    NoteAddressesIn(address);
    if (IsDirect(flow)) Reach(TargetOf(word, address), flow == Flow::kCall);
    if (IsCall(flow)) after_calls_.push_back(address + 4);
    if (!FallsThrough(flow)) return;
  }
  if (address == covered_.end) Reach(address, /*is_entry=*/false);
}

void CodeMap::NoteAddressesIn(uint64_t address) {
  const uint32_t word = image_.WordAt(address);
  if (IsLiteralLoad(word)) {
    const uint64_t literal = TargetOf(word, address);
    ForEachWord({literal, literal + At(address).size}, [&](uint64_t at) { Set(at, kLiteral); });
  }
  const std::optional<uint64_t> taken = AddressTakenBy(word, address);
  if (!taken) return;
  // A return address that is made by hand.
  if (IsAdr(word) && Field(word, 0, 5) == kLinkRegister) return after_calls_.push_back(*taken);
  for (uint64_t at = address + 4; at <= address + kNearby; at += 4) {
    const uint32_t next = image_.WordAt(at);
    if (IsAdr(word)) {
      if (FlowOf(next) == Flow::kIndirectJump && IsTableJump(at) && !Has(*taken, kLiteral)) return;
      if (FlowOf(next) != Flow::kOnward) break;
    } else if (Field(next, 5, 5) == Field(word, 0, 5)) {
      if (IsAddImmediate(next))
        return NoteTaken(*taken + Field(next, 10, 12), Field(next, 0, 5), at);
      if (At(at).kind == Kind::kPlain)
        return Set(*taken + At(at).address.offset, kAddressTaken | kAddressRead);
    }
  }
  if (IsAdr(word)) NoteTaken(*taken, Field(word, 0, 5), address);
}

// The instruction at `from` leaves the address in the register `holder`.
void CodeMap::NoteTaken(uint64_t taken, uint32_t holder, uint64_t from) {
  if (!covered_.Contains(taken)) return;
  Set(taken, kAddressTaken);
  for (uint64_t at = from + 4; at <= from + kNearby; at += 4) {
    const uint32_t word = image_.WordAt(at);
    const bool is_copied = IsDirect(FlowOf(word)) && holder == 1 &&
                           image_.ImportCalledAt(TargetOf(word, at)).starts_with("mem");
    if (is_copied || At(at).address.base == holder) return Set(taken, kAddressRead);
    if (!FallsThrough(FlowOf(word))) return;
  }
}

bool CodeMap::IsTableJump(uint64_t address) const {
  // adr base, label; ...; add target, base, distance; br target. Nothing is loaded through the
  // base.
  const uint32_t add = image_.WordAt(address - 4);
  if ((add & 0xff000000) != 0x8b000000 || Field(add, 0, 5) != Field(image_.WordAt(address), 5, 5))
    return false;
  const uint32_t base = Field(add, 5, 5);
  for (uint64_t at = address - 8; at >= address - kNearby; at -= 4) {
    const uint32_t word = image_.WordAt(at);
    if (IsAdr(word) && Field(word, 0, 5) == base) return true;
    if (FlowOf(word) != Flow::kOnward || At(at).address.base == base || At(at).Uses(base)) break;
  }
  return false;
}

}  // namespace racegate::patching
