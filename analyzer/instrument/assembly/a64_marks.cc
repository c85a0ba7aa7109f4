#include "analyzer/instrument/assembly/a64_marks.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <vector>

#include "analyzer/instrument/assembly/a64_footprint.h"
#include "analyzer/instrument/assembly/operands.h"
#include "analyzer/records/assembly.h"

namespace racegate::assembly::a64 {
namespace {

using records::AssemblyMark;
using Kind = Statement::Kind;

// A subsection of code that the text enters.
struct Place {
  std::string_view section;
  std::string_view subsection;
  std::vector<std::string_view> entries = {};
  bool is_used = false;
};

bool HoldsCode(std::string_view section) {
  const Words words(section);
  return words.mnemonic == ".text" ||
         (words.operands.size() > 1 && words.operands[1].find('x') != std::string_view::npos);
}

std::set<std::string_view> FunctionNames(const Listing& listing) {
  std::set<std::string_view> names;
  for (const Statement& statement : listing.statements) {
    if (statement.kind != Kind::kOther) continue;
    const Words words(statement.text);
    if (!words.operands.empty() &&
        (IsOneOf(words.mnemonic, {".globl", ".weak"}) || words.operands.back() == "@function")) {
      names.insert(words.operands[0]);
    }
  }
  return names;
}

// The first is where the text starts.
std::vector<Place> FindPlaces(const Listing& listing, std::string_view first) {
  const std::set<std::string_view> functions = FunctionNames(listing);
  std::vector<Place> places = {{first, ""}};
  size_t current = 0;
  std::vector<std::string_view> labels;  // Of functions, since the last bytes.
  for (const Statement& statement : listing.statements) {
    if (statement.kind == Kind::kSection) {
      const Place next = statement.text.starts_with(".subsection")
                             ? Place{places[current].section, statement.text}
                             : Place{statement.text, ""};
      current = std::ranges::find_if(places,
                                     [&](const Place& place) {
                                       return place.section == next.section &&
                                              place.subsection == next.subsection;
                                     }) -
                places.begin();
      if (current == places.size()) places.push_back(next);
      labels.clear();
    } else if (statement.kind == Kind::kLabel) {
      if (functions.contains(statement.label())) labels.push_back(statement.label());
    } else if (statement.kind != Kind::kOther && statement.kind != Kind::kAlignment) {
      Place& place = places[current];
      place.is_used = true;
      if (statement.kind == Kind::kInstruction)
        place.entries.insert(place.entries.end(), labels.begin(), labels.end());
      labels.clear();
    }
  }
  // An instruction that only a later assembler knows is missing from the listing.
  for (Place& place : places)
    place.is_used = (place.is_used || !listing.errors.empty()) && HoldsCode(place.section);
  return places;
}

// Only the compiler knows the name of a function's section, so that is reached by way of another.
std::string In(const Place& place, const std::string& text) {
  std::string code = ".pushsection .text; ";
  code.append(place.section == kHomeSection ? ".previous" : place.section) += "; ";
  if (!place.subsection.empty()) code.append(place.subsection) += "; ";
  return code + text + "; .popsection; ";
}

// A place's marks have a section of their own, in the place's group. The code refers to that, so a
// linker keeps both or neither.
void Mark(const Place& place, std::string_view unique, size_t index, uint32_t flags, Marks& marks) {
  const std::string label = ".Lracegate" + std::string(unique) + "_" + std::to_string(index);
  const std::string number = "(" + std::string(unique) + "&0xfffff)*2048+" + std::to_string(index);
  const std::string begin = label + "_begin";
  const auto mark = [&](std::string_view end, uint32_t bits) {
    return ".4byte " + begin + " - ., " + std::string(end) + " - " + begin + ", " +
           std::to_string(bits) + "; ";
  };
  std::string data = mark(label + "_end", flags);
  for (const std::string_view entry : place.entries) {
    data += ".ifdef " + std::string(entry) + "; " + mark(entry, AssemblyMark::kEntry) + ".endif; ";
  }
  marks.before += In(place, begin + ": .reloc ., R_AARCH64_NONE, " + label + "_marks");
  marks.after +=
      "\n" + In(place, label + "_end: .pushsection " + std::string(records::kMarkSection) +
                           ",\"a?\",%progbits,unique," + number + "; .p2align 2; " + label +
                           "_marks: " + data + ".popsection");
}

}  // namespace

Marks MarkStatement(const Listing& listing, std::string_view unique, uint32_t flags) {
  Marks marks;
  const std::vector<Place> places = FindPlaces(listing, kHomeSection);
  for (size_t i = 0; i < places.size(); ++i) {
    if (!places[i].is_used) continue;
    // A function that a statement defines aside has a frame of its own.
    const uint32_t own = i == 0                      ? flags | AssemblyMark::kStartsWithCode
                         : places[i].entries.empty() ? flags
                                                     : flags & ~AssemblyMark::kInStatement;
    Mark(places[i], unique, i, own, marks);
  }
  return marks;
}

Marks MarkFunctions(const Listing& listing, std::string_view unique) {
  Marks marks;
  const std::vector<Place> places = FindPlaces(listing, ".text");
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i].is_used) Mark(places[i], unique, i, 0, marks);
  }
  return marks;
}

std::string MarkedConstructor() {
  const Place place{".section .text.racegate,\"ax\",%progbits", ""};
  const std::string label = ".Lracegate_assembly";
  Marks marks;
  Mark(place, "0", /*index=*/2047, AssemblyMark::kInStatement, marks);
  // Link-time optimization joins the assembly of many modules.
  return ".ifndef " + label + "\n" +
         In(place, ".p2align 2; " + label + ": hint #34; stp x29, x30, [sp, #-16]!; bl " +
                       std::string(records::kAssemblyInitializer)) +
         marks.before + In(place, "nop") + marks.after + In(place, "ldp x29, x30, [sp], #16; ret") +
         ".pushsection .init_array.00000,\"aw\",%init_array; .p2align 3; .8byte " + label +
         "; .popsection\n.endif\n";
}

bool EndsWhereItBegan(const Listing& listing) {
  for (const Statement& statement : std::views::reverse(listing.statements)) {
    if (statement.kind == Kind::kSection) return IsOneOf(statement.text, {kHomeSection, ".text"});
  }
  return true;
}

Effect EffectOf(const Listing& listing) {
  if (!listing.errors.empty()) return Effect::kSynchronizes;
  std::set<std::string_view> labels;
  for (const Statement& statement : listing.statements) {
    if (statement.kind == Kind::kLabel) labels.insert(statement.label());
  }
  Effect effect = Effect::kNone;
  bool in_code = true;
  for (const Statement& statement : listing.statements) {
    if (statement.kind == Kind::kSection && !statement.text.starts_with(".subsection"))
      in_code = HoldsCode(statement.text);
    if (!in_code || statement.kind > Kind::kData) continue;
    // Any bytes may be an instruction.
    if (statement.instruction.empty()) return Effect::kSynchronizes;
    const Words words(statement.instruction);
    const bool leaves = words.mnemonic == "b" && !words.operands.empty() &&
                        !labels.contains(words.operands[0]) && !OperandOfSymbol(words.operands[0]);
    if (leaves || StartsWithOneOf(words.mnemonic, {"bl", "bra"}) || words.mnemonic == "br")
      return Effect::kSynchronizes;
    switch (FootprintOf(statement.instruction).kind) {
      case Footprint::Kind::kNothing:
      case Footprint::Kind::kClearExclusive:
        break;
      case Footprint::Kind::kPlain:
      case Footprint::Kind::kWholeRegister:
      case Footprint::Kind::kPredicated:
      case Footprint::Kind::kRequest:
        effect = Effect::kAccesses;
        break;
      default:
        return Effect::kSynchronizes;
    }
  }
  return effect;
}

}  // namespace racegate::assembly::a64
