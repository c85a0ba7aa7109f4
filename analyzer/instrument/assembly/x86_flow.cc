#include "analyzer/instrument/assembly/x86_flow.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <utility>

#include "analyzer/instrument/assembly/x86_footprint.h"

namespace racegate::assembly::x86 {
namespace {

using Kind = Statement::Kind;

// No instruction takes more with its hooks.
constexpr size_t kMostBytesEach = 200;

bool EndsFlow(std::string_view mnemonic) { return IsOneOf(mnemonic, {"jmp", "ret", "ud2"}); }

bool TakesSpace(const Statement& statement) { return statement.kind <= Kind::kData; }

// Where the return address is: from rsp, and from rbp if that is a frame pointer.
struct Stack {
  bool operator==(const Stack&) const = default;

  std::optional<int64_t> from_rsp;
  std::optional<int64_t> from_rbp;
};

// The distance from the return address to "rbp" or "[rsp - 8]".
std::optional<int64_t> DepthOf(std::string_view operand, const Stack& stack) {
  if (ConsumePrefix(operand, "[")) operand.remove_suffix(std::min<size_t>(1, operand.size()));
  const std::optional<int64_t> base = ConsumePrefix(operand, "rsp")   ? stack.from_rsp
                                      : ConsumePrefix(operand, "rbp") ? stack.from_rbp
                                                                      : std::nullopt;
  const std::optional<int64_t> offset =
      operand.empty() ? 0 : ParseInteger(ReplaceAll(operand, " ", ""));
  return base && offset ? std::optional(*base - static_cast<int32_t>(*offset)) : std::nullopt;
}

Stack After(const Words& words, Stack stack) {
  const std::string_view name = words.mnemonic;
  const auto move = [&](std::optional<int64_t> bytes) {
    stack.from_rsp = stack.from_rsp && bytes
                         ? std::optional(*stack.from_rsp + static_cast<int32_t>(*bytes))
                         : std::nullopt;
  };
  const std::string_view first = words.operands.empty() ? "" : words.operands[0];
  const std::string_view last = words.operands.empty() ? "" : words.operands.back();
  if (name.empty() || name == "enter" || StartsWithOneOf(name, {"push2", "pop2"})) return {};
  if (IsOneOf(name, {"push", "pushfq"})) return move(8), stack;
  if (name == "leave") return stack = {stack.from_rbp, std::nullopt}, move(-8), stack;
  if (IsOneOf(name, {"cmp", "test"})) return stack;
  if (IsOneOf(name, {"pop", "popfq"})) move(-8);
  const std::optional<int64_t> copied = IsOneOf(name, {"lea", "mov"}) && !last.starts_with("qword")
                                            ? DepthOf(last, stack)
                                            : std::nullopt;
  if (first == "rsp" && IsOneOf(name, {"add", "sub"})) {
    const std::optional<int64_t> amount = ParseInteger(last);
    move(amount && name == "add" ? std::optional(-int64_t{static_cast<int32_t>(*amount)}) : amount);
  } else if (first == "rsp" || (name == "xchg" && last == "rsp")) {
    stack.from_rsp = copied;
  } else if (IsOneOf(first, {"rbp", "ebp", "bp", "bpl"}) || (name == "xchg" && last == "rbp")) {
    stack.from_rbp = copied;
  }
  return stack;
}

class Analysis {
 public:
  Analysis(std::span<const Statement> statements, Setting setting)
      : statements_(statements), setting_(setting) {}

  Flow Run() && {
    flow_.nodes.resize(statements_.size());
    FindLabels();
    FindCode();
    FindRigidCode();
    FindDepths();
    return std::move(flow_);
  }

 private:
  Words WordsAt(size_t i) const { return Words(SkipPrefixes(statements_[i].instruction)); }
  Function& FunctionAt(size_t i) { return flow_.functions[flow_.nodes[i].function]; }

  // The first statement from here on that takes space in this section.
  const Statement* BytesAt(size_t i) const {
    for (; i < statements_.size() && statements_[i].kind != Kind::kSection; ++i) {
      if (TakesSpace(statements_[i])) return &statements_[i];
    }
    return nullptr;
  }

  void FindLabels() {
    std::set<std::string_view> typed;
    std::set<std::string_view> global;
    for (size_t i = 0; i < statements_.size(); ++i) {
      if (statements_[i].kind == Kind::kLabel) labels_[statements_[i].label()] = i;
      if (statements_[i].kind != Kind::kOther) continue;
      const Words words(statements_[i].text);
      if (words.operands.empty()) continue;
      if (words.operands.back() == "@function") typed.insert(words.operands[0]);
      if (IsOneOf(words.mnemonic, {".globl", ".weak"})) global.insert(words.operands[0]);
    }
    flow_.functions.emplace_back();
    for (size_t i = 0; i < statements_.size(); ++i) {
      const Statement& statement = statements_[i];
      if (statement.kind == Kind::kLabel &&
          (typed.contains(statement.label()) ||
           (global.contains(statement.label()) && BytesAt(i) != nullptr &&
            BytesAt(i)->kind == Kind::kInstruction))) {
        entries_.insert(i);
        flow_.functions.push_back({.begin = i + 1});
      }
      flow_.nodes[i].function = flow_.functions.size() - 1;
      if (statement.kind != Kind::kInstruction) continue;
      const Words words = WordsAt(i);
      if (!Branches(words.mnemonic) || words.operands.empty()) continue;
      const auto label = labels_.find(words.operands[0].substr(0, words.operands[0].find("@PLT")));
      if (label == labels_.end()) continue;
      flow_.nodes[i].target = label->second;
      targets_.insert(label->second);
    }
  }

  // A callee that pops its return address is after the data that follows the call.
  bool MayReturn(size_t call) const {
    const std::optional<size_t> target = flow_.nodes[call].target;
    const Statement* callee = target ? BytesAt(*target) : nullptr;
    return callee == nullptr || Words(callee->instruction).mnemonic != "pop";
  }

  void FindCode() {
    struct Reach {
      bool is_reached = false;
      bool by_return = false;
    };
    std::map<std::string_view, Reach> sections;
    std::string_view section = statements_.empty() ? "" : std::string_view(statements_[0].text);
    sections[section].is_reached = setting_ != Setting::kFile;
    for (size_t i = 0; i < statements_.size(); ++i) {
      const Statement& statement = statements_[i];
      if (statement.kind == Kind::kSection) section = statement.text;
      Reach& reach = sections[section];
      if (entries_.contains(i) || targets_.contains(i)) {
        reach = {.is_reached = true};
      } else if (reach.by_return && (statement.kind == Kind::kLabel ||
                                     (TakesSpace(statement) && statement.instruction.empty()))) {
        reach = {};
      }
      if (statement.kind != Kind::kInstruction &&
          (statement.kind != Kind::kWord || !reach.is_reached))
        continue;
      flow_.nodes[i].is_code = true;
      const std::string_view mnemonic = WordsAt(i).mnemonic;
      reach = {!EndsFlow(mnemonic) && (mnemonic != "call" || MayReturn(i)), mnemonic == "call"};
    }
  }

  // Calls visit(the label's statement, whether a number is added to it) for each label in the text.
  template <typename Visitor>
  void ForEachMention(std::string_view text, const Visitor& visit) const {
    const auto in_name = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '.';
    };
    while (!text.empty()) {
      const size_t size = std::ranges::find_if_not(text, in_name) - text.begin();
      const auto label = labels_.find(text.substr(0, size));
      text.remove_prefix(size);
      if (label != labels_.end()) {
        visit(label->second, text.size() > 1 && (text[0] == '+' || text[0] == '-') &&
                                 std::isdigit(static_cast<unsigned char>(text[1])) != 0);
      }
      text.remove_prefix(std::min<size_t>(1, text.size()));
    }
  }

  // Instructions before the label may be meant, but the start of a table is no part of the code.
  void Stiffen(size_t label) {
    const Statement* bytes = BytesAt(label);
    if (bytes != nullptr && !flow_.nodes[bytes - statements_.data()].is_code) return;
    FunctionAt(label).is_rigid = true;
    FunctionAt(label).is_rigid_from_start |= entries_.contains(label);
  }

  void FindRigidCode() {
    std::vector<size_t> sizes(flow_.functions.size());
    for (const Node& node : flow_.nodes) sizes[node.function] += node.is_code ? kMostBytesEach : 0;
    std::set<size_t> in_tables;
    std::set<size_t> taken;
    for (size_t i = 0; i < statements_.size(); ++i) {
      const Statement& statement = statements_[i];
      if (statement.kind == Kind::kLabel || statement.kind == Kind::kSection) continue;
      const Words words(statement.text);
      if (statement.kind == Kind::kOther && statement.text.find(" = ") == std::string::npos &&
          words.mnemonic != ".set")
        continue;
      if (flow_.nodes[i].is_code && CountsBytes(i)) FunctionAt(i).is_rigid = true;
      const std::string_view operands =
          std::string_view(statement.text).substr(words.mnemonic.size());
      ForEachMention(operands, [&](size_t label, bool has_offset) {
        const bool is_padding = IsOneOf(words.mnemonic, {".org", ".zero", ".fill"});
        const bool may_overflow =
            words.mnemonic == ".byte" ||
            (words.mnemonic == ".short" && sizes[flow_.nodes[label].function] > INT16_MAX);
        if (has_offset || is_padding || may_overflow) Stiffen(label);
        if (statement.kind != Kind::kInstruction) {
          in_tables.insert(label);
        } else if (!flow_.nodes[i].target && !entries_.contains(label)) {
          taken.insert(label);
        }
      });
    }
    // A table of distances follows the code. A distance that the program computes does not.
    for (const size_t label : taken) {
      if (!in_tables.contains(label) && BytesAt(label) != nullptr) Stiffen(label);
    }
  }

  // Whether it has a distance as a number.
  bool CountsBytes(size_t i) const {
    const Words words = WordsAt(i);
    if (Branches(words.mnemonic) && !words.operands.empty() && ParseInteger(words.operands[0]))
      return true;
    return std::ranges::any_of(words.operands, [](std::string_view operand) {
      const size_t rip = operand.find("[rip ");
      return rip != std::string_view::npos && operand.size() > rip + 8 &&
             ParseInteger(operand.substr(rip + 7, operand.size() - rip - 8));
    });
  }

  void FindDepths() {
    std::vector<std::optional<Stack>> stacks(statements_.size() + 1);
    std::vector<size_t> pending;
    const auto reach = [&](size_t i, Stack stack) {
      std::optional<Stack>& known = stacks[i];
      if (known && known->from_rsp != stack.from_rsp) stack.from_rsp.reset();
      if (known && known->from_rbp != stack.from_rbp) stack.from_rbp.reset();
      if (std::exchange(known, stack) != stack && i < statements_.size()) pending.push_back(i);
    };
    for (const size_t entry : entries_) reach(entry, {0, std::nullopt});
    if (setting_ == Setting::kNakedFunction) reach(1, {0, std::nullopt});
    while (!pending.empty()) {
      const size_t i = pending.back();
      pending.pop_back();
      Stack stack = stacks[i].value_or(Stack());
      Node& node = flow_.nodes[i];
      node.depth = stack.from_rsp;
      const Words words = WordsAt(i);
      const bool is_prefix = words.mnemonic.empty() && !statements_[i].instruction.empty();
      if (node.is_code && !is_prefix) stack = After(words, stack);
      if (node.target)
        reach(*node.target, words.mnemonic == "call" ? Stack{0, std::nullopt} : stack);
      // A function that ends in a call does not run on into the next.
      if (!(node.is_code && EndsFlow(words.mnemonic)) && statements_[i].kind != Kind::kSection &&
          !entries_.contains(i + 1)) {
        reach(i + 1, stack);
      }
    }
  }

  const std::span<const Statement> statements_;
  const Setting setting_;
  std::map<std::string_view, size_t> labels_;
  std::set<size_t> entries_;  // The labels of functions.
  std::set<size_t> targets_;
  Flow flow_;
};

}  // namespace

bool Branches(std::string_view mnemonic) {
  return StartsWithOneOf(mnemonic, {"j", "loop"}) || IsOneOf(mnemonic, {"call", "xbegin"});
}

Flow AnalyzeFlow(std::span<const Statement> statements, Setting setting) {
  return Analysis(statements, setting).Run();
}

}  // namespace racegate::assembly::x86
