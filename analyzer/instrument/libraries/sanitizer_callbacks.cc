#include "analyzer/instrument/libraries/sanitizer_callbacks.h"

namespace racegate::instrument {

void ExportSanitizerCallbacks(llvm::Module& module) {
  for (const char* name : {"__tsan_default_options", "__tsan_default_suppressions",
                           "__sanitizer_malloc_hook", "__sanitizer_free_hook"}) {
    if (llvm::Function* function = module.getFunction(name))
      function->setVisibility(llvm::GlobalValue::DefaultVisibility);
  }
}

}  // namespace racegate::instrument
