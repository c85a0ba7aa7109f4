#include "analyzer/instrument/libraries/library_fit.h"

#include <string>

#include "analyzer/instrument/ir/markers.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Support/Regex.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

constexpr StringLiteral kSealedMetadata = "racegate.sealed_library";

bool IsStrongDefinition(const Function& function) {
  return !function.isDeclaration() && function.hasExternalLinkage();
}

void MakePrivateCopy(GlobalObject& object) {
  object.setComdat(nullptr);
  object.setLinkage(GlobalValue::InternalLinkage);
}

}  // namespace

bool IsSourceOfModelledLibrary(const Module& module) {
  static const Regex kModelled(
      "^_ZNK?(3tbb6detail2r[0-9]|3rml8internal|"
      "4absl([0-9]+[a-z][a-z0-9_]*)?(5Mutex|12Notification|15BlockingCounter|7Barrier))");
  static const Regex kOfLibrary("^_Z(Thn[0-9]+_|T[HW])?NK?(3tbb|3rml|4absl)|N3rml8internal");
  bool has_modelled = false;
  for (const Function& function : module) {
    const StringRef name = function.getName();
    if (!IsStrongDefinition(function) || (!name.starts_with("_Z") && name != "main")) continue;
    if (!kOfLibrary.match(name)) return false;
    has_modelled = has_modelled || kModelled.match(name);
  }
  return has_modelled;
}

void SealLibrary(Module& module) {
  module.getOrInsertNamedMetadata(kSealedMetadata);
  SmallVector<GlobalValue*> entries;
  for (Function& function : module) {
    if (function.hasLinkOnceODRLinkage()) MakePrivateCopy(function);
    if (!IsStrongDefinition(function) || function.hasFnAttribute(Attribute::AlwaysInline)) continue;
    function.addFnAttr(Attribute::NoInline);
    entries.push_back(&function);
  }
  appendToCompilerUsed(module, entries);
  for (GlobalVariable& variable : module.globals()) {
    if (variable.hasLinkOnceODRLinkage() && variable.getName().starts_with("_ZTV"))
      MakePrivateCopy(variable);
  }
}

void ListLibraryCalls(Module& module) {
  static const Regex kOfModelledLibrary(
      "^_ZNK?(3tbb|4absl|St3__|St8__detail|St8__format)[A-Za-z0-9_]*$");
  if (module.getNamedMetadata(kSealedMetadata) != nullptr) return;
  std::string names;
  for (const Function& function : module) {
    if (function.isDeclaration() && function.getName().starts_with("_ZN") &&
        !function.use_empty() && kOfModelledLibrary.match(function.getName())) {
      names += (".asciz \"" + function.getName() + "\"\n").str();
    }
  }
  if (names.empty()) return;
  module.appendModuleInlineAsm((Twine(".pushsection ") + abi::kLibraryCallsSection +
                                ",\"MS\",%progbits,1\n" + names + ".popsection")
                                   .str());
}

void AnnounceMisfit(Instruction& before, abi::Library library, StringRef why) {
  IRBuilder<> builder(&before);
  if (DISubprogram* source = before.getFunction()->getSubprogram();
      source && !before.getDebugLoc()) {
    builder.SetCurrentDebugLocation(
        DILocation::get(source->getContext(), source->getScopeLine(), 0, source));
  }
  CallRuntime(builder, "__racegate_misfit",
              {builder.getInt32(static_cast<uint32_t>(library)), builder.CreateGlobalString(why)});
}

void AnnounceMisfit(Function& function, abi::Library library, StringRef why) {
  AnnounceMisfit(*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca(), library, why);
}

}  // namespace racegate::instrument
