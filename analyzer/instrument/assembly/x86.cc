#include "analyzer/instrument/assembly/x86.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "analyzer/instrument/assembly/call_hooks.h"
#include "analyzer/instrument/assembly/operands.h"

namespace racegate::assembly::x86 {
namespace {

using Kind = Statement::Kind;

constexpr size_t kNpos = std::string_view::npos;

struct Meaning {
  enum class Touch : uint8_t { kNothing, kFence, kOperand, kUnseen };

  Touch touch = Touch::kNothing;
  std::string_view mnemonic;  // Empty for a prefix that stands alone.
  OperandAccess access;
};

uint32_t SizeOf(std::string_view operand) {
  constexpr std::pair<std::string_view, uint32_t> kSizes[] = {
      {"byte ", 1},   {"word ", 2},     {"dword ", 4},    {"qword ", 8},
      {"tbyte ", 10}, {"xmmword ", 16}, {"ymmword ", 32}, {"zmmword ", 64}};
  for (const auto& [name, size] : kSizes) {
    if (operand.starts_with(name)) return size;
  }
  return 0;
}

// Reads a sum of one operand's symbol and of numbers.
bool ParseOperandAddress(std::string_view address, OperandAccess& access) {
  int symbols = 0;
  uint64_t offset = 0;
  std::string sum(address);
  std::erase_if(sum, [](char c) { return c == ' ' || c == '(' || c == ')'; });
  for (std::string_view rest = sum; !rest.empty();) {
    std::string_view term = rest.substr(0, rest.find_first_of("+-", 1));
    rest.remove_prefix(term.size());
    ConsumePrefix(term, "+");
    if (const std::optional<size_t> operand = OperandOfSymbol(term)) {
      access.operand = *operand;
      ++symbols;
    } else if (const std::optional<int64_t> number = ParseInteger(term)) {
      offset += *number;
    } else if (!term.empty()) {
      return false;
    }
  }
  access.offset = static_cast<int64_t>(offset);
  return symbols == 1;
}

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

// `locked` carries a lock prefix from one statement to the next.
Meaning MeaningOf(const Statement& statement, bool shares_stack, bool& locked) {
  using Touch = Meaning::Touch;
  if (statement.instruction.empty()) return {Touch::kUnseen, "?", {}};
  std::string_view text = statement.instruction;
  for (;; text = Trim(text.substr(Words(text).mnemonic.size()))) {
    const std::string_view word = Words(text.substr(0, 16)).mnemonic;
    if (word == "lock") {
      locked = true;
    } else if (!word.starts_with('{') &&
               !IsOneOf(word, {"rep", "repne", "data16", "addr32", "rex64", "notrack", "xacquire",
                               "xrelease", "cs", "ds", "es", "ss"})) {
      break;
    }
  }
  if (text.empty()) return {};
  const bool is_locked = std::exchange(locked, false);
  const Words words(text);
  const std::string_view name = words.mnemonic;
  const auto result = [name](Touch touch) { return Meaning{touch, name, {}}; };

  if (name == "mfence") return result(Touch::kFence);
  if (StartsWithOneOf(name,
                      {"maskmov", "vmaskmovdqu", "xlat", "sysenter", "syscall", "clzero", "xstore",
                       "xcrypt", "xsha", "montmul", "encl", "movdir64b", "enqcmd"}) ||
      (name == "int" && text != "int\t3")) {
    return result(Touch::kUnseen);
  }
  const auto memory = std::find_if(words.operands.begin(), words.operands.end(),
                                   [](std::string_view each) { return each.find('[') != kNpos; });
  if (memory == words.operands.end() || IsOneOf(name, {"lea", "nop", "ud1", "clwb", "cldemote"}) ||
      StartsWithOneOf(name, {"prefetch", "clflush"})) {
    return result(Touch::kNothing);
  }

  const size_t open = memory->find('[');
  const std::string_view address = memory->substr(open + 1, memory->find(']') - open - 1);
  if (address.starts_with("rsp") && !shares_stack) {
    return result(is_locked ? Touch::kFence : Touch::kNothing);
  }
  const bool in_thread_block = memory->find("fs:[") != kNpos && ParseInteger(address);
  if (in_thread_block || address.find("@GOT") != kNpos) return result(Touch::kNothing);

  // With a mask, the size is only a bound. A bit's number in a register may select any byte.
  const bool indexes_bits =
      IsOneOf(name, {"bt", "btc", "btr", "bts"}) && !ParseInteger(words.operands.back());
  Meaning meaning = result(Touch::kOperand);
  if (text.find("{k") != kNpos || name.find("maskmov") != kNpos || indexes_bits ||
      !ParseOperandAddress(address, meaning.access)) {
    return result(Touch::kUnseen);
  }
  meaning.access.size = SizeOf(*memory);
  meaning.access.atomic = is_locked || name == "xchg";
  meaning.access.writes =
      meaning.access.atomic || (statement.stores && memory == words.operands.begin() &&
                                !IsOneOf(name, {"push", "call", "ldmxcsr", "vldmxcsr"}) &&
                                name.find("rstor") == kNpos && !name.starts_with("fld"));
  return meaning;
}

bool Branches(std::string_view mnemonic) { return StartsWithOneOf(mnemonic, {"j", "loop"}); }

// The names of functions, and of the places that branches and calls lead to.
std::unordered_set<std::string_view> CodeLabels(std::span<const Statement> statements) {
  std::unordered_set<std::string_view> labels;
  for (const Statement& statement : statements) {
    const Words words(statement.kind == Kind::kOther ? statement.text : statement.instruction);
    if (!words.operands.empty() && (Branches(words.mnemonic) || words.mnemonic == "call" ||
                                    words.operands.back() == "@function")) {
      labels.insert(words.operands[0]);
    }
  }
  return labels;
}

std::unordered_set<std::string_view> DefinedLabels(std::span<const Statement> statements) {
  std::unordered_set<std::string_view> labels;
  for (const Statement& statement : statements) {
    if (statement.kind == Kind::kLabel) labels.insert(statement.label());
  }
  return labels;
}

// The operand, in AT&T syntax, of a call or a jump that may leave the text. Otherwise empty.
std::string_view OuterTarget(const Statement& statement, std::string_view mnemonic,
                             const std::unordered_set<std::string_view>& labels) {
  if (statement.kind != Kind::kInstruction || (mnemonic != "call" && !mnemonic.starts_with('j'))) {
    return "";
  }
  const std::string_view text = Trim(statement.text);
  const std::string_view operand = Trim(text.substr(text.rfind('\t') + 1));
  if (operand.find("__tls_get_addr") != kNpos || operand.find("@TLSCALL") != kNpos ||
      operand.find("@tlscall") != kNpos)
    return "";
  return operand.starts_with('*') || (!labels.contains(operand) && MayBeExternal(operand)) ? operand
                                                                                           : "";
}

// A conditional jump gets its hook only on the way that it takes.
std::string WithCallHook(const Statement& statement, size_t index, std::string_view mnemonic,
                         std::string_view target) {
  if (mnemonic == "call" || mnemonic == "jmp") return CallHook(target) + statement.text + "\n";
  const std::string taken = ".Lracegate_taken_" + std::to_string(index);
  return std::string(mnemonic) + " " + taken + "\njmp " + taken + "_not\n" + taken + ":\n" +
         CallHook(target) + "jmp " + std::string(target) + "\n" + taken + "_not:\n";
}

// Calls `visit(index, meaning)` for each instruction. Numbers count where control reaches them.
template <typename Visitor>
void ForEachInstruction(std::span<const Statement> statements, bool is_block, Visitor visit) {
  const std::unordered_set<std::string_view> code_labels = CodeLabels(statements);
  const bool shares_stack = SharesStack(statements);
  bool reached = is_block;
  bool locked = false;
  for (size_t i = 0; i < statements.size(); ++i) {
    const Kind kind = statements[i].kind;
    if (kind == Kind::kSection) reached = is_block && statements[i].text == statements[0].text;
    if (kind == Kind::kLabel && !is_block) reached = code_labels.contains(statements[i].label());
    if (kind != Kind::kInstruction && !(kind == Kind::kWord && reached)) continue;
    const Meaning meaning = MeaningOf(statements[i], shares_stack, locked);
    reached = is_block || !IsOneOf(meaning.mnemonic, {"jmp", "ret", "ud2", "?"});
    visit(i, meaning);
  }
}

}  // namespace

BlockSummary SummarizeBlock(std::span<const Statement> statements) {
  BlockSummary summary;
  std::unordered_set<std::string_view> earlier_labels;
  size_t scanned = 0;
  bool may_skip = false;
  const std::unordered_set<std::string_view> labels = DefinedLabels(statements);
  ForEachInstruction(statements, true, [&](size_t i, Meaning meaning) {
    for (; scanned < i; ++scanned) {
      if (statements[scanned].kind == Kind::kLabel)
        earlier_labels.insert(statements[scanned].label());
    }
    if (Branches(meaning.mnemonic)) {
      const Words branch(statements[i].instruction);
      summary.branches = true;
      may_skip =
          may_skip || branch.operands.empty() || !earlier_labels.contains(branch.operands.back());
    }
    const std::string_view target = OuterTarget(statements[i], meaning.mnemonic, labels);
    if (!target.empty()) summary.callees.emplace_back(target);
    summary.calls = summary.calls || meaning.mnemonic == "call";
    // A fence that may not run orders nothing for sure.
    const bool fences = meaning.touch == Meaning::Touch::kFence;
    (may_skip ? summary.unseen : summary.fences) |= fences;
    summary.fences_loads |= !may_skip && meaning.mnemonic == "lfence";
    summary.fences_stores |= !may_skip && meaning.mnemonic == "sfence";
    summary.unseen = summary.unseen || meaning.touch == Meaning::Touch::kUnseen;
    meaning.access.may_be_skipped = may_skip;
    if (meaning.touch == Meaning::Touch::kOperand) summary.accesses.push_back(meaning.access);
  });
  return summary;
}

Rewritten RewriteFile(std::span<const Statement> statements) {
  Rewritten result;
  for (const Statement& statement : statements) result.code.push_back(statement.text + "\n");
  size_t scanned = 0;
  size_t start = 0;  // Of the instruction, with its prefixes.
  bool prefixed = false;
  bool reported = false;
  const std::unordered_set<std::string_view> labels = DefinedLabels(statements);
  ForEachInstruction(statements, false, [&](size_t i, const Meaning& meaning) {
    for (; scanned < i; ++scanned) {
      const Kind kind = statements[scanned].kind;
      if (kind == Kind::kLabel || kind == Kind::kSection) reported = false;
    }
    if (!std::exchange(prefixed, meaning.mnemonic.empty())) start = i;
    const std::string_view target = OuterTarget(statements[i], meaning.mnemonic, labels);
    if (!target.empty()) {
      // A prefix that stands alone belongs to the instruction, and so follows the hook.
      if (start == i) {
        result.code[i] = WithCallHook(statements[i], i, meaning.mnemonic, target);
      } else {
        result.code[start].insert(0, CallHook(target));
      }
      result.effect = Effect::kSynchronizes;
    }
    if (meaning.touch == Meaning::Touch::kNothing || std::exchange(reported, true)) return;
    result.code[start].insert(0, kUnseenHook);
    result.effect = Effect::kSynchronizes;
  });
  return result;
}

}  // namespace racegate::assembly::x86
