#include "analyzer/instrument/libraries/linker_wraps.h"

#include "analyzer/abi/wrapped_calls.h"

namespace racegate::instrument {

using namespace llvm;

void FollowLinkerWraps(Module& module) {
  for (Function& function : module) {
    StringRef name = function.getName();
    const StringRef prefix = function.isDeclarationForLinker() ? "__real_" : "__wrap_";
    if (function.hasLocalLinkage() || !name.consume_front(prefix) ||
        !is_contained(abi::kWrappedCalls, std::string_view(name))) {
      continue;
    }
    const std::string new_name = (prefix + abi::kWrapperPrefix + name).str();
    if (function.isDeclarationForLinker()) {
      function.setName(new_name);
    } else {
      GlobalAlias::create(new_name, &function)->setVisibility(function.getVisibility());
    }
  }
}

}  // namespace racegate::instrument
