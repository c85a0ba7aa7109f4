// Marks or hooks the assembly in an LLVM module, so that it is checked. See docs/assembly.md.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_INLINE_ASSEMBLY_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_INLINE_ASSEMBLY_H_

#include <memory>

#include "analyzer/instrument/assembly/effect.h"

namespace llvm {
class CallBase;
class Module;
}  // namespace llvm

namespace racegate::assembly {

// One for each module. Construction is cheap.
class InlineAssembly {
 public:
  explicit InlineAssembly(llvm::Module& module);
  ~InlineAssembly();

  // `call` is a call, invoke or callbr of inline assembly, given once, and after all inlining.
  // It stays valid, but the edges of a callbr may be split. Calls of the runtime and of further
  // inline assembly may be inserted around it; those must not be instrumented in turn.
  // Without `checks_accesses`, only its atomics and fences are announced.
  // A naked function gets only assembly, and needs no shadow frame whatever the effect.
  Effect Instrument(llvm::CallBase& call, bool checks_accesses);

  // Instruments the module's file-scope assembly. Call it once, before anything else.
  void InstrumentFileScope();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_INLINE_ASSEMBLY_H_
