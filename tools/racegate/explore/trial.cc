#include "tools/racegate/explore/trial.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "llvm/ADT/StringExtras.h"
#include "reports/sources/test_arguments.h"

namespace racegate::command {

namespace {

constexpr llvm::StringRef kFilterOption = "--gtest_filter=";

std::string Digits(uint64_t number) {
  std::array<char, 16> digits{};
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), number, records::kTokenBase).ptr};
}

std::string FilterFor(const Trial& trial) {
  std::vector<std::string> filters;
  filters.reserve(trial.tests.size());
  for (const std::string& test : trial.tests)
    filters.push_back(reports::FilterFor(reports::Framework::kGoogleTest, test));
  return llvm::join(filters, ":");
}

std::set<std::string> FailedTestsIn(llvm::StringRef output) {
  constexpr llvm::StringRef kMark = "[  FAILED  ] ";
  std::set<std::string> tests;
  for (size_t at = 0; (at = output.find(kMark, at)) != llvm::StringRef::npos;) {
    at += kMark.size();
    tests.insert(output.slice(at, output.find_first_of(" ,\r\n", at)).str());
  }
  return tests;
}

}  // namespace

std::string TokenOf(const Trial& trial) {
  std::string token = "1-" + Digits(trial.head.processors) + "-" + Digits(trial.head.seed) + "-" +
                      Digits(trial.head.trace);
  for (const auto& [thread, position, choice] : trial.deviations)
    token += "-" + Digits(thread) + "." + Digits(position) + "." + Digits(choice);
  return token;
}

std::optional<Trial> ParseTrial(std::string_view token) {
  Trial trial;
  const std::optional<records::ScheduleHead> head = records::ParseToken(
      token, [&](const records::Deviation& deviation) { trial.deviations.push_back(deviation); });
  if (!head) return std::nullopt;
  trial.head = *head;
  return trial;
}

Words CommandFor(const Trial& trial, Words command) {
  for (std::string& word : command) {
    if (!trial.tests.empty() && word.starts_with(kFilterOption))
      word = kFilterOption.str() + FilterFor(trial);
  }
  return command;
}

Variables VariablesFor(const Trial& trial, Variables variables) {
  variables[records::kScheduleVariable] = TokenOf(trial);
  // libomp would otherwise spin for a time that it reads from the processor, and ask each processor
  // what it is.
  variables["KMP_BLOCKTIME"] = "0";
  variables["KMP_USE_YIELD"] = "1";
  variables["KMP_AFFINITY"] = "disabled";
  if (trial.tests.empty()) return variables;
  variables["GTEST_FILTER"] = FilterFor(trial);
  // These tests are already those of one shard.
  variables["GTEST_TOTAL_SHARDS"] = variables["GTEST_SHARD_INDEX"] = std::nullopt;
  return variables;
}

void Outcome::SortSubjects() {
  if (was_stopped) return;
  passed = report.checked.tests;
  for (const reports::ScheduledProcess& process : report.scheduled) {
    if (process.deadlocked) deadlocked.insert(process.last_test);
  }
  if (status != 0) {
    for (const std::string& test : FailedTestsIn(output)) {
      if (passed.contains(test)) failed.insert(test);
    }
    // The child of a death test ends inside its test too, but its parent goes on to say OK.
    for (const reports::ScheduledProcess& process : report.scheduled) {
      const std::string& test = process.last_test;
      if (!test.empty() && !deadlocked.contains(test) &&
          !llvm::StringRef(output).contains("[       OK ] " + test + " "))
        failed.insert(test);
    }
    if (failed.empty() && deadlocked.empty()) failed.insert("");
  }
  // A command that fails and names no test says nothing of any.
  std::erase_if(passed, [&](const Subject& test) {
    return failed.contains(test) || failed.contains("") || deadlocked.contains(test);
  });
  if (status == 0 && deadlocked.empty()) passed.insert("");
}

bool Outcome::FilterSelectsTests() const {
  using reports::Framework;
  // The runners' tests are whole processes, and no subjects.
  return std::ranges::all_of(report.checked.frameworks, [](Framework framework) {
    return framework == Framework::kGoogleTest || framework == Framework::kCTest ||
           framework == Framework::kMeson;
  });
}

const reports::Finding* Outcome::Find(const std::string& fingerprint) const {
  const auto found =
      std::ranges::find(report.findings, fingerprint, &reports::Finding::fingerprint);
  return found != report.findings.end() ? &*found : nullptr;
}

}  // namespace racegate::command
