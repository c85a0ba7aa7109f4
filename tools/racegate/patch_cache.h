// Keeps the plans of large modules between runs, in the user's cache folder.

#ifndef RACEGATE_TOOLS_RACEGATE_PATCH_CACHE_H_
#define RACEGATE_TOOLS_RACEGATE_PATCH_CACHE_H_

#include <optional>
#include <string>

#include "analyzer/patching/image.h"
#include "llvm/ADT/StringRef.h"

namespace racegate::command {

// The cache only saves time, so none of its failures is an error.
class CachedPlan {
 public:
  // A plan depends on the file's bytes, its build id among them, on what is selected, and on the
  // racegate that made it.
  CachedPlan(llvm::StringRef file, const patching::Image& image);

  // Nothing if there is none, or if it is damaged.
  std::optional<std::string> Load() const;
  void Store(llvm::StringRef plan) const;

 private:
  std::string folder_;
  std::string path_;  // Empty if the plan is not worth keeping, or there is no folder.
};

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_PATCH_CACHE_H_
