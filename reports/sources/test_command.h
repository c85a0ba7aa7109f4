// Names the test of a finding, and the command that runs it alone.

#ifndef RACEGATE_REPORTS_SOURCES_TEST_COMMAND_H_
#define RACEGATE_REPORTS_SOURCES_TEST_COMMAND_H_

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "reports/model/model.h"
#include "reports/sources/record_fields.h"

namespace racegate::reports {

struct TestName {
  std::string name;
  // What selects it on the process's own command line, in its framework's syntax. It may be empty.
  std::string filter;
  Framework framework = Framework::kGoogleTest;
};

// For a binary that racegate did not build: from the first TestBody frame.
std::optional<TestName> TestOnStack(const Stack& stack);

struct Process {
  std::string executable;
  std::vector<std::string> arguments;  // With the program's name first.
  std::string processor;
  std::string directory = {};              // In which it started.
  std::string invoked_as = {};             // The path that was given to exec.
  std::vector<std::string> emulator = {};  // With its options; empty unless a command named it.

  // The test of CTest, Meson or pytest that the whole process is a part of, if any.
  TestName outer_test = {};
  std::vector<std::string> outer_command = {};  // Runs that test alone; it may be empty.
  std::map<std::string, TestName> tests = {};   // That began in it, by their recorded names.
};

// From a kProcess record.
Process ReadProcess(const Fields& record);
// From a kTest record.
TestName ReadTest(const Fields& record, Process& process);

// A name that no kTest record has given is GoogleTest's.
TestName RecordedTest(const Process& process, const std::string& name);

// A line for a shell, which runs these tests. With none, it runs what the process ran.
std::string RerunCommand(const Process& process, std::span<const TestName> tests = {});

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_TEST_COMMAND_H_
