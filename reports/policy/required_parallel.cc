#include "reports/policy/required_parallel.h"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "llvm/ADT/StringRef.h"
#include "reports/findings/wording.h"
#include "reports/policy/suppressions.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

using llvm::StringRef;

constexpr size_t kMostNamed = 8;

// The same for a function and for the lambdas in it: its name and parameters, with no result type.
StringRef OutermostFunction(StringRef name) {
  constexpr StringRef kAnonymous = "(anonymous namespace)";
  name = name.split(".omp_outlined").first;
  size_t begin = 0;
  int depth = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    const StringRef rest = name.substr(i);
    if (rest.starts_with(kAnonymous)) {
      i += kAnonymous.size() - 1;
    } else if (rest.starts_with("::operator")) {
      // Its own brackets do not nest.
      const size_t parameters = name.find('(', i + (rest.starts_with("::operator()") ? 12 : 0));
      if (depth == 0 && parameters != StringRef::npos) i = parameters - 1;
    } else if (depth == 0 && (rest.starts_with("::$_") || rest.starts_with("::'lambda"))) {
      return name.slice(begin, i);  // `main` and C's functions have no parameters in their names.
    } else if (name[i] == '(' || name[i] == '<') {
      ++depth;
    } else if (name[i] == ')' || name[i] == '>') {
      if (--depth == 0 && name[i] == ')') return name.slice(begin, i + 1);
    } else if (name[i] == ' ' && depth == 0) {
      begin = i + 1;
    }
  }
  return name.substr(begin);
}

}  // namespace

std::string UnmetParallelDemand(const std::string& pattern, const ParallelCoverage& coverage) {
  using Key = std::pair<StringRef, StringRef>;  // Static functions of two files may share a name.
  std::set<Key> parallel;
  std::map<Key, Frame> matching;
  for (const CoveredFunction& function : coverage) {
    if (!function.kernel.empty()) continue;
    const Key key(function.file, OutermostFunction(function.name));
    if (function.parallel) parallel.insert(key);
    Frame frame;
    frame.function = function.name;
    frame.file = function.file;
    frame.module = function.module;
    if (!PatternMatchesFrame(pattern, frame)) continue;
    frame.function = key.second;
    matching.try_emplace(key, std::move(frame));
  }
  const std::string option = "--require-parallel " + ShellWord(pattern);
  if (matching.empty()) return option + " matches no function that ran and touched memory.";
  std::vector<std::string> serial;
  for (const auto& [key, frame] : matching) {
    if (!parallel.contains(key))
      serial.push_back(ShortFunction(frame) + (frame.file.empty() ? "" : " in " + frame.file));
  }
  if (serial.empty()) return "";
  return option + " matches " + Counted(serial.size(), "function") +
         " that never ran on two threads at a time, or in two windows of a launch: " +
         Listed(serial, kMostNamed) + ".";
}

}  // namespace racegate::reports
