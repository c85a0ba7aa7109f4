// Places the stages of analyzer/instrument/stages.h in clang's pipeline.

#include "analyzer/instrument/restraint.h"
#include "analyzer/instrument/stages.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Transforms/Coroutines/CoroCleanup.h"
#include "llvm/Transforms/Coroutines/CoroSplit.h"
#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

namespace racegate::instrument {

using namespace llvm;

namespace {

cl::opt<bool> every_access("racegate-every-access",
                           cl::desc("Announce each access by itself, with no optimization"));

// Instrumentation is required: no optimization level or attribute skips it.
template <typename Pass>
struct RequiredPass : PassInfoMixin<Pass> {  // NOLINT(bugprone-crtp-constructor-accessibility)
  static bool isRequired() { return true; }  // NOLINT(readability-identifier-naming)
};

// NOLINTBEGIN(readability-identifier-naming): LLVM calls `run`.
struct PreparePass : RequiredPass<PreparePass> {
  static PreservedAnalyses run(Module& module, ModuleAnalysisManager& /*analyses*/) {
    PrepareModule(module);
    return PreservedAnalyses::none();
  }
};

struct MarkPass : RequiredPass<MarkPass> {
  static PreservedAnalyses run(Module& module, ModuleAnalysisManager& analyses) {
    MarkModule(module, analyses.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager(),
               !every_access);
    return PreservedAnalyses::none();
  }
};

struct LowerPass : RequiredPass<LowerPass> {
  static PreservedAnalyses run(Module& module, ModuleAnalysisManager& /*analyses*/) {
    LowerModule(module);
    return PreservedAnalyses::none();
  }
};
// NOLINTEND(readability-identifier-naming)

[[maybe_unused]] bool PostponesCoroutines(ThinOrFullLTOPhase phase) {
  return phase == ThinOrFullLTOPhase::ThinLTOPreLink;
}

// Newer versions of LLVM also pass the phase of link-time optimization to the callbacks.
void RegisterPasses(PassBuilder& builder) {
  RestrainOptimizer(*builder.getPassInstrumentationCallbacks());
  builder.registerPipelineStartEPCallback(
      [](ModulePassManager& passes, OptimizationLevel) { passes.addPass(PreparePass()); });
  builder.registerOptimizerEarlyEPCallback(
      [](ModulePassManager& passes, OptimizationLevel level, auto... phase) {
        // A coroutine must be split first, for each of its parts may run on another thread. At -O0
        // that happens later, and ThinLTO leaves it to the linker.
        if (level == OptimizationLevel::O0) return;
        if ((PostponesCoroutines(phase) || ...)) {
          passes.addPass(createModuleToPostOrderCGSCCPassAdaptor(CoroSplitPass(true)));
          passes.addPass(CoroCleanupPass());
        }
        passes.addPass(MarkPass());
      });
  builder.registerOptimizerLastEPCallback(
      [](ModulePassManager& passes, OptimizationLevel level, auto...) {
        if (level == OptimizationLevel::O0) passes.addPass(MarkPass());
        passes.addPass(LowerPass());
      });
}

}  // namespace
}  // namespace racegate::instrument

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  llvm::PassPluginLibraryInfo info = {};
  info.APIVersion = LLVM_PLUGIN_API_VERSION;
  info.PluginName = "racegate";
  info.PluginVersion = "1";
  info.RegisterPassBuilderCallbacks = racegate::instrument::RegisterPasses;
  return info;
}
