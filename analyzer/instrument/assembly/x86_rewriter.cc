#include "analyzer/instrument/assembly/x86_rewriter.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "analyzer/abi/abi.h"
#include "analyzer/abi/wrapped_calls.h"
#include "analyzer/instrument/assembly/x86_footprint.h"
#include "analyzer/instrument/assembly/x86_hooks.h"

namespace racegate::assembly::x86 {
namespace {

using Kind = Footprint::Kind;

constexpr size_t kNpos = std::string_view::npos;

// Whether an address on the stack gets into a register that may carry it to another thread.
bool SharesStack(std::span<const Statement> statements) {
  bool has_frame_pointer = false;
  for (const Statement& statement : statements) {
    const Words words(statement.instruction);
    if (words.operands.empty() || words.operands[0] == "rsp") continue;
    std::string_view source = words.operands.back();
    if (words.mnemonic == "lea") source = source.substr(source.find('[') + 1, 3);
    if (words.operands[0] == "rbp") {
      has_frame_pointer = has_frame_pointer || source == "rsp";
    } else if (source == "rsp" || (source == "rbp" && has_frame_pointer)) {
      return true;
    }
  }
  return false;
}

// The 64-bit register of which this is a part, by a name that both share.
std::string_view StemOf(std::string_view name) {
  ConsumePrefix(name, "%");
  if (name.size() > 1 && name[0] == 'r' && name[1] <= '9')
    return name.substr(0, name.find_first_of("bwd"));
  if (name.size() == 3 && (name[0] == 'r' || name[0] == 'e')) name.remove_prefix(1);
  return name.substr(0, name.size() == 2 && name.find_first_of("xlh") == 1 ? 1 : 2);
}

struct Instruction {
  size_t first;  // Its statements, from the prefixes that stand alone...
  size_t main;
  size_t last;  // ...to its last byte.
  Footprint footprint;
  std::string_view callee;  // The operand of a branch that may leave the text.
};

class Rewriter {
 public:
  Rewriter(std::span<const Statement> statements, Setting setting,
           std::span<const Operand> operands, bool checks_accesses)
      : statements_(statements),
        operands_(operands),
        checks_accesses_(checks_accesses),
        shares_stack_(SharesStack(statements)),
        flow_(AnalyzeFlow(statements, setting)) {}

  Rewritten Run() && {
    for (const Statement& statement : statements_) result_.code.push_back(statement.text + "\n");
    FindInstructions();
    JoinAtomics();
    std::set<size_t> blind;  // Functions.
    for (const Instruction& instruction : instructions_) {
      const size_t function = flow_.nodes[instruction.main].function;
      if (!flow_.functions[function].is_rigid) {
        Hook(instruction);
      } else if (instruction.footprint.kind != Kind::kNothing || !instruction.callee.empty()) {
        blind.insert(function);
      }
    }
    if (!blind.empty()) Raise(Effect::kSynchronizes);
    if (checks_accesses_) ReportBlindness(blind);
    if (result_.effect != Effect::kNone) LengthenBranches();
    return std::move(result_);
  }

 private:
  Words WordsOf(const Instruction& instruction) const {
    return Words(SkipPrefixes(statements_[instruction.main].instruction));
  }

  void FindInstructions() {
    Prefixes prefixes;
    std::optional<size_t> first;
    bool is_open = false;
    for (size_t i = 0; i < statements_.size(); ++i) {
      const Statement& statement = statements_[i];
      is_open &=
          statement.kind != Statement::Kind::kLabel && statement.kind != Statement::Kind::kSection;
      if (!flow_.nodes[i].is_code) continue;
      if (!first) first = i;
      if (!statement.instruction.empty() && SkipPrefixes(statement.instruction).empty()) {
        SkipPrefixes(statement.instruction, prefixes);
        continue;
      }
      const size_t last = i + std::max<size_t>(statement.bytes, 1) - 1;
      // What cannot be decoded may be the start of this instruction, so no hook may come between.
      if (is_open) {
        instructions_.back().last = last;
      } else {
        instructions_.push_back({*first, i, last, Describe(statement, prefixes), CalleeOf(i)});
      }
      is_open = statement.instruction.empty();
      prefixes = {};
      first.reset();
    }
  }

  Footprint Describe(const Statement& statement, Prefixes prefixes) const {
    Footprint footprint = FootprintOf(statement, prefixes);
    if (footprint.address.find("(%rsp") != kNpos &&
        (!shares_stack_ ||
         (footprint.kind == Kind::kAtomic && statement.instruction.ends_with(", 0")))) {
      if (footprint.kind != Kind::kAtomic) return {};
      return {Kind::kFence,
              {.action = Action::kFence, .operation = static_cast<uint64_t>(abi::Order::kSeqCst)}};
    }
    if (footprint.kind == Kind::kAccess && footprint.request.size == 0) {
      std::string_view address = footprint.address;
      ConsumePrefix(address, "+");
      const size_t operand = OperandOfSymbol(address).value_or(operands_.size());
      const uint64_t size = operand < operands_.size() ? operands_[operand].bits / 8 : 0;
      if (size == 0 || size > INT16_MAX) footprint.kind = Kind::kUnseen;
      footprint.request.size = size;
    }
    const bool is_access = footprint.kind == Kind::kAccess || footprint.kind == Kind::kUnseen;
    return is_access && !checks_accesses_ ? Footprint() : footprint;
  }

  std::string_view CalleeOf(size_t i) const {
    const std::string_view mnemonic = Words(SkipPrefixes(statements_[i].instruction)).mnemonic;
    const Words words(SkipPrefixes(statements_[i].att));
    if ((mnemonic != "call" && !mnemonic.starts_with('j')) || flow_.nodes[i].target ||
        words.operands.size() != 1) {
      return "";
    }
    const std::string_view operand = words.operands[0];
    // The linker rewrites such a call together with what precedes it.
    for (const char* part : {"__tls_get_addr", "@TLSCALL", "@tlscall"}) {
      if (operand.find(part) != kNpos) return "";
    }
    if (operand.starts_with('*')) return operand;
    const size_t index = OperandOfSymbol(operand).value_or(operands_.size());
    const bool is_label =
        index < operands_.size() && operands_[index].form == Operand::Form::kLabel;
    return is_label || StartsWithOneOf(operand, {".L", "("}) || ParseInteger(operand) ||
                   operand.find_first_of("+-") != kNpos
               ? ""
               : operand;
  }

  // As in a spin lock, a plain access is atomic if its function has a locked one of the same
  // operand, and changes none of that operand's registers.
  void JoinAtomics() {
    const auto key = [&](const Instruction& each) {
      return std::tuple(flow_.nodes[each.main].function, each.footprint.address,
                        uint64_t{each.footprint.request.size});
    };
    std::set<decltype(key(instructions_[0]))> locked;
    std::set<std::pair<size_t, std::string_view>> changed;
    for (const Instruction& each : instructions_) {
      if (each.footprint.kind == Kind::kAtomic && each.footprint.mask.empty())
        locked.insert(key(each));
      const Words words = WordsOf(each);
      if (words.operands.empty() || IsOneOf(words.mnemonic, {"cmp", "test", "push"})) continue;
      changed.emplace(flow_.nodes[each.main].function, StemOf(words.operands[0]));
      if (IsOneOf(words.mnemonic, {"xchg", "xadd"}))
        changed.emplace(flow_.nodes[each.main].function, StemOf(words.operands.back()));
    }
    for (Instruction& each : instructions_) {
      Footprint& footprint = each.footprint;
      if (footprint.kind != Kind::kAccess || footprint.request.action != Action::kPlain ||
          !locked.contains(key(each)) || !each.callee.empty()) {
        continue;
      }
      bool is_steady = true;
      for (std::string_view rest = footprint.address; rest.find('%') != kNpos;) {
        rest.remove_prefix(rest.find('%') + 1);
        is_steady &= !changed.contains(
            {flow_.nodes[each.main].function, StemOf(rest.substr(0, rest.find_first_of(",)")))});
      }
      // An update with no lock is not atomic.
      const bool writes = footprint.request.writes != 0;
      if (!is_steady || (writes && WordsOf(each).mnemonic != "mov")) continue;
      footprint.kind = Kind::kAtomic;
      footprint.request.operation =
          static_cast<uint64_t>(writes ? abi::AtomicOp::kStore : abi::AtomicOp::kLoad);
    }
  }

  void Hook(const Instruction& instruction) {
    Footprint footprint = instruction.footprint;
    const std::optional<int64_t> depth = flow_.nodes[instruction.main].depth;
    std::string before;
    if (footprint.kind == Kind::kAtomic) {
      Footprint ending{
          .request = {.action = Action::kAtomicEnd, .operation = footprint.request.operation}};
      const bool keeps_stack = !StartsWithOneOf(WordsOf(instruction).mnemonic, {"push", "pop"});
      result_.code[instruction.last] += AccessHook(ending, keeps_stack ? depth : std::nullopt);
      footprint.request.action = Action::kAtomicBegin;
    }
    if (footprint.kind != Kind::kNothing) {
      before = footprint.kind == Kind::kUnseen ? kUnseenHook : AccessHook(footprint, depth);
      Raise(footprint.kind == Kind::kAccess ? Effect::kAccesses : Effect::kSynchronizes);
    }
    if (!instruction.callee.empty()) before += HookCall(instruction);
    result_.code[instruction.first].insert(0, before);
  }

  // Returns what goes before it.
  std::string HookCall(const Instruction& instruction) {
    Raise(Effect::kSynchronizes);
    const std::string_view callee = instruction.callee;
    std::string& code = result_.code[instruction.main];
    std::string_view name = callee.substr(0, callee.find('@'));
    if (callee.find("@GOTPCREL") != kNpos) ConsumePrefix(name, "*");
    if (checks_accesses_ && std::ranges::count(abi::kWrappedCalls, name) != 0) {
      code.insert(code.rfind(name), abi::kWrapperPrefix);
      // The linker must still look for the program's own definition in its archives.
      return ".globl " + std::string(name) + "\n";
    }
    if (IsOneOf(WordsOf(instruction).mnemonic, {"call", "jmp"})) return CallHook(callee);
    code = Detour(instruction, CallHook(callee));
    return "";
  }

  // A conditional branch that reaches any distance, and runs `hook` only if it is taken.
  std::string Detour(const Instruction& instruction, const std::string& hook) const {
    const Words words(SkipPrefixes(statements_[instruction.main].att));
    const std::string taken = ".Ltmp_taken_" + std::to_string(instruction.main);
    return std::string(words.mnemonic) + " " + taken + "\njmp " + taken + "_not\n" + taken + ":\n" +
           hook + "jmp " + std::string(words.operands.at(0)) + "\n" + taken + "_not:\n";
  }

  // The assembler does that for all other branches.
  void LengthenBranches() {
    for (const Instruction& each : instructions_) {
      const Words words = WordsOf(each);
      if (StartsWithOneOf(words.mnemonic, {"loop", "jrcxz", "jecxz"}) && each.callee.empty() &&
          !Words(SkipPrefixes(statements_[each.main].att)).operands.empty() &&
          !flow_.functions[flow_.nodes[each.main].function].is_rigid) {
        result_.code[each.main] = Detour(each, "");
      }
    }
  }

  // At the start of each such function, and at each other way into it.
  void ReportBlindness(const std::set<size_t>& blind) {
    for (const size_t index : blind) {
      const Function& function = flow_.functions[index];
      // What comes before a file's first function has no start.
      if (function.is_rigid_from_start || (index == 0 && statements_[0].text == ".text")) {
        result_.has_unhooked_gap = true;
        continue;
      }
      size_t after = std::max<size_t>(function.begin, 1) - 1;
      const auto first = std::ranges::lower_bound(instructions_, after, {}, &Instruction::first);
      const bool has_labels = std::ranges::any_of(
          statements_.subspan(after + 1, first->first - after - 1),
          [](const Statement& each) { return each.kind == Statement::Kind::kLabel; });
      // An indirect call must land on this. And a hook inside a line's events has that line.
      if (WordsOf(*first).mnemonic == "endbr64" && !has_labels) {
        after = first->last;
      } else if (!has_labels) {
        after = first->first - 1;
      }
      result_.code[after] += kUnseenHook;
    }
    for (const Instruction& each : instructions_) {
      const Node& node = flow_.nodes[each.main];
      if (!node.target || flow_.functions[node.function].is_rigid) continue;
      const size_t function = flow_.nodes[*node.target].function;
      if (blind.contains(function) && flow_.functions[function].begin != *node.target + 1)
        result_.code[each.first].insert(0, kUnseenHook);
    }
  }

  void Raise(Effect effect) { result_.effect = std::max(result_.effect, effect); }

  const std::span<const Statement> statements_;
  const std::span<const Operand> operands_;
  const bool checks_accesses_;
  const bool shares_stack_;
  const Flow flow_;
  std::vector<Instruction> instructions_;
  Rewritten result_;
};

}  // namespace

Rewritten Rewrite(std::span<const Statement> statements, Setting setting,
                  std::span<const Operand> operands, bool checks_accesses) {
  return Rewriter(statements, setting, operands, checks_accesses).Run();
}

}  // namespace racegate::assembly::x86
