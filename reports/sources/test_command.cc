#include "reports/sources/test_command.h"

#include <algorithm>

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/FileSystem.h"
#include "reports/sources/source_tree.h"
#include "reports/sources/symbolizer.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

using llvm::StringRef;

// Bazel's tree may be reached by any link, so the name that the user typed is best, if it leads to
// the same file from outside that tree.
std::string Executable(const Process& process) {
  std::string path = WithoutSandbox(process.executable);
  if (path == process.executable || process.arguments.empty()) return path;
  const std::string& typed = process.arguments[0];
  llvm::SmallString<256> whole(typed);
  const bool usable =
      typed.find('/') != std::string::npos && !llvm::sys::fs::make_absolute(whole) &&
      whole == WithoutSandbox(whole.str()) && llvm::sys::fs::equivalent(whole, process.executable);
  return usable ? typed : path;
}

}  // namespace

TestName RecordedTest(const std::string& name) {
  // A filter has no way to quote its own operators, but `?` matches any byte.
  std::string filter = name;
  std::replace_if(
      filter.begin(), filter.end(), [](char c) { return c == ':' || c == '-' || c == '*'; }, '?');
  return {ValidText(name), filter};
}

std::optional<TestName> TestOnStack(const Stack& stack) {
  for (const SharedFrame& frame : stack.frames()) {
    const StringRef function = frame->function;
    const size_t body = function.find("::TestBody()");
    if (body == StringRef::npos || frame->origin != Origin::kUser) continue;
    const bool typed = function.take_front(body).contains('<');
    StringRef name = function.take_front(body).split('<').first;
    name = name.substr(name.rfind(':') + 1);
    if (!name.consume_back("_Test") || !name.contains('_')) continue;

    // The class is Suite_Name_Test. Only the source tells which underscore is the dot.
    const StringRef scope = frame->scope;
    const StringRef macro = scope.rsplit('(').first;
    const auto [suite, test] = scope.rsplit('(').second.split(')').first.split(',');
    if ((suite + "_" + test).str() == name) {
      const std::string plain = (suite + "." + test).str();
      if (typed) return TestName{plain, (suite + "/*." + test).str()};
      return TestName{plain, macro.ends_with("TEST_P") ? "*" + plain + "/*" : plain};
    }
    TestName guess{name.str(), name.str()};
    guess.name[name.find('_')] = '.';
    std::replace(guess.filter.begin(), guess.filter.end(), '_', name.count('_') > 1 ? '?' : '.');
    return guess;
  }
  return std::nullopt;
}

std::string RerunCommand(const Process& process, const std::string& filter) {
  if (process.executable.empty()) return "";
  std::string command;
  if (const std::string root = EmulatorRoot(process.processor); !root.empty()) {
    command = "qemu-" + process.processor + " -L " + root + " ";
  }
  command += ShellWord(Executable(process));
  for (size_t i = 1; i < process.arguments.size(); ++i) {
    const std::string& argument = process.arguments[i];
    if (argument.starts_with("--gtest_internal_") || argument.starts_with("--gtest_output") ||
        (!filter.empty() && argument.starts_with("--gtest_filter"))) {
      continue;
    }
    command += " " + ShellWord(WithoutSandbox(argument));
  }
  return filter.empty() ? command : command + " " + ShellWord("--gtest_filter=" + filter);
}

}  // namespace racegate::reports
