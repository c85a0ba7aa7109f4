#include "reports/findings/unchecked_code.h"

#include <set>
#include <utility>

#include "analyzer/records/libraries.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "reports/findings/fingerprint.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

using llvm::StringRef;
using records::Tag;

constexpr size_t kMostFunctions = 12;

// Without a template's return type, and without arguments.
StringRef QualifiedName(StringRef function) {
  const StringRef head = function.take_front(function.find_first_of("<(")).split("operator").first;
  return head.substr(head.rfind(' ') + 1);
}

}  // namespace

UncheckedCode ReadUncheckedCode(const Fields& record, AddressSpace& addresses) {
  const std::optional<Fields> fields = record.Nested(Tag::kCode);
  if (!fields) {
    record.MarkDamaged();
    return {};
  }
  UncheckedCode code{.module = ValidText(records::FileNameOf(fields->Bytes(Tag::kPath))),
                     .archive = fields->Text(Tag::kName),
                     .object = fields->Text(Tag::kText),
                     .function = ""};
  const Stack stack = addresses.FindStack(fields->Number(Tag::kStack)).value_or(Stack());
  if (stack.empty()) return code;
  const Frame& frame = *stack.frames().back();  // The others are inlined into it.
  code.function = frame.function;
  if (code.function.empty() && !code.module.empty()) {
    code.function = code.module + "+0x" + llvm::utohexstr(frame.offset, /*LowerCase=*/true);
  }
  return code;
}

bool IsTestFramework(const UncheckedCode& code) {
  const StringRef name = QualifiedName(code.function);
  const auto is_in = [&](StringRef space) { return name.starts_with(space); };
  // Projects give these two names to namespaces of their own as well.
  const std::string files = StringRef(CodeName(code)).lower();
  const auto files_mention = [&](StringRef word) { return StringRef(files).contains(word); };
  return llvm::any_of(std::initializer_list<StringRef>{"Catch::", "doctest::", "boost::unit_test::",
                                                       "boost::test_tools::", "CppUnit::",
                                                       "boost::execution_monitor::"},
                      is_in) ||
         (is_in("testing::") && (files_mention("gtest") || files_mention("gmock") ||
                                 files_mention("googletest") || is_in("testing::internal::"))) ||
         (is_in("benchmark::") && files_mention("benchmark"));
}

Finding MakeUncheckedFinding(Occurrence occurrence) {
  Finding finding = MakeFinding(Kind::kUnseen, {}, CodeName(*occurrence.callee));
  finding.occurrences = {std::move(occurrence)};
  return finding;
}

std::string CodeName(const UncheckedCode& code) {
  if (!code.archive.empty()) return code.archive + "(" + code.object + ")";
  if (!code.object.empty()) return code.object;
  return code.module.empty() ? "generated code" : code.module;
}

std::vector<std::string> TrustNames(const UncheckedCode& code) {
  if (code.module.empty()) return {"generated"};
  std::vector<std::string> names = {code.archive, code.object, code.module, CodeName(code)};
  std::erase(names, "");
  return names;
}

std::string UncheckedTitle(const Finding& finding) {
  const std::string& function = finding.occurrences[0].callee->function;
  return "unchecked code ran: " + (function.empty() ? "" : function + " in ") + finding.text;
}

std::vector<std::string> UncheckedFacts(const Finding& finding) {
  const UncheckedCode& code = *finding.occurrences[0].callee;
  std::vector<std::string> facts = {
      finding.text + (code.object.empty() ? "" : ", which is linked into " + code.module + ",") +
      " is not instrumented, so a race in it cannot be found"};
  std::set<std::string> others;
  for (const Occurrence& occurrence : finding.occurrences) {
    if (occurrence.callee) others.insert(occurrence.callee->function);
  }
  others.erase(code.function);
  others.erase("");
  size_t listed = 0;
  for (const std::string& function : others) {
    if (listed++ < kMostFunctions) facts.push_back("also called: " + function);
  }
  if (listed > kMostFunctions) {
    facts.push_back("and " + Counted(listed - kMostFunctions, "more function"));
  }
  return facts;
}

std::vector<std::string> UncheckedAdvice(const UncheckedCode& code) {
  std::vector<std::string> advice;
  if (!code.module.empty()) {
    advice.push_back("Build " + (code.archive.empty() ? CodeName(code) : code.archive) +
                     " with racegate cc or racegate c++, and link with it too. If the code is from "
                     "another assembler, build the project's C version of it.");
  }
  advice.emplace_back(
      "Describe what it touches with __itt_memory_read and __itt_memory_write, in it or beside the "
      "call.");
  advice.push_back("To leave it unchecked knowingly, pass --trust " +
                   ShellWord(TrustNames(code).front()));
  return advice;
}

}  // namespace racegate::reports
