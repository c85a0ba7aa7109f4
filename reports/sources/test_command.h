// Names the GoogleTest test of a finding, and the command that runs it alone.

#ifndef RACEGATE_REPORTS_SOURCES_TEST_COMMAND_H_
#define RACEGATE_REPORTS_SOURCES_TEST_COMMAND_H_

#include <optional>
#include <string>
#include <vector>

#include "reports/model/model.h"

namespace racegate::reports {

struct TestName {
  std::string name;    // "Suite.Name".
  std::string filter;  // For --gtest_filter.
};

TestName RecordedTest(const std::string& name);

// For a binary that racegate did not build: from the first TestBody frame.
std::optional<TestName> TestOnStack(const Stack& stack);

struct Process {
  std::string executable;
  std::vector<std::string> arguments;  // With the program's name first.
  std::string processor;
};

// A line for a shell. With no filter, it runs what the process ran.
std::string RerunCommand(const Process& process, const std::string& filter);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_TEST_COMMAND_H_
