#include "reports/sources/test_command.h"

#include <algorithm>
#include <cstdlib>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "reports/sources/source_tree.h"
#include "reports/sources/symbolizer.h"
#include "reports/sources/test_arguments.h"
#include "reports/sources/test_lists.h"
#include "reports/text/escape.h"

namespace racegate::reports {
namespace {

namespace fs = llvm::sys::fs;
using llvm::StringRef;
using records::Tag;
using Words = std::vector<std::string>;

Words ArgumentsOf(const Fields& fields) {
  const std::vector<std::string_view> arguments = fields.AllBytes(Tag::kArgument);
  return {arguments.begin(), arguments.end()};
}

void ReadRunner(const Fields& runner, Process& process) {
  const std::optional<Fields> child = runner.Nested(Tag::kChild);
  if (!child) return;
  const Framework framework = runner.Choice(Tag::kFramework, Framework::kOther);
  const std::string folder(runner.Bytes(Tag::kPath));
  const std::vector<uint64_t> settings = runner.Packed(Tag::kEnvironment);
  const std::string name = FindListedTest(framework, folder,
                                          {ArgumentsOf(*child),
                                           std::string(child->Bytes(Tag::kDirectory)),
                                           {settings.begin(), settings.end()}});
  if (name.empty()) return;
  process.outer_test = {ValidText(name), "", framework};
  // A test that is a `racegate run` would be a gate of its own inside the rerun.
  if (child->Number(Tag::kShared) == 0)
    process.outer_command = RunnerCommand(framework, ArgumentsOf(runner), folder, name);
}

Words EmulatorOf(const Fields& kernels_view, const Process& process) {
  Words words = ArgumentsOf(kernels_view);
  words.resize(words.size() - std::min(words.size(), process.arguments.size()));
  // One that the kernel started for a foreign program has no options, and other conventions.
  if (words.empty() || StringRef(words[0]).contains("binfmt")) return {};
  // A debugger's socket does not last.
  if (const auto flag = std::ranges::find(words, "-g"); words.end() - flag >= 2)
    words.erase(flag, flag + 2);
  for (std::string& word : words) word = WithoutSandbox(word);
  return words;
}

// Where the command must run; empty if that is here, or a place that does not last.
std::string DirectoryToEnter(const Process& process) {
  const std::string& directory = process.directory;
  const bool usable = fs::is_directory(directory) && WithoutSandbox(directory) == directory;
  return usable && !fs::equivalent(directory, ".") ? directory : "";
}

// A program may depend on the symbolic link that it was started by, as Python's virtual
// environments do. Bazel's tree may be reached by any link, so there the name that the user typed
// is best.
std::string Executable(const Process& process) {
  std::string resolved = WithoutSandbox(process.executable);
  const std::string typed = process.arguments.empty() ? "" : process.arguments[0];
  for (const std::string& name : {typed, process.invoked_as}) {
    llvm::SmallString<256> whole(name);
    if (!process.directory.empty()) fs::make_absolute(process.directory, whole);
    llvm::sys::path::remove_dots(whole);
    if (name.find('/') == std::string::npos || fs::make_absolute(whole) ||
        whole.starts_with("/proc/") || whole.starts_with("/dev/fd/") ||
        whole != WithoutSandbox(whole.str()) || !fs::equivalent(whole, process.executable)) {
      continue;
    }
    return resolved == process.executable ? whole.str().str() : name;
  }
  return resolved;
}

std::string ShellLine(const Words& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + ShellWord(word);
  return line;
}

}  // namespace

Process ReadProcess(const Fields& record) {
  Process process{std::string(record.Bytes(Tag::kPath)), ArgumentsOf(record),
                  record.Text(Tag::kName), std::string(record.Bytes(Tag::kDirectory)),
                  std::string(record.Bytes(Tag::kInvokedAs))};
  if (const std::optional<Fields> kernels_view = record.Nested(Tag::kKernelsView))
    process.emulator = EmulatorOf(*kernels_view, process);
  if (const std::optional<Fields> runner = record.Nested(Tag::kRunner))
    ReadRunner(*runner, process);
  // A test that is around racegate itself is no part of the run.
  const StringRef around = StringRef(std::getenv("PYTEST_CURRENT_TEST")).rsplit(" (").first;
  if (const std::string test = record.Text(Tag::kTest); !test.empty() && test != around) {
    process.outer_test = {test, "", Framework::kPytest};
    process.outer_command.clear();
  }
  return process;
}

TestName ReadTest(const Fields& record, Process& process) {
  const std::string name(record.Bytes(Tag::kTest));
  const Framework framework = record.Choice(Tag::kFramework, Framework::kOther);
  const std::string filter = framework == Framework::kOther
                                 ? std::string(record.Bytes(Tag::kArgument))
                                 : FilterFor(framework, name);
  return process.tests[ValidText(name)] = {ValidText(name), filter, framework};
}

TestName RecordedTest(const Process& process, const std::string& name) {
  const auto known = process.tests.find(ValidText(name));
  if (known != process.tests.end()) return known->second;
  return {ValidText(name), FilterFor(Framework::kGoogleTest, name)};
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

std::string RerunCommand(const Process& process, std::span<const TestName> tests) {
  if (process.executable.empty()) return "";
  const Framework framework = tests.empty() ? Framework::kGoogleTest : tests[0].framework;
  Words filters;
  for (const TestName& test : tests) filters.push_back(test.filter);
  if (llvm::any_of(tests, [&](const TestName& test) {
        return test.filter.empty() || test.framework != framework;
      })) {
    filters.clear();
  }
  if (filters.empty() && !process.outer_command.empty()) return ShellLine(process.outer_command);

  Words command;
  if (const std::string directory = DirectoryToEnter(process); !directory.empty())
    command = {"env", "-C", directory};
  if (const std::string root = EmulatorRoot(process.processor); !root.empty()) {
    // Its options choose the processor's features and vector length, and the libraries.
    Words emulator =
        process.emulator.empty() ? Words{"qemu-" + process.processor} : process.emulator;
    if (!llvm::is_contained(emulator, "-L")) emulator.insert(emulator.begin() + 1, {"-L", root});
    llvm::append_range(command, emulator);
  }
  command.push_back(Executable(process));
  Words arguments;
  for (size_t i = 1; i < process.arguments.size(); ++i)
    arguments.push_back(WithoutSandbox(process.arguments[i]));
  llvm::append_range(command, WithFilters(framework, arguments, filters, process.directory));
  return ShellLine(command);
}

}  // namespace racegate::reports
