#include "analyzer/instrument/accesses/over_reads.h"

#include <vector>

#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

// As in racegate/annotations.h.
constexpr StringLiteral kOverReadsAnnotation = "racegate.over_reads";

// Lists of subprograms.
constexpr StringLiteral kOverReadersMetadata = "racegate.over_readers";
constexpr StringLiteral kAlwaysInlineMetadata = "racegate.always_inline";

void AddSubprogram(Function& function, StringRef list) {
  if (DISubprogram* subprogram = function.getSubprogram())
    function.getParent()->getOrInsertNamedMetadata(list)->addOperand(subprogram);
}

SmallPtrSet<const MDNode*, 8> Subprograms(const Module& module, StringRef name) {
  const NamedMDNode* list = module.getNamedMetadata(name);
  if (list == nullptr) return {};
  return {list->op_begin(), list->op_end()};
}

}  // namespace

void NoteOverReaders(Module& module) {
  const GlobalVariable* annotations = module.getNamedGlobal("llvm.global.annotations");
  if (annotations == nullptr || !annotations->hasInitializer()) return;
  for (const Use& entry : annotations->getInitializer()->operands()) {
    const auto* fields = cast<Constant>(entry.get());
    auto* function = dyn_cast<Function>(fields->getOperand(0)->stripPointerCasts());
    StringRef text;
    if (function != nullptr && getConstantStringInfo(fields->getOperand(1), text) &&
        text == kOverReadsAnnotation) {
      AddSubprogram(*function, kOverReadersMetadata);
    }
  }
  if (module.getNamedMetadata(kOverReadersMetadata) == nullptr) return;
  for (Function& function : module) {
    if (function.hasFnAttribute(Attribute::AlwaysInline))
      AddSubprogram(function, kAlwaysInlineMetadata);
  }
}

void DropOverReads(const Module& module, Footprints& footprints) {
  const auto marked = Subprograms(module, kOverReadersMetadata);
  if (marked.empty()) return;
  const auto always_inline = Subprograms(module, kAlwaysInlineMetadata);
  const auto is_over_read = [&](const auto& access) {
    if (access.site.kind != abi::Access::kRead) return false;
    for (const DILocation* at = access.site.location.get(); at != nullptr;
         at = at->getInlinedAt()) {
      const DISubprogram* function = at->getScope()->getSubprogram();
      if (marked.contains(function)) return true;
      if (!always_inline.contains(function)) break;
    }
    return false;
  };
  std::erase_if(footprints.runs, is_over_read);
  std::erase_if(footprints.lanes, is_over_read);
}

}  // namespace racegate::instrument
