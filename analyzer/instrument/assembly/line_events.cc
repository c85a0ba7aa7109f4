#include "analyzer/instrument/assembly/line_events.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "analyzer/instrument/assembly/statement.h"

namespace racegate::assembly {
namespace {

using records::LineRole;
using std::to_string;

// A numeric label may be defined again. No program is likely to use this one.
constexpr std::string_view kLabel = "88000001";

std::string Directive(SourceLine place, LineRole role) {
  return std::string(kLineDirective) + " " + to_string(place.file) + "," + to_string(place.line) +
         "," + to_string(static_cast<int>(role));
}

std::string InLineSection(const std::string& data) {
  return ".pushsection " + std::string(records::kLineSection) + ",\"\",%progbits; " + data +
         "; .popsection";
}

}  // namespace

std::string WithLineEvents(std::string_view text, Processor processor, LineRole role,
                           const std::function<SourceLine(const WrittenStatement&)>& locate) {
  std::string result;
  const char* copied = text.data();
  const auto insert = [&](const char* at, const std::string& addition) {
    result.append(copied, at) += addition;
    copied = at;
  };
  std::vector<SourceLine> repeats;
  for (const WrittenStatement& statement : SplitStatements(text, processor)) {
    if (statement.word.empty()) continue;
    std::string word(statement.word);
    for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    SourceLine begins;
    SourceLine ends;
    if (IsOneOf(word, {".rept", ".rep", ".irp", ".irpc"})) {
      begins = repeats.emplace_back(locate(statement));
    } else if (word == ".endr" && !repeats.empty()) {
      ends = repeats.back();
      repeats.pop_back();
    } else if (IsOneOf(word, {".text", ".data", ".bss", ".section", ".subsection", ".previous",
                              ".pushsection", ".popsection"})) {
      insert(statement.text.data(), Directive({}, LineRole::kOtherSection) + "; ");
    } else if (!word.starts_with('.') ||
               (processor == Processor::kAArch64 && IsOneOf(word, {".inst", ".word"}))) {
      begins = ends = locate(statement);
    }
    if (begins.line != 0) insert(statement.text.data(), Directive(begins, role) + "; ");
    if (ends.line != 0) {
      insert(statement.text.data() + statement.text.size(), "; " + Directive(ends, LineRole::kEnd));
    }
  }
  return result.append(copied, text.data() + text.size());
}

std::string SpellLineEvents(std::string_view text) {
  std::string result;
  for (size_t at = 0; (at = text.find(kLineDirective)) != std::string_view::npos;) {
    result += text.substr(0, at);
    text.remove_prefix(std::min(text.size(), at + kLineDirective.size() + 1));
    const std::string numbers(text.substr(0, text.find_first_not_of("0123456789,")));
    text.remove_prefix(numbers.size());
    const size_t role = numbers.rfind(',');
    result.append(kLabel).append(": ") +=
        InLineSection(".8byte " + std::string(kLabel) + "b; .4byte " + numbers.substr(0, role) +
                      "; .byte " + numbers.substr(role + 1));
  }
  return result.append(text);
}

// FNV-1a.
uint32_t FileNumber(std::string_view path) {
  uint32_t hash = 2166136261;
  for (const unsigned char c : path) hash = (hash ^ c) * 16777619;
  return hash;
}

std::string FileNameEvent(std::string_view path) {
  std::string data = ".8byte 0; .4byte " + to_string(FileNumber(path)) + "," +
                     to_string(path.size()) + "; .byte " +
                     to_string(static_cast<int>(LineRole::kFileName));
  for (const unsigned char c : path) data += "," + to_string(c);
  return InLineSection(data) + "\n";
}

}  // namespace racegate::assembly
