// What a finding says, once for every format. The text is not escaped yet.

#ifndef RACEGATE_REPORTS_FINDINGS_WORDING_H_
#define RACEGATE_REPORTS_FINDINGS_WORDING_H_

#include <set>
#include <string>
#include <vector>

#include "reports/model/model.h"

namespace racegate::reports {

struct Section {
  std::string heading;
  Stack stack;
  bool is_access = false;
};

struct Explanation {
  std::vector<std::string> facts;
  std::vector<Section> sections;    // What happened. For a race, its two accesses.
  std::vector<Section> steps;       // Of the schedule that led to it.
  std::vector<Section> background;  // Where the memory, the locks and the threads came from.
  std::vector<std::string> other_statements;  // Further pairs with the same cause, a line each.
  std::vector<std::string> advice;
};

// One line, with no address.
std::string Title(const Finding& finding);
Explanation Explain(const Finding& finding);

// The distinct places that the finding is about, in the order of their files and lines.
std::vector<const Frame*> PlacesOf(const Finding& finding);
std::set<std::string> TestsOf(const Finding& finding);

// A stack's frames with their numbers. A null frame stands for `number` that are left out: library
// frames, and those past `most_user_frames` of the user's. Library frames at the ends just go.
struct ShownFrame {
  size_t number;
  const Frame* frame;
};
std::vector<ShownFrame> Abridge(const Section& section, size_t most_user_frames);

// "file:line", or else "module+offset".
std::string Location(const Frame& frame);

// Without anonymous namespaces, and without template arguments if it is long.
std::string ShortName(std::string full);
std::string ShortFunction(const Frame& frame);
// With the offset in it, where there is no line to tell the place.
std::string FunctionAndOffset(const Frame& frame);

// The `racegate run` that shows the occurrence again; empty if there is none.
std::string Rerun(const Occurrence& occurrence);

// "read", "atomic write", "close".
std::string AccessWord(const Object& object, AccessKind kind);

std::string LockName(const Lock& lock);

// "a, b, c and 2 more".
std::string Listed(const std::vector<std::string>& items, size_t most);

}  // namespace racegate::reports

#endif  // RACEGATE_REPORTS_FINDINGS_WORDING_H_
