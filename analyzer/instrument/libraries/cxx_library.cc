#include "analyzer/instrument/libraries/cxx_library.h"

#include <vector>

#include "analyzer/instrument/libraries/cxx_calls.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/Regex.h"

namespace racegate::instrument {

using namespace llvm;

namespace cxx {
namespace {

const Rule* RuleFor(const Signature& signature) {
  static const std::vector<Regex> kPatterns = [] {
    std::vector<Regex> patterns;
    for (const Rule& rule : kRules) patterns.emplace_back(std::string("^(") + rule.pattern + ")$");
    return patterns;
  }();
  for (const auto& [rule, pattern] : zip(kRules, kPatterns)) {
    if (pattern.match(signature.name)) return &rule;
  }
  return nullptr;
}

bool CanAnnounce(const CallBase& call) {
  return call.getFunction()->hasFnAttribute(Attribute::SanitizeThread) && !call.isMustTailCall();
}

// The headers in annotations/include/racegate/c++ see to it that these have their bodies.
bool IsMemberOfString(const Function& function) {
  StringRef name = function.getName();
  if (!name.consume_front("_ZN")) return false;
  name.consume_front("K");
  return any_of(
      ArrayRef<StringRef>{"St7__cxx1112basic_stringI", "St3__112basic_stringI", "Ss", "SbI"},
      [&](StringRef prefix) { return name.starts_with(prefix); });
}

// The library exports the same functions. The loader must neither take its unchecked ones for the
// program, nor give these to prebuilt code, whose synchronization cannot be seen.
void KeepPrivate(Function& function) {
  function.setComdat(nullptr);
  function.setLinkage(GlobalValue::InternalLinkage);
}

void AnnounceVirtualCalls(Function& function) {
  SmallVector<CallBase*> calls;
  for (Instruction& instruction : instructions(function)) {
    auto* call = dyn_cast<CallBase>(&instruction);
    if (call != nullptr && call->isIndirectCall() && CanAnnounce(*call)) calls.push_back(call);
  }
  if (calls.empty()) return;
  const std::optional<Signature> signature = SignatureOf(function);
  const Rule* rule = signature ? RuleFor(*signature) : nullptr;
  if (rule == nullptr || !rule->forwards) return;
  for (CallBase* call : calls) AnnounceCall(*call, function, *signature, *rule);
}

void AnnounceCallsOf(Function& function, FunctionAnalysisManager& analyses) {
  const std::optional<Signature> signature = SignatureOf(function);
  if (!signature) return;
  const NodeRule* nodes =
      find_if(kNodeRules, [&](const NodeRule& rule) { return signature->name == rule.name; });
  const Rule* rule = RuleFor(*signature);
  if (nodes == std::end(kNodeRules) && rule == nullptr) return;
  for (const Use& use : function.uses()) {
    auto* call = dyn_cast<CallBase>(use.getUser());
    if (call == nullptr || !call->isCallee(&use) || !CanAnnounce(*call)) continue;
    rule != nullptr ? AnnounceCall(*call, function, *signature, *rule)
                    : AnnounceNodes(*call, nodes->use);
    analyses.invalidate(*call->getFunction(), PreservedAnalyses::none());
  }
}

}  // namespace
}  // namespace cxx

void PrepareCxxLibrary(Module& module) {
  for (Function& function : module) {
    if (function.hasLinkOnceODRLinkage() && function.hasDefaultVisibility() &&
        cxx::IsMemberOfString(function)) {
      cxx::KeepPrivate(function);
    }
    cxx::AnnounceVirtualCalls(function);
  }
}

void AnnounceCxxLibraryCalls(Module& module, FunctionAnalysisManager& analyses) {
  for (Function& function : module) {
    if (function.isDeclarationForLinker()) cxx::AnnounceCallsOf(function, analyses);
  }
}

}  // namespace racegate::instrument
