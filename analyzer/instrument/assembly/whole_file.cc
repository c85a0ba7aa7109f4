#include "analyzer/instrument/assembly/whole_file.h"

#include <algorithm>
#include <cctype>
#include <fstream>
#include <map>
#include <sstream>

#include "analyzer/abi/abi.h"
#include "analyzer/instrument/assembly/a64_marks.h"
#include "analyzer/instrument/assembly/line_events.h"
#include "analyzer/instrument/assembly/source_text.h"
#include "analyzer/instrument/assembly/x86_rewriter.h"

namespace racegate::assembly {
namespace {

// A file may include itself under a condition. What lies deeper is left to the assembler.
constexpr int kMostInclusions = 8;

// The runtime knows the module by the return address, so this is no tail call.
std::string Constructor(Processor processor) {
  const std::string version = std::to_string(abi::kVersion);
  const std::string body = processor == Processor::kAArch64
                               ? "hint #34\nstp x29, x30, [sp, #-16]!\nmov w0, #" + version +
                                     "\nbl __racegate_module_init\nldp x29, x30, [sp], #16\nret\n"
                               : "endbr64\npushq %rax\nmovl $" + version +
                                     ", %edi\ncallq __racegate_module_init@PLT\npopq %rax\nretq\n";
  return ".pushsection .text.racegate,\"ax\",@progbits\n.p2align 2\n.Lracegate_constructor:\n" +
         body +
         ".section .init_array.00000,\"aw\",@init_array\n.p2align 3\n"
         ".quad .Lracegate_constructor\n.popsection\n";
}

std::string GapAtStart() {
  return ".pushsection .text.racegate,\"ax\",@progbits\n.Lracegate_gap:\nendbr64\n"
         "pushq %rax\nleaq .Lracegate_what(%rip), %rdi\ncallq __racegate_unseen@PLT\n"
         "popq %rax\nretq\n.section .rodata\n.Lracegate_what:\n.asciz \"" +
         std::string(x86::kUnhookedGap) +
         "\"\n.section .init_array.00101,\"aw\",@init_array\n.p2align 3\n"
         ".quad .Lracegate_gap\n.popsection\n";
}

// As it goes between the quotes of a line marker.
std::string Escaped(std::string_view name) {
  return ReplaceAll(ReplaceAll(ReplaceAll(name, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n");
}

std::string Unescaped(std::string_view text) {
  std::string name;
  while (!text.empty()) {
    const bool is_escape = text.size() > 1 && ConsumePrefix(text, "\\");
    const bool is_octal = is_escape && text.size() > 2 && std::isdigit(text[0]) != 0;
    name += is_octal ? static_cast<char>((text[0] & 7) << 6 | (text[1] & 7) << 3 | (text[2] & 7))
            : is_escape && text[0] == 'n' ? '\n'
                                          : text[0];
    text.remove_prefix(is_octal ? 3 : 1);
  }
  return name;
}

std::string LineMarker(uint32_t line, std::string_view escaped_name) {
  return "# " + std::to_string(line) + " \"" + std::string(escaped_name) + "\"\n";
}

// With each file that it includes in its place, so that those get their lines too, and without
// what follows .end.
std::string Flatten(Processor processor, std::string_view body, const std::string& name,
                    const Source& source, int depth = 0) {
  ConsumePrefix(body, "\xef\xbb\xbf");
  // The name of a preprocessor's output is a temporary one, which must not get into the object.
  const std::string text =
      (body.starts_with("# 1 \"") ? "" : LineMarker(1, Escaped(name))).append(body);
  std::string result;
  const char* copied = text.data();
  for (const WrittenStatement& statement : SplitStatements(text, processor)) {
    const std::string_view before(copied, statement.word.begin());
    if (statement.word == ".end") return result.append(before);
    const size_t quote = statement.text.find('"');
    if (statement.word != ".include" || quote >= statement.text.size() - 1 ||
        depth == kMostInclusions || result.size() > kMaxSourceSize) {
      continue;
    }
    const std::string wanted =
        Unescaped(statement.text.substr(quote + 1, statement.text.size() - quote - 2));
    std::string path = wanted;
    std::ifstream file(path);
    for (const std::string& folder : source.include_directories) {
      if (!file.is_open()) file.open(path = (folder + "/").append(wanted));
    }
    if (!file.is_open()) continue;
    std::ostringstream included;
    included << file.rdbuf();
    result.append(before) += "\n";
    result += Flatten(processor, included.str(), path, source, depth + 1) + "\n";
    result += LineMarker(statement.line, statement.file);
    copied = statement.text.data() + statement.text.size();
  }
  return result.append(copied, text.data() + text.size());
}

// `names` gets the events that name the files.
std::string WithLines(Processor processor, const std::string& text, const PathFinder& path_of,
                      std::string& names) {
  // Then it is a compiler's output, and has the lines of that compiler's input.
  if (std::ranges::count(SplitStatements(text, processor), ".loc", &WrittenStatement::word) != 0)
    return text;
  std::map<std::string_view, uint32_t> numbers;
  return WithLineEvents(text, processor, records::LineRole::kInFile,
                        [&](const WrittenStatement& statement) {
                          const auto [number, is_new] = numbers.try_emplace(statement.file);
                          if (is_new) {
                            const std::string path = path_of(Unescaped(statement.file));
                            number->second = FileNumber(path);
                            names += FileNameEvent(path);
                          }
                          return SourceLine{number->second, statement.line};
                        });
}

std::string WithHooks(const Listing& listing) {
  const x86::Rewritten rewritten = x86::Rewrite(listing.statements, x86::Setting::kFile);
  std::string text = rewritten.has_unhooked_gap ? GapAtStart() : "";
  for (size_t i = 0; i < rewritten.code.size(); ++i) {
    const Statement& statement = listing.statements[i];
    if (statement.line != 0) text += LineMarker(statement.line, listing.files[statement.file]);
    // A statement and its hooks share one line, so that all of them have its number.
    const std::string& code = rewritten.code[i];
    text += ReplaceAll(std::string_view(code).substr(0, code.size() - 1), "\n", "; ") + "\n";
  }
  return text;
}

}  // namespace

std::string InstrumentFile(Processor processor, Source source, const PathFinder& path_of,
                           std::string& errors) {
  const std::string flat = Flatten(processor, source.text, source.name, source);
  // The first line marker names the object's main source.
  std::string head = flat.substr(0, flat.find('\n')) + "\n" + Constructor(processor);
  const std::string text = WithLines(processor, flat, path_of, head);
  // The listing of AArch64 code only tells the sections, and the assembler finds its own errors.
  const bool is_a64 = processor == Processor::kAArch64;
  source.text = is_a64 ? flat : text;
  source.name = Escaped(source.name);
  const Listing listing = Lister(processor).List(source);
  if (listing.is_too_large || !is_a64) errors = listing.errors;
  if (!errors.empty()) return "";
  if (!is_a64) return head + SpellLineEvents(WithHooks(listing));
  const a64::Marks marks = a64::MarkFunctions(listing, "1");
  return head + a64::MarkedConstructor() + marks.before + "\n" + SpellLineEvents(text) +
         marks.after + "\n";
}

}  // namespace racegate::assembly
