// The file of a loaded module, for the sections that the loader does not map.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_MODULE_FILE_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_MODULE_FILE_H_

#include <cstdint>
#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/modules/modules.h"

namespace racegate::runtime {

class ModuleFile {
 public:
  explicit ModuleFile(const Module& module);
  ModuleFile(const ModuleFile&) = delete;
  ModuleFile& operator=(const ModuleFile&) = delete;
  ~ModuleFile();

  // Empty if there is none, or if the file that was loaded is gone.
  base::String Section(std::string_view name) const;

 private:
  // Empty unless the file has all these bytes.
  base::String Read(uint64_t offset, uint64_t size) const;

  const Module& module_;
  long descriptor_;
  uint64_t size_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_MODULE_FILE_H_
