#include "tools/racegate/process_tree.h"

#include <sys/wait.h>
#include <unistd.h>

#include <vector>

#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

namespace racegate::command {
namespace {

// Among the fields that follow the name in /proc/PID/stat.
constexpr size_t kStateField = 0;
constexpr size_t kParentField = 1;
constexpr size_t kThreadsField = 17;

bool HasChildren() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

std::map<pid_t, Processes> ChildrenByParent() {
  std::map<pid_t, Processes> children;
  std::error_code error;
  for (llvm::sys::fs::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    pid_t pid = 0;
    if (llvm::sys::path::filename(entry->path()).getAsInteger(10, pid)) continue;
    const auto stat = llvm::MemoryBuffer::getFileAsStream(entry->path() + "/stat");
    if (!stat) continue;
    // The name, in brackets, may hold brackets and spaces itself.
    const auto [name, rest] = (*stat)->getBuffer().split('(').second.rsplit(") ");
    llvm::SmallVector<llvm::StringRef> fields;
    rest.split(fields, ' ');
    pid_t parent = 0;
    if (fields.size() <= kThreadsField || fields[kParentField].getAsInteger(10, parent)) continue;
    // A process whose main thread has left looks like a zombie while its other threads run on.
    if (fields[kStateField] == "Z" && fields[kThreadsField] == "1") continue;
    children[parent][pid] = name;
  }
  return children;
}

}  // namespace

Processes Descendants(const Processes& strangers) {
  Processes found;
  if (!HasChildren()) return found;
  std::map<pid_t, Processes> children = ChildrenByParent();
  for (std::vector<pid_t> parents = {getpid()}; !parents.empty();) {
    const Processes& brood = children[parents.back()];
    parents.pop_back();
    for (const auto& child : brood) {
      if (!strangers.contains(child.first) && found.insert(child).second) {
        parents.push_back(child.first);
      }
    }
  }
  return found;
}

}  // namespace racegate::command
