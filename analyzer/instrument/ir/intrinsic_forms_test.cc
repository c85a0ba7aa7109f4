// Walks LLVM's own table, so that a new version cannot add a way to touch memory unnoticed.

#include "analyzer/instrument/ir/intrinsic_forms.h"

#include <algorithm>
#include <cstdio>
#include <string>

#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Attributes.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/Support/ModRef.h"

namespace {

using racegate::instrument::Form;
using racegate::instrument::FormOfIntrinsic;

constexpr llvm::StringRef kOtherTargets[] = {
    "amdgcn", "arm",  "bpf",   "dx",   "hexagon", "loongarch", "mips", "nvvm", "objc",
    "ppc",    "r600", "riscv", "s390", "spv",     "ve",        "wasm", "xcore"};

llvm::MemoryEffects EffectsOf(llvm::LLVMContext& context, llvm::Intrinsic::ID id) {
#if LLVM_VERSION_MAJOR >= 21
  return llvm::Intrinsic::getFnAttributes(context, id).getMemoryEffects();
#else
  return llvm::Intrinsic::getAttributes(context, id).getMemoryEffects();
#endif
}

// A second opinion on the broad patterns of the table.
bool SoundsLikeAnAccess(llvm::StringRef name) {
  if (name.contains(".prf") || name.contains("asan.check") || name == "llvm.load.relative" ||
      name == "llvm.stackrestore" || name == "llvm.aarch64.ldg" || name == "llvm.x86.loadiwkey") {
    return false;
  }
  return std::ranges::any_of(
      std::initializer_list<llvm::StringRef>{"load", "store", "gather", "scatter", ".mem", ".ld",
                                             ".st1", ".st2", ".st3", ".st4", ".str"},
      [name](llvm::StringRef part) { return name.contains(part); });
}

}  // namespace

int main() {
  llvm::LLVMContext context;
  int checked = 0;
  int failures = 0;
  for (llvm::Intrinsic::ID id = 1; id < llvm::Intrinsic::num_intrinsics; ++id) {
    const std::string name = llvm::Intrinsic::getBaseName(id).str();
    const llvm::StringRef target = llvm::StringRef(name).split('.').second.split('.').first;
    if (std::ranges::count(kOtherTargets, target) != 0) continue;
    const Form form = FormOfIntrinsic(name).form;
    if (EffectsOf(context, id).onlyAccessesInaccessibleMem()) continue;
    ++checked;
    if (form == Form::kUnlisted || (form == Form::kNoFootprint && SoundsLikeAnAccess(name))) {
      std::printf("%s is neither handled nor listed as unseen\n", name.c_str());
      ++failures;
    }
  }
  std::printf("%d intrinsics may touch memory\n", checked);
  return failures != 0 || checked == 0 || FormOfIntrinsic("llvm.x86.novel").form != Form::kUnlisted;
}
