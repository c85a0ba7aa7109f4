// A store between an exclusive load and its exclusive store may clear the monitor every time, so no
// hook may go there. A *sequence* is the code on the paths from such a load to a store. Its hooks
// go before the load, after each store, and on each edge that leaves the sequence.

#include "analyzer/instrument/assembly/a64_rewriter.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "analyzer/abi/wrapped_calls.h"
#include "analyzer/instrument/assembly/a64_flow.h"
#include "analyzer/instrument/assembly/a64_footprint.h"
#include "analyzer/instrument/assembly/a64_hooks.h"
#include "analyzer/instrument/assembly/call_hooks.h"

namespace racegate::assembly::a64 {
namespace {

using Kind = Footprint::Kind;

// The architecture promises progress only to sequences of 32 instructions.
constexpr size_t kMaxSequence = 128;

// Half of each kind of branch's reach, which leaves room for data and for the branches that grow.
constexpr int64_t kTestBranchReach = 1 << 14;
constexpr int64_t kConditionalBranchReach = 1 << 19;
constexpr int64_t kAssumedDataSize = 1024;

std::string Inverse(std::string_view mnemonic) {
  constexpr std::string_view kPairs[][2] = {{"cbz", "cbnz"}, {"tbz", "tbnz"}, {"eq", "ne"},
                                            {"hs", "lo"},    {"mi", "pl"},    {"vs", "vc"},
                                            {"hi", "ls"},    {"ge", "lt"},    {"gt", "le"}};
  const size_t condition = mnemonic.find('.') + 1;  // Zero if there is no dot.
  std::string inverse(mnemonic.substr(0, condition));
  for (const auto& pair : kPairs) {
    if (mnemonic.substr(condition) == pair[0]) inverse += pair[1];
    if (mnemonic.substr(condition) == pair[1]) inverse += pair[0];
  }
  return inverse;
}

std::string Spell(std::string_view mnemonic, const Words& words, std::string_view last_operand) {
  std::string text = std::string(mnemonic) + " ";
  for (size_t i = 0; i + 1 < words.operands.size(); ++i) text.append(words.operands[i]) += ", ";
  return text.append(last_operand) + "\n";
}

std::string LabelOf(int statement) { return ".Ltmp_at_" + std::to_string(statement); }

class Rewriter {
 public:
  Rewriter(std::span<const Statement> statements, bool is_block, bool checks_accesses)
      : statements_(statements),
        is_block_(is_block),
        checks_accesses_(checks_accesses),
        nodes_(AnalyzeFlow(statements, is_block)),
        plans_(nodes_.size()) {}

  Rewritten Run() && {
    for (int i = 0; i < end(); ++i) {
      if (nodes_[i].is_code) plans_[i].kind = KindOf(FootprintAt(i));
      if (nodes_[i].target_is_relative) plans_[nodes_[i].target].needs_label = true;
      if (NeedsWrapper(i)) Raise(Effect::kSynchronizes);
    }
    FindPathsToStores();
    for (int i = 0; i < end(); ++i) {
      if (plans_[i].kind == Kind::kLoadExclusive && !nodes_[i].frozen) PlanSequence(i);
    }
    for (int i = 0; i < end(); ++i) {
      if (!nodes_[i].is_code || nodes_[i].frozen) continue;
      PlanAccess(i);
      PlanCall(i);
    }
    PlanFrozenCode();
    Measure();
    for (int i = 0; i < end(); ++i) result_.code.push_back(Emit(i));
    if (plans_.back().needs_label) result_.code.back() += LabelOf(end()) + ":\n";
    return std::move(result_);
  }

 private:
  struct Plan {
    Kind kind = Kind::kNothing;
    std::string before;
    std::string after;      // Runs only when the statement falls through.
    std::string call_hook;  // Runs only when the statement branches.
    bool leaves_when_taken = false;
    bool leads_to_store = false;
    bool in_sequence = false;
    bool needs_label = false;
    int64_t offset = 0;
  };

  int end() const { return static_cast<int>(statements_.size()); }

  Footprint FootprintAt(int i) const {
    Footprint footprint = FootprintOf(statements_[i].instruction);
    if (nodes_[i].target_is_relative && !footprint.address.label.empty()) {
      footprint.address.label = LabelOf(nodes_[i].target);
    }
    return footprint;
  }

  Kind KindOf(const Footprint& footprint) const {
    const Kind kind = footprint.kind;
    const bool is_access = kind == Kind::kPlain || kind == Kind::kPredicated ||
                           kind == Kind::kWholeRegister || kind == Kind::kRequest ||
                           kind == Kind::kUnseen;
    return is_access && !checks_accesses_ ? Kind::kNothing : kind;
  }

  // Whether this calls a library function whose buffers count as accesses, or jumps to one.
  bool NeedsWrapper(int i) const {
    const Node& node = nodes_[i];
    if (!checks_accesses_ || node.target != kNowhere ||
        (node.transfer != Transfer::kCall && node.transfer != Transfer::kJump)) {
      return false;
    }
    const Words words(statements_[i].instruction);
    return words.operands.size() == 1 &&
           std::ranges::count(abi::kWrappedCalls, words.operands[0]) != 0;
  }

  int BranchTarget(int i) const {
    const Transfer transfer = nodes_[i].transfer;
    return transfer == Transfer::kConditional || transfer == Transfer::kJump ? nodes_[i].target
                                                                             : kNowhere;
  }

  bool LeadsToStore(int i) const { return i != kNowhere && plans_[i].leads_to_store; }

  // Marks the exclusive stores, and all code from which one is reached with the monitor untouched.
  void FindPathsToStores() {
    std::vector<int> pending;
    for (int i = 0; i < end(); ++i) {
      if (plans_[i].kind == Kind::kStoreExclusive) pending.push_back(i);
    }
    if (pending.empty()) return;
    std::vector<std::vector<int>> predecessors(nodes_.size());
    for (int i = 0; i < end(); ++i) {
      const Kind kind = plans_[i].kind;
      if (kind == Kind::kLoadExclusive || kind == Kind::kStoreExclusive ||
          kind == Kind::kClearExclusive) {
        continue;
      }
      for (const int successor : {nodes_[i].next, BranchTarget(i)}) {
        if (successor != kNowhere) predecessors[successor].push_back(i);
      }
    }
    while (!pending.empty()) {
      const int i = pending.back();
      pending.pop_back();
      if (std::exchange(plans_[i].leads_to_store, true)) continue;
      pending.insert(pending.end(), predecessors[i].begin(), predecessors[i].end());
    }
  }

  void PlanSequence(int load) {
    std::vector<int> members = {load};
    bool followed = true;
    for (size_t k = 0; k < members.size() && members.size() < kMaxSequence; ++k) {
      const int i = members[k];
      plans_[i].in_sequence = true;
      if (plans_[i].kind == Kind::kStoreExclusive) continue;
      if (nodes_[i].transfer == Transfer::kCall || nodes_[i].frozen ||
          (i != load && plans_[i].kind != Kind::kNothing)) {
        followed = false;
      }
      for (const int successor : {nodes_[i].next, BranchTarget(i)}) {
        if (LeadsToStore(successor) &&
            std::find(members.begin(), members.end(), successor) == members.end()) {
          members.push_back(successor);
        }
      }
    }
    // A block that only loads may leave its store to a later block, which cannot be seen from here.
    if (members.size() >= kMaxSequence || (members.size() == 1 && is_block_ && !WaitsOrClears())) {
      followed = false;
    }
    Raise(Effect::kSynchronizes);
    if (!followed) {
      plans_[load].before = UnseenHook(Blindness::kExclusives);
      return;
    }
    plans_[load].before = AccessHook(FootprintAt(load));
    for (const int i : members) {
      if (plans_[i].kind == Kind::kStoreExclusive || nodes_[i].transfer == Transfer::kJump)
        continue;
      if (!LeadsToStore(nodes_[i].next)) plans_[i].after = LeaveHook();
      plans_[i].leaves_when_taken =
          nodes_[i].transfer == Transfer::kConditional && !LeadsToStore(nodes_[i].target);
    }
  }

  bool WaitsOrClears() {
    if (!waits_or_clears_) {
      waits_or_clears_ = std::any_of(statements_.begin(), statements_.end(), [](const auto& each) {
        return StartsWithOneOf(each.instruction, {"wfe", "clrex"});
      });
    }
    return *waits_or_clears_;
  }

  static std::string LeaveHook() { return RequestHook({.action = Action::kExclusiveLeave}); }

  void PlanAccess(int i) {
    Plan& plan = plans_[i];
    if (nodes_[i].transfer == Transfer::kCall) calls_ = true;
    if (plan.kind == Kind::kNothing || plan.kind == Kind::kClearExclusive) return;
    if (plan.in_sequence && plan.kind != Kind::kStoreExclusive) return;
    const Footprint footprint = FootprintAt(i);
    Request ending = footprint.request;
    switch (plan.kind) {
      case Kind::kStoreExclusive:
        ending.action = Action::kExclusiveStore;
        plan.after = plan.in_sequence ? RequestHook(ending) : UnseenHook(Blindness::kExclusives);
        break;
      case Kind::kAtomic:
      case Kind::kCompareSwap:
        ending.action = plan.kind == Kind::kAtomic ? Action::kAtomicEnd : Action::kCompareEnd;
        plan.before = AccessHook(footprint);
        plan.after = RequestHook(ending);
        break;
      case Kind::kFence:
        plan.before = RequestHook(footprint.request);
        break;
      case Kind::kUnseen:
        plan.before = UnseenHook(Blindness::kInstruction);
        break;
      default:
        plan.before = AccessHook(footprint);
        Raise(Effect::kAccesses);
        return;
    }
    Raise(Effect::kSynchronizes);
  }

  // A statement's conditional branch to a name that it does not define is that of an `asm goto`.
  void PlanCall(int i) {
    const Node& node = nodes_[i];
    if (node.transfer == Transfer::kNone || node.transfer == Transfer::kAddress ||
        node.target != kNowhere || plans_[i].in_sequence || NeedsWrapper(i) ||
        (is_block_ && node.transfer == Transfer::kConditional)) {
      return;
    }
    // The linker rewrites whatever follows this directive.
    if (i > 0 && statements_[i - 1].text.starts_with(".tlsdesccall")) return;
    const Words words(statements_[i].instruction);
    std::string hook = RegisterCallHook(words);
    if (hook.empty() && node.transfer != Transfer::kLeave && !words.operands.empty() &&
        words.mnemonic != "b.al" && words.mnemonic != "b.nv" &&
        MayBeExternal(words.operands.back())) {
      hook = DirectCallHook();
    }
    if (!hook.empty()) Raise(Effect::kSynchronizes);
    plans_[i].call_hook = std::move(hook);
  }

  void PlanFrozenCode() {
    for (int begin = 0, i = 0; begin < end(); begin = i + 1) {
      bool blind = false;
      for (i = begin; nodes_[i].frozen; ++i) blind = blind || plans_[i].kind != Kind::kNothing;
      for (int k = begin; blind && k < i; ++k) {
        if (nodes_[k].freezes) plans_[k].before = UnseenHook(Blindness::kComputedJump);
      }
      if (blind) Raise(Effect::kSynchronizes);
    }
    if (calls_ && is_block_) Raise(Effect::kSynchronizes);  // The callee may do anything.
  }

  void Raise(Effect effect) { result_.effect = std::max(result_.effect, effect); }

  void Measure() {
    const auto size_of = [](const std::string& hook) {
      return 4 * std::count(hook.begin(), hook.end(), '\n');
    };
    for (int i = 0; i < end(); ++i) {
      const Plan& plan = plans_[i];
      const Statement::Kind kind = statements_[i].kind;
      int64_t size = size_of(plan.before) + size_of(plan.after) + size_of(plan.call_hook);
      if (plan.leaves_when_taken) size += size_of(LeaveHook());
      if (kind == Statement::Kind::kInstruction || kind == Statement::Kind::kWord) size += 4;
      if (kind == Statement::Kind::kData || kind == Statement::Kind::kAlignment) {
        size += kAssumedDataSize;
      }
      plans_[i + 1].offset = plan.offset + size;
    }
  }

  bool MayFallShort(int i, const Words& words) const {
    if (nodes_[i].frozen || result_.effect == Effect::kNone) return false;
    if (nodes_[i].target == kNowhere) return true;
    return std::abs(plans_[nodes_[i].target].offset - plans_[i].offset) >=
           (words.mnemonic.starts_with("tb") ? kTestBranchReach : kConditionalBranchReach);
  }

  std::string Emit(int i) const {
    const Plan& plan = plans_[i];
    std::string code =
        (plan.needs_label ? LabelOf(i) + ":\n" : "") + plan.before + EmitStatement(i) + plan.after;
    if (is_block_) return code;
    return ReplaceAll(code, kSitePlaceholder,
                      nodes_[i].knows_caller ? ".+" + std::to_string(kSiteHasCaller) : ".");
  }

  std::string EmitStatement(int i) const {
    const Node& node = nodes_[i];
    const Words words(statements_[i].instruction);
    if (node.transfer == Transfer::kNone || words.operands.empty())
      return statements_[i].text + "\n";
    const std::string target =
        node.target_is_relative ? LabelOf(node.target) : std::string(words.operands.back());
    // The linker must still look for the program's own definition in its archives.
    if (NeedsWrapper(i)) {
      return ".globl " + target + "\n" +
             Spell(words.mnemonic, words, std::string(abi::kWrapperPrefix) + target);
    }
    const bool leaves = plans_[i].leaves_when_taken;
    if (node.transfer == Transfer::kConditional && (leaves || MayFallShort(i, words))) {
      const std::string skip = ".Ltmp_skip_" + std::to_string(i);
      return Spell(Inverse(words.mnemonic), words, skip) + (leaves ? LeaveHook() : "") +
             plans_[i].call_hook + "b " + target + "\n" + skip + ":\n";
    }
    return node.target_is_relative ? Spell(words.mnemonic, words, target)
                                   : plans_[i].call_hook + statements_[i].text + "\n";
  }

  std::span<const Statement> statements_;
  bool is_block_;
  bool checks_accesses_;
  std::vector<Node> nodes_;
  std::vector<Plan> plans_;
  std::optional<bool> waits_or_clears_;
  bool calls_ = false;
  Rewritten result_;
};

}  // namespace

Rewritten Rewrite(std::span<const Statement> statements, bool is_block, bool checks_accesses) {
  return Rewriter(statements, is_block, checks_accesses).Run();
}

}  // namespace racegate::assembly::a64
