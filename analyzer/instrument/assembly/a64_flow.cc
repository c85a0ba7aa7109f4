#include "analyzer/instrument/assembly/a64_flow.h"

#include <algorithm>
#include <string>
#include <unordered_map>
#include <unordered_set>

namespace racegate::assembly::a64 {
namespace {

using Kind = Statement::Kind;

// How far an address is followed towards the jump that uses it.
constexpr int kMaxComputation = 256;

Transfer TransferOf(const Words& words) {
  const std::string_view name = words.mnemonic;
  if (IsOneOf(name, {"b", "b.al", "b.nv"})) return Transfer::kJump;
  if (StartsWithOneOf(name, {"b.", "bc."}) || IsOneOf(name, {"cbz", "cbnz", "tbz", "tbnz"})) {
    return Transfer::kConditional;
  }
  if (name == "bl" || name.starts_with("blr")) return Transfer::kCall;
  if (name == "br" || StartsWithOneOf(name, {"bra", "ret", "eret"})) return Transfer::kLeave;
  if (IsOneOf(name, {"adr", "ldr", "ldrsw", "prfm"}) && words.operands.size() == 2 &&
      !words.operands[1].starts_with('[')) {
    return Transfer::kAddress;
  }
  return Transfer::kNone;
}

// "name", "name+8", "(name+8)-4" or "#-8". Without a name, the distance is from the instruction.
struct Reference {
  explicit Reference(std::string_view text) {
    if (const std::optional<int64_t> number = ParseInteger(text)) {
      distance = *number;
      return;
    }
    std::string_view rest = text;
    for (size_t sign = 0; (sign = rest.find_last_of("+-")) != std::string_view::npos;) {
      const std::optional<int64_t> term = ParseInteger(rest.substr(sign));
      if (!term) break;
      distance += *term;
      rest = rest.substr(0, sign);
      if (rest.starts_with('(') && rest.ends_with(')')) rest = rest.substr(1, rest.size() - 2);
    }
    name = rest;
  }

  std::string_view name;
  uint64_t distance = 0;
};

class Analysis {
 public:
  explicit Analysis(std::span<const Statement> statements)
      : statements_(statements), nodes_(statements.size() + 1), places_(statements.size() + 1) {}

  std::vector<Node> Run(bool entered) && {
    LayOut();
    for (int i = 0; i < end(); ++i) {
      if (KindAt(i) == Kind::kInstruction) AddCode(i);
    }
    FindEncodedCode(entered);
    for (int i = 0; i < end(); ++i) {
      if (nodes_[i].is_code) Connect(i);
    }
    ClassifyFunctions();
    return std::move(nodes_);
  }

 private:
  // Where a statement that takes space lies in its section.
  struct Place {
    int section = 0;
    int position = 0;
    int run = 0;  // Neighbours in one run are four bytes apart.
    bool labelled = false;
    bool jumped_to = false;  // Or the start of a function.
    bool addressed = false;
  };

  struct Section {
    std::vector<int> members;
    std::vector<std::string_view> waiting_labels;
    int run = 0;
  };

  int end() const { return static_cast<int>(statements_.size()); }
  Kind KindAt(int i) const { return i == end() ? Kind::kData : statements_[i].kind; }

  void LayOut() {
    std::unordered_map<std::string, int> numbers;
    std::string section_name;
    int current = 0;
    std::unordered_set<std::string_view> functions;
    sections_.emplace_back();
    for (int i = 0; i <= end(); ++i) {
      const Kind kind = KindAt(i);
      if (kind == Kind::kSection) {
        const std::string& text = statements_[i].text;
        section_name = text.starts_with(".subsection") ? section_name.substr(0, 256) + text : text;
        const bool is_first = numbers.empty() && sections_[0].members.empty();
        current = numbers.try_emplace(section_name, is_first ? 0 : sections_.size()).first->second;
        if (current == static_cast<int>(sections_.size())) sections_.emplace_back();
      } else if (kind == Kind::kLabel) {
        sections_[current].waiting_labels.push_back(statements_[i].label());
      } else if (kind == Kind::kOther) {
        const Words words(statements_[i].text);
        if (words.operands.empty()) continue;
        if (words.operands.back() == "@function") functions.insert(words.operands[0]);
        if (words.mnemonic == ".globl") entries_.insert(words.operands[0]);
      } else {
        Append(i, current);
      }
    }
    for (const std::string_view name : functions) {
      entries_.insert(name);
      if (const int start = SkipAlignment(Find(name)); start != kNowhere) {
        places_[start].jumped_to = true;
      }
    }
  }

  void Append(int i, int number) {
    Section& section = sections_[number];
    places_[i] = {.section = number,
                  .position = static_cast<int>(section.members.size()),
                  .run = section.run,
                  .labelled = !section.waiting_labels.empty()};
    section.members.push_back(i);
    if (KindAt(i) != Kind::kInstruction && KindAt(i) != Kind::kWord) ++section.run;
    for (const std::string_view label : section.waiting_labels) labels_[label] = i;
    section.waiting_labels.clear();
  }

  int Find(std::string_view label) const {
    const auto found = labels_.find(label);
    return found == labels_.end() ? kNowhere : found->second;
  }

  // The statement that lies `steps` further on in the section.
  int Neighbour(int i, int64_t steps) const {
    const std::vector<int>& members = sections_[places_[i].section].members;
    const uint64_t position = places_[i].position + steps;
    return position < members.size() ? members[position] : kNowhere;
  }

  int SkipAlignment(int i) const {
    for (int steps = 0; steps < kMaxComputation; ++steps) {
      if (i == kNowhere || KindAt(i) != Kind::kAlignment) return i;
      i = Neighbour(i, 1);
    }
    return kNowhere;
  }

  void AddCode(int i) {
    Node& node = nodes_[i];
    const Words words(statements_[i].instruction);
    node.is_code = true;
    node.transfer = TransferOf(words);
    if (node.transfer == Transfer::kNone || node.transfer == Transfer::kLeave ||
        words.mnemonic.starts_with("blr") || words.operands.empty()) {
      return;
    }
    const Reference reference(words.operands.back());
    const int origin = reference.name.empty() ? i : Find(reference.name);
    if (origin == kNowhere) return;
    if (reference.distance == 0 && !reference.name.empty()) {
      node.target = SkipAlignment(origin);
    } else {
      const int target = Neighbour(origin, static_cast<int64_t>(reference.distance) / 4);
      if (reference.distance % 4 == 0 && target != kNowhere &&
          places_[target].run == places_[origin].run) {
        node.target = target;
        node.target_is_relative = true;
      } else {
        // Distances within data stay true.
        node.freezes = origin == i || KindAt(origin) == Kind::kInstruction;
      }
    }
    if (node.target == kNowhere) return;
    Place& place = places_[node.target];
    (node.transfer == Transfer::kAddress ? place.addressed : place.jumped_to) = true;
    place.labelled = true;
  }

  // A word is code if control reaches it, or if it is the only way into an instruction.
  void FindEncodedCode(bool entered) {
    for (const Section& section : sections_) {
      bool reached = entered && &section == sections_.data();
      bool may_stop = false;  // Data often follows a call that does not return.
      for (const int i : section.members) {
        const Place& place = places_[i];
        if (place.addressed || (may_stop && (place.labelled || KindAt(i) == Kind::kAlignment))) {
          reached = false;
        }
        reached = reached || place.jumped_to;
        if (i == end() || KindAt(i) == Kind::kAlignment) continue;
        if (reached && !nodes_[i].is_code) AddCode(i);
        const Transfer transfer = nodes_[i].transfer;
        reached = nodes_[i].is_code && KindAt(i) != Kind::kData && transfer != Transfer::kJump &&
                  transfer != Transfer::kLeave;
        may_stop = transfer == Transfer::kCall ||
                   StartsWithOneOf(statements_[i].instruction, {"brk\t", "udf\t", "hlt\t"});
      }
      for (size_t k = section.members.size(); k-- > 1;) {
        const int i = section.members[k];
        const int before = section.members[k - 1];
        if (nodes_[i].is_code && !places_[i].labelled && KindAt(before) == Kind::kWord &&
            !nodes_[before].is_code) {
          AddCode(before);
        }
      }
    }
  }

  void Connect(int i) {
    Node& node = nodes_[i];
    if (node.transfer == Transfer::kJump || node.transfer == Transfer::kLeave) return;
    const int next = SkipAlignment(Neighbour(i, 1));
    if (next != kNowhere && nodes_[next].is_code) node.next = next;
  }

  // Whether statement `i` takes the address of code, to which a number is added before a jump.
  bool ComputesJump(int i) const {
    const Words words(statements_[i].instruction);
    if (words.operands.size() < 2) return false;
    int code = words.mnemonic == "adr" ? nodes_[i].target : kNowhere;
    if (std::string_view low = words.operands.back();
        words.mnemonic == "add" && ConsumePrefix(low, ":lo12:")) {
      code = SkipAlignment(Find(Reference(low).name));
    }
    if (code == kNowhere || !nodes_[code].is_code) return false;

    std::vector<std::string_view> derived = {words.operands[0]};
    std::vector<std::string_view> computed;  // Those of `derived` that are no mere copies.
    for (int steps = 0; steps < kMaxComputation; ++steps) {
      i = nodes_[i].transfer == Transfer::kJump ? nodes_[i].target : nodes_[i].next;
      if (i == kNowhere || !nodes_[i].is_code) break;
      const Words user(statements_[i].instruction);
      if (user.operands.empty()) continue;
      const auto reads = [&](const std::vector<std::string_view>& names, size_t first) {
        return std::any_of(
            user.operands.begin() + first, user.operands.end(),
            [&](std::string_view name) { return std::ranges::count(names, name) != 0; });
      };
      if (IsOneOf(user.mnemonic, {"br", "blr", "ret"}) && reads(computed, 0)) return true;
      const bool adds = IsOneOf(
          user.mnemonic, {"add", "adds", "sub", "subs", "madd", "msub", "umaddl", "smaddl", "orr"});
      if ((!adds && !IsOneOf(user.mnemonic, {"mov", "csel"})) || !reads(derived, 1)) continue;
      if (adds || reads(computed, 1)) computed.push_back(user.operands[0]);
      derived.push_back(user.operands[0]);
    }
    return false;
  }

  // Whether statement `i` may give x30 a value other than the one that it had on entry.
  bool MayChangeReturnAddress(int i) const {
    const std::string_view text = statements_[i].instruction;
    if (nodes_[i].transfer == Transfer::kCall || text.empty() || text.starts_with("pac"))
      return true;
    const Words words(text);
    const bool spills =
        IsOneOf(words.mnemonic, {"ldp", "ldr", "stp", "str"}) && text.find("[sp") != text.npos;
    return !spills && (text.find("x30") != text.npos || text.find("w30") != text.npos);
  }

  void ClassifyFunctions() {
    int begin = 0;
    bool frozen = false;
    bool knows_caller = false;
    for (int i = 0; i <= end(); ++i) {
      if (i == end() || (KindAt(i) == Kind::kLabel && entries_.contains(statements_[i].label()))) {
        for (; begin < i; ++begin) {
          nodes_[begin].frozen = frozen;
          nodes_[begin].knows_caller = knows_caller;
        }
        frozen = false;
        knows_caller = true;
      } else if (nodes_[i].is_code) {
        nodes_[i].freezes = nodes_[i].freezes || ComputesJump(i);
        frozen = frozen || nodes_[i].freezes;
        knows_caller = knows_caller && !MayChangeReturnAddress(i);
      }
    }
  }

  std::span<const Statement> statements_;
  std::vector<Node> nodes_;
  std::vector<Place> places_;
  std::vector<Section> sections_;
  std::unordered_map<std::string_view, int> labels_;
  std::unordered_set<std::string_view> entries_;  // Global symbols and functions.
};

}  // namespace

std::vector<Node> AnalyzeFlow(std::span<const Statement> statements, bool entered) {
  return Analysis(statements).Run(entered);
}

}  // namespace racegate::assembly::a64
