#include "reports/policy/version1_statements.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "reports/policy/baseline.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

using llvm::StringRef;

std::string WithoutBlanks(StringRef code) {
  std::string rest = code.str();
  std::erase_if(rest, llvm::isSpace);
  return rest;
}

std::string BareLine(StringRef line) {
  return WithoutBlanks(line.split("//").first.split("/*").first);
}

}  // namespace

Version1Statements::Version1Statements(const std::map<std::string, std::string>& lines) {
  for (const auto& [fingerprint, description] : lines) {
    const auto [kind, places] = llvm::getToken(description);
    if (kind == KindName(Kind::kLockOrder) || kind == KindName(Kind::kDeadlock)) continue;
    has_undescribed_ |= !llvm::is_contained(kKindNames, kind) || !places.contains(':');
    // A line with " | " in it is cut short, and so matches more.
    for (const StringRef place : llvm::split(places, " | ")) {
      const auto [file, code] = place.split(':');
      code_by_file_[file.trim().str()].push_back(BareLine(code));
    }
  }
}

bool Version1Statements::MayInclude(const Frame& frame) const {
  if (has_undescribed_) return true;
  const auto known = code_by_file_.find(Printable(FileNameOf(frame)));
  if (known == code_by_file_.end()) return false;
  // A statement may have several lines, and may since have been broken in other places.
  const std::string line = BareLine(Printable(CodeOf(frame)));
  const std::string statement = WithoutBlanks(frame.version1.text);
  return llvm::any_of(known->second, [&](StringRef code) {
    return code.contains(line) || StringRef(line).contains(code) ||
           StringRef(statement).contains(code);
  });
}

}  // namespace racegate::reports
