// Finds the source files that debug information names, and their places in their projects.

#ifndef RACEGATE_REPORTS_SOURCES_SOURCE_TREE_H_
#define RACEGATE_REPORTS_SOURCES_SOURCE_TREE_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "reports/sources/source_file.h"
#include "reports/sources/version1_scanner.h"

namespace racegate::reports {

// Makes any path into Bazel's sandbox, execution root or runfiles relative to the workspace.
std::string WithoutSandbox(std::string_view word);

struct Source {
  std::string shown;  // From the root of its repository or build, where there is one.
  std::string full;
  // The same in any checkout: from the root of its build or repository, or else its name alone.
  std::string identity;
  bool library = false;                     // The system's, GoogleTest's or racegate's.
  std::optional<SourceFile> text;           // Never a library's.
  std::optional<Version1Scanner> version1;  // Of that text.
};

class SourceTree {
 public:
  // `binary` is where to look for a relative path; `embedded` is the text, if the binary has it.
  const Source& Find(const std::string& path, const std::string& binary,
                     std::optional<std::string_view> embedded);
  void ReadNoText() { reads_text_ = false; }

 private:
  bool reads_text_ = true;
  std::map<std::pair<std::string, std::string>, Source> sources_;
};

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_SOURCES_SOURCE_TREE_H_
