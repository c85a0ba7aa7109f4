// The functions that a loaded module defines and calls.

#ifndef RACEGATE_ANALYZER_RUNTIME_MODULES_MODULE_SYMBOLS_H_
#define RACEGATE_ANALYZER_RUNTIME_MODULES_MODULE_SYMBOLS_H_

#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/libraries.h"
#include "analyzer/runtime/modules/modules.h"

namespace racegate::runtime {

class ModuleSymbols {
 public:
  // The exports and imports, which are in memory.
  explicit ModuleSymbols(const Module& module);
  ModuleSymbols(const ModuleSymbols&) = delete;
  ModuleSymbols& operator=(const ModuleSymbols&) = delete;

  // Adds what only the file has. Returns false if that has no symbol table.
  bool ReadFile();

  const base::Vector<DefinedFunction>& functions() const { return functions_; }
  const base::Vector<CalledFunction>& calls() const { return calls_; }

 private:
  void AddIfFunction(const Elf64_Sym& symbol, std::string_view name);

  const Module& module_;
  base::Vector<DefinedFunction> functions_;
  base::Vector<CalledFunction> calls_;
  // What the names from the file point into.
  base::String function_names_;
  base::String called_names_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MODULES_MODULE_SYMBOLS_H_
