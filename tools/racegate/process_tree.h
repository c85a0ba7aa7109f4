// The living descendants of this process, from /proc.

#ifndef RACEGATE_TOOLS_RACEGATE_PROCESS_TREE_H_
#define RACEGATE_TOOLS_RACEGATE_PROCESS_TREE_H_

#include <sys/types.h>

#include <map>
#include <string>

namespace racegate::command {

// Process id to name.
using Processes = std::map<pid_t, std::string>;

// Leaves out `strangers` and everything below them.
Processes Descendants(const Processes& strangers = {});

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_PROCESS_TREE_H_
