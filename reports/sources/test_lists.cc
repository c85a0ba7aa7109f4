#include "reports/sources/test_lists.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"
#include "reports/text/text_file.h"

namespace racegate::reports {
namespace {

namespace fs = llvm::sys::fs;
using llvm::StringRef;
using Words = std::vector<std::string>;

struct ListedTest {
  std::string name;
  Words command;
  std::string directory;  // Empty if it is not known.
  Words settings;         // "NAME=value".
};

std::string ReadList(const std::string& path) {
  if (!fs::is_regular_file(path)) return "";
  return llvm::expectedToOptional(ReadFile(path, kMaxTextFileBytes)).value_or("");
}

// Removes one argument of cmake-language(7) from the front: bracketed, quoted or plain.
std::string TakeArgument(StringRef& text) {
  if (const size_t open = text.find_first_not_of('=', 1);
      text.starts_with('[') && text.substr(open).starts_with('[')) {
    const auto [inside, rest] = text.substr(open + 1).split("]" + std::string(open - 1, '=') + "]");
    text = rest;
    return inside.str();
  }
  const bool quoted = text.consume_front("\"");
  std::string word;
  for (; !text.empty(); text = text.drop_front()) {
    if (quoted ? text.consume_front("\"") : llvm::isSpace(text[0]) || text[0] == ')') break;
    if (text.size() > 1 && text.consume_front("\\")) {
      const size_t escape = StringRef("nrt").find(text[0]);
      word += escape != StringRef::npos ? "\n\r\t"[escape] : text[0];
    } else {
      word += text[0];
    }
  }
  return word;
}

// Conditions are ignored, so the tests of all configurations are there.
class CTestReader {
 public:
  std::vector<ListedTest> Run(const std::string& folder) {
    Read(folder + "/CTestTestfile.cmake", folder);
    return std::move(tests_);
  }

 private:
  void Read(const std::string& file, const std::string& folder) {
    fs::UniqueID id;
    if (fs::getUniqueID(file, id) || !read_.insert(id).second) return;
    const std::string all = ReadList(file);
    for (StringRef text = all; !(text = text.ltrim()).empty();) {
      if (text.starts_with('#')) {
        text = text.split('\n').second;
        continue;
      }
      const auto [command, rest] = text.split('(');
      Words words;
      for (text = rest; !(text = text.ltrim()).empty() && !text.consume_front(")");)
        words.push_back(TakeArgument(text));
      if (!words.empty()) Obey(command.trim().lower(), words, folder);
    }
  }

  void Obey(const std::string& command, const Words& words, const std::string& folder) {
    const auto resolve = [&](const std::string& path) {
      return path.starts_with('/') ? path : folder + "/" + path;
    };
    if (command == "add_test") {
      indexes_.emplace(words[0], tests_.size());
      tests_.push_back({words[0], {words.begin() + 1, words.end()}, folder, {}});
    } else if (command == "include") {
      Read(resolve(words[0]), folder);
    } else if (command == "subdirs") {
      for (const std::string& inner : words)
        Read(resolve(inner) + "/CTestTestfile.cmake", resolve(inner));
    } else if (command == "set_tests_properties") {
      const size_t names = llvm::find(words, "PROPERTIES") - words.begin();
      for (size_t i = names + 1; i + 1 < words.size(); i += 2) {
        for (size_t name = 0; name < names; ++name) Set(words[name], words[i], words[i + 1]);
      }
    }
  }

  void Set(const std::string& name, const std::string& property, const std::string& value) {
    for (const auto& [key, index] : llvm::make_range(indexes_.equal_range(name))) {
      if (property == "WORKING_DIRECTORY") tests_[index].directory = value;
      if (property != "ENVIRONMENT") continue;
      for (const StringRef setting : llvm::split(value, ';'))
        tests_[index].settings.push_back(setting.str());
    }
  }

  std::vector<ListedTest> tests_;
  std::multimap<std::string, size_t> indexes_;
  std::set<fs::UniqueID> read_;
};

std::vector<ListedTest> ReadMesonTests(const std::string& folder) {
  const std::optional<llvm::json::Value> list = llvm::expectedToOptional(
      llvm::json::parse(ReadList(folder + "/meson-info/intro-tests.json")));
  std::vector<ListedTest> tests;
  if (!list || list->getAsArray() == nullptr) return tests;
  for (const llvm::json::Value& entry : *list->getAsArray()) {
    const llvm::json::Object* object = entry.getAsObject();
    if (object == nullptr || object->getArray("cmd") == nullptr) continue;
    ListedTest& test = tests.emplace_back();
    test.name = object->getString("name").value_or("");
    test.directory = object->getString("workdir").value_or(folder);
    for (const llvm::json::Value& word : *object->getArray("cmd"))
      test.command.emplace_back(word.getAsString().value_or(""));
    if (const llvm::json::Object* settings = object->getObject("env")) {
      for (const auto& [name, value] : *settings)
        test.settings.push_back(name.str() + "=" + value.getAsString().value_or("").str());
    }
  }
  return tests;
}

// An interpreter or a wrapper may stand before either command, and the runner may have searched for
// the program.
bool EndAlike(const Words& a, const Words& b) {
  const size_t count = std::min(a.size(), b.size());
  return count > 0 && std::equal(a.end() - count + 1, a.end(), b.end() - count + 1) &&
         llvm::sys::path::filename(a[a.size() - count]) ==
             llvm::sys::path::filename(b[b.size() - count]);
}

}  // namespace

std::string FindListedTest(records::Framework runner, const std::string& build_folder,
                           const StartedTest& started) {
  if (build_folder.empty()) return "";
  thread_local std::map<std::pair<records::Framework, std::string>, std::vector<ListedTest>> lists;
  const auto [list, is_new] = lists.try_emplace({runner, build_folder});
  if (is_new) {
    list->second = runner == records::Framework::kCTest ? CTestReader().Run(build_folder)
                                                        : ReadMesonTests(build_folder);
  }
  // Tests often differ only in their directories or their environments.
  std::map<std::tuple<size_t, bool, int, bool>, std::set<std::string>> by_fit;
  for (const ListedTest& test : list->second) {
    if (!EndAlike(test.command, started.command)) continue;
    int settings = 0;
    for (const std::string& setting : test.settings)
      settings += started.environment.contains(records::HashOfSetting(setting)) ? 1 : -1;
    const size_t words = std::mismatch(test.command.rbegin(), test.command.rend(),
                                       started.command.rbegin(), started.command.rend())
                             .first -
                         test.command.rbegin();
    by_fit[{words, fs::equivalent(test.directory, started.directory), settings,
            test.command.size() == words}]
        .insert(test.name);
  }
  if (by_fit.empty() || by_fit.rbegin()->second.size() > 1) return "";
  return *by_fit.rbegin()->second.begin();
}

}  // namespace racegate::reports
