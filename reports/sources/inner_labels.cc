#include "reports/sources/inner_labels.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <vector>

namespace racegate::reports {
namespace {

// Where control goes among some instructions.
struct Entries {
  bool IsInner(uint64_t label) const { return reached.contains(label) && !called.contains(label); }

  std::set<uint64_t> reached;  // By a jump, or from the instruction before.
  std::set<uint64_t> called;
};

Entries FindEntries(CodeFile& file, CodeSpan code) {
  Entries entries;
  bool is_live = true;
  for (uint64_t at = code.begin; at < code.end;) {
    const std::optional<disassembly::Instruction> instruction = file.InstructionAt(at);
    if (is_live) entries.reached.insert(at);
    if (!instruction) {
      is_live = false;
      at += file.is_arm() ? 4 : 1;
      continue;
    }
    if (instruction->target)
      (instruction->is_call ? entries.called : entries.reached).insert(*instruction->target);
    if (!instruction->text.starts_with("nop")) is_live = instruction->falls_through;
    at += instruction->size;
  }
  return entries;
}

}  // namespace

std::optional<CodeSymbol> FunctionInPlaceOf(CodeFile& file, std::string_view symbol,
                                            uint64_t offset) {
  const std::vector<CodeSymbol>& symbols = file.Symbols();
  const auto after = std::ranges::upper_bound(
      symbols, offset, {}, [](const CodeSymbol& each) { return each.span.begin; });
  if (after == symbols.begin()) return std::nullopt;
  const auto nearest = std::prev(after);
  const auto before = std::ranges::subrange(std::reverse_iterator(after), symbols.rend());
  const auto named = std::ranges::find_if(before, [&](const CodeSymbol& each) {
    return each.name == symbol || each.span.begin != nearest->span.begin;
  });
  if (named == before.end() || named->name != symbol || named->span.size() != 0)
    return std::nullopt;

  const auto has_size = [](const CodeSymbol& each) { return each.span.size() != 0; };
  const auto sized = std::ranges::find_if(before, has_size);
  if (sized != before.end() && sized->span.Contains(offset)) return *sized;

  if (const CodeSpan* unwound = SpanAround(file.UnwoundFunctions(), offset)) {
    const auto first = std::ranges::find_if(
        before, [&](const CodeSymbol& each) { return each.span.begin <= unwound->begin; });
    // One entry of the table may cover several functions.
    const auto exported =
        std::find_if(before.begin(), first, [](const CodeSymbol& each) { return !each.is_label; });
    if (exported != first) return *exported;
    if (first != before.end() && first->span.begin == unwound->begin) return *first;
    return first != before.begin() ? *std::prev(first) : CodeSymbol{*unwound, "", false};
  }

  // With no size and no table, a label is part of what comes before it if that leads to it.
  const auto is_function = [](const CodeSymbol& each) { return !each.is_label; };
  auto first = nearest;
  while (first->is_label && first != symbols.begin() && !has_size(*std::prev(first))) --first;
  const auto next = std::find_if(after, symbols.end(), is_function);
  const uint64_t end = std::min(offset + file.BytesFrom(offset).size(),
                                next != symbols.end() ? next->span.begin : UINT64_MAX);
  auto function = nearest;
  if (first == nearest) return *function;
  const Entries entries = FindEntries(file, {first->span.begin, end});
  while (function != first && entries.IsInner(function->span.begin)) --function;
  return *function;
}

}  // namespace racegate::reports
