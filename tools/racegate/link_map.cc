#include "tools/racegate/link_map.h"

#include <tuple>
#include <utility>

#include "llvm/ADT/StringExtras.h"

namespace racegate::command {
namespace {

using llvm::StringRef;
using Wanted = llvm::function_ref<bool(StringRef)>;

// A radix of 0 means that the number's prefix gives it.
bool TakeNumber(StringRef& text, unsigned radix, uint64_t& number) {
  text = text.ltrim(' ');
  return !text.consumeInteger(radix, number) && text.starts_with(" ");
}

// GNU ld and gold. A long name has a line to itself:
//
//   .text           0x0000000000001040      0x1c5
//    .text          0x0000000000001130       0x2b libkernels.a(rows.o)
//                   0x0000000000001130                FillRow
std::vector<PlacedSection> ParseIndentedMap(StringRef map, Wanted wanted) {
  std::vector<PlacedSection> sections;
  bool in_wanted = false;
  StringRef name;
  for (StringRef line : llvm::split(map, '\n')) {
    if (line.empty()) continue;
    if (!line.starts_with(" ")) {
      in_wanted = wanted(line.split(' ').first);
      name = "";
      continue;
    }
    if (!line.starts_with("  ")) {
      name = line.drop_front().split(' ').first;
      line = line.drop_front(1 + name.size());
      if (line.empty()) continue;
    }
    PlacedSection section;
    section.name = std::exchange(name, "");
    // Patterns, padding and what gold made itself start with a star.
    if (in_wanted && !section.name.empty() && !section.name.starts_with("*") &&
        TakeNumber(line, 0, section.address) && TakeNumber(line, 0, section.size)) {
      section.file = line.ltrim(' ');
      sections.push_back(section);
    }
  }
  return sections;
}

// lld, and mold, which has no LMA and gives sizes in decimal:
//
//    VMA  LMA Size Align Out     In      Symbol
//   1130 1130   2b    16 .text
//   1130 1130   2b    16         libkernels.a(rows.o):(.text)
//   1130 1130   2b     1                 FillRow
std::vector<PlacedSection> ParseTabularMap(StringRef map, Wanted wanted) {
  constexpr size_t kColumnWidth = 8;
  const bool is_lld = map.split('\n').first.contains("LMA");
  std::vector<PlacedSection> sections;
  bool in_wanted = false;
  for (StringRef line : llvm::split(map, '\n')) {
    PlacedSection section;
    uint64_t unused = 0;
    const unsigned radix = is_lld ? 16 : 0;
    if (!TakeNumber(line, radix, section.address) || (is_lld && !TakeNumber(line, 16, unused)) ||
        !TakeNumber(line, radix, section.size) || !TakeNumber(line, 10, unused)) {
      continue;
    }
    const size_t column = (line.size() - line.ltrim(' ').size()) / kColumnWidth;
    line = line.ltrim(' ');
    if (column == 0) in_wanted = wanted(line);
    if (column == 1 && in_wanted && line.consume_back(")") && line.contains(":(")) {
      std::tie(section.file, section.name) = line.rsplit(":(");
      sections.push_back(section);
    }
  }
  return sections;
}

}  // namespace

std::vector<PlacedSection> ParseLinkMap(StringRef map, Wanted wanted) {
  std::vector<PlacedSection> sections = map.ltrim(' ').starts_with("VMA ")
                                            ? ParseTabularMap(map, wanted)
                                            : ParseIndentedMap(map, wanted);
  std::erase_if(sections, [](const PlacedSection& section) { return section.size == 0; });
  return sections;
}

}  // namespace racegate::command
