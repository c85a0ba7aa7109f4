#include "reports/sources/test_arguments.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace racegate::reports {
namespace {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;
using llvm::StringRef;
using records::Framework;
using Words = std::vector<std::string>;
using Names = std::initializer_list<StringRef>;

std::string Escaped(StringRef text, StringRef special) {
  std::string escaped;
  for (const char c : text) escaped += special.contains(c) ? std::string{'\\', c} : std::string{c};
  return escaped;
}

// Where a filter cannot quote its operators, `?` matches any byte.
std::string WithWildcards(std::string text, StringRef special) {
  std::ranges::replace_if(text, [&](char c) { return special.contains(c); }, '?');
  return text;
}

void ForGoogleTest(Words& words, const Words& filters) {
  std::erase_if(words, [&](const std::string& word) {
    return word.starts_with("--gtest_internal_") || word.starts_with("--gtest_output") ||
           (!filters.empty() && word.starts_with("--gtest_filter"));
  });
  if (!filters.empty()) words.push_back("--gtest_filter=" + llvm::join(filters, ":"));
}

void ForDoctest(Words& words, const Words& filters) {
  std::erase_if(words, [](StringRef word) {
    StringRef option = word.ltrim('-').split('=').first;
    option.consume_front("dt-");
    return word.starts_with('-') &&
           llvm::is_contained(Names{"test-case", "tc", "first", "f", "last", "l", "out", "o"},
                              option);
  });
  words.push_back("--test-case=" + llvm::join(filters, ","));
}

// Any word that is neither an option nor an option's value selects tests.
void ForCatch2(Words& words, const Words& filters) {
  const Names flags = {"-s",
                       "--success",
                       "-b",
                       "--break",
                       "-e",
                       "--nothrow",
                       "-i",
                       "--invisibles",
                       "-a",
                       "--abort",
                       "-#",
                       "--filenames-as-tags",
                       "--benchmark-no-analysis",
                       "--skip-benchmarks",
                       "--allow-running-no-tests"};
  const Names dropped = {"-o", "--out", "-f", "--input-file", "--shard-count", "--shard-index"};
  Words kept;
  for (size_t i = 0; i < words.size(); ++i) {
    const StringRef word = words[i];
    if (!word.starts_with('-')) continue;
    const StringRef option = word.take_front(word.find_first_of("=: "));
    const bool takes_next = option == word && !llvm::is_contained(flags, word) &&
                            i + 1 < words.size() && !words[i + 1].starts_with('-');
    if (!llvm::is_contained(dropped, option))
      kept.insert(kept.end(), words.begin() + i, words.begin() + i + (takes_next ? 2 : 1));
    if (takes_next) ++i;
  }
  words = std::move(kept);
  words.push_back(llvm::join(filters, ","));
}

std::string Within(const std::string& directory, StringRef file) {
  llvm::SmallString<256> whole(file);
  fs::make_absolute(directory, whole);
  path::remove_dots(whole, /*remove_dot_dot=*/true);
  return whole.str().str();
}

// A test's id starts with a path from pytest's root folder, which is at or above one of `places`.
std::string ResolvedTestId(const std::string& id, const Words& places,
                           const std::string& directory) {
  const StringRef file = StringRef(id).split("::").first;
  for (const std::string& place : places) {
    for (StringRef folder = place; !folder.empty(); folder = path::parent_path(folder)) {
      if (!fs::is_regular_file(folder + "/" + file)) continue;
      const std::string whole = Within(folder.str(), file) + id.substr(file.size());
      return whole.starts_with(directory + "/") ? whole.substr(directory.size() + 1) : whole;
    }
  }
  return id;
}

// The arguments are Python's. Those that name files or folders select tests.
void ForPytest(Words& words, const Words& filters, const std::string& directory) {
  const Names take_paths = {"-c",
                            "-k",
                            "-m",
                            "-p",
                            "--rootdir",
                            "--basetemp",
                            "--confcutdir",
                            "--config-file",
                            "--cov",
                            "--cov-config",
                            "--deselect",
                            "--ignore",
                            "--ignore-glob",
                            "--junitxml",
                            "--junit-xml",
                            "--log-file"};
  // A worker of pytest-xdist has no such word, and gets its orders through a pipe.
  auto next = llvm::find_if(words, [](StringRef word) {
    return path::filename(word).starts_with("pytest") || word.ends_with("py.test") ||
           word == "-mpytest";
  });
  Words kept = next != words.end() ? Words(words.begin(), ++next) : Words{"-m", "pytest"};
  Words places;
  for (bool is_value = false; next != words.end(); ++next) {
    const std::string place = Within(directory, StringRef(*next).split("::").first);
    if (!is_value && !next->empty() && fs::exists(place)) {
      places.push_back(place);
    } else if (*next != "--pyargs") {
      kept.push_back(*next);
    }
    is_value = llvm::is_contained(take_paths, *next);
  }
  places.push_back(directory);
  words = std::move(kept);
  for (const std::string& id : filters) words.push_back(ResolvedTestId(id, places, directory));
}

// Copies an option with its value, in either spelling.
void CopyOption(const Words& from, Names names, Words& to) {
  for (size_t i = 0; i < from.size(); ++i) {
    if (!llvm::is_contained(names, StringRef(from[i]).split('=').first)) continue;
    to.push_back(from[i]);
    if (!StringRef(from[i]).contains('=') && i + 1 < from.size()) to.push_back(from[++i]);
  }
}

}  // namespace

std::string FilterFor(Framework framework, const std::string& name) {
  switch (framework) {
    case Framework::kGoogleTest:
      return WithWildcards(name, ":-*");
    case Framework::kDoctest:
      return WithWildcards(name, ",\\*");
    case Framework::kCatch2: {
      // A leading wildcard keeps the name from reading as an option or an exclusion.
      const bool misleads = name.starts_with('-') || name.starts_with("exclude:");
      return (misleads ? "*" : "") + Escaped(name, "\\,[]~\"");
    }
    default:
      return name;
  }
}

Words WithFilters(Framework framework, Words arguments, const Words& filters,
                  const std::string& directory) {
  if (filters.empty() || framework == Framework::kGoogleTest) {
    ForGoogleTest(arguments, filters);
  } else if (framework == Framework::kDoctest) {
    ForDoctest(arguments, filters);
  } else if (framework == Framework::kCatch2) {
    ForCatch2(arguments, filters);
  } else if (framework == Framework::kPytest) {
    ForPytest(arguments, filters, directory);
  } else if (filters.size() == 1 && !llvm::is_contained(arguments, filters[0])) {
    arguments.push_back(filters[0]);
  }
  return arguments;
}

Words RunnerCommand(Framework runner, const Words& original, const std::string& build_folder,
                    const std::string& test) {
  Words command;
  if (runner == Framework::kCTest) {
    command = {"ctest", "--test-dir", build_folder};
    CopyOption(original, {"-C", "--build-config"}, command);
    command.insert(command.end(), {"-R", "^" + Escaped(test, "\\^$.|?*+()[]") + "$"});
  } else {
    command = {"meson", "test", "-C", build_folder};
    CopyOption(original, {"--setup", "--wrapper", "--test-args"}, command);
    command.push_back(test);
  }
  return command;
}

}  // namespace racegate::reports
