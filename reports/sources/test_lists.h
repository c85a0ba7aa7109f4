// Finds a test of CTest or Meson by its command, in the lists that they keep in the build folder.

#ifndef RACEGATE_REPORTS_SOURCES_TEST_LISTS_H_
#define RACEGATE_REPORTS_SOURCES_TEST_LISTS_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "analyzer/records/format.h"

namespace racegate::reports {

// The process that the runner started.
struct StartedTest {
  std::vector<std::string> command;
  std::string directory;
  std::set<uint64_t> environment;  // The HashOfSetting of each entry.
};

// Empty unless exactly one name fits. A list is read once, and nothing is run.
std::string FindListedTest(records::Framework runner, const std::string& build_folder,
                           const StartedTest& started);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_TEST_LISTS_H_
