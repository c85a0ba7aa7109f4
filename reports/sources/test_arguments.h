// How each framework is told to run only some tests.

#ifndef RACEGATE_REPORTS_SOURCES_TEST_ARGUMENTS_H_
#define RACEGATE_REPORTS_SOURCES_TEST_ARGUMENTS_H_

#include <string>
#include <vector>

#include "analyzer/records/format.h"

namespace racegate::reports {

// The test's name in the syntax of its framework's filters.
std::string FilterFor(records::Framework framework, const std::string& name);

// Returns the arguments after the program's name, with these filters in place of any that they
// have. Options that write a report are dropped too. `directory` is where the command ran.
std::vector<std::string> WithFilters(records::Framework framework,
                                     std::vector<std::string> arguments,
                                     const std::vector<std::string>& filters,
                                     const std::string& directory);

// The command that has CTest or Meson run one test. `original` is the runner's own.
std::vector<std::string> RunnerCommand(records::Framework runner,
                                       const std::vector<std::string>& original,
                                       const std::string& build_folder, const std::string& test);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_TEST_ARGUMENTS_H_
