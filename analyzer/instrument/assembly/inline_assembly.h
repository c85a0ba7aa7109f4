// Makes the assembly in an LLVM module announce its accesses. See docs/assembly.md.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_INLINE_ASSEMBLY_H_
#define RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_INLINE_ASSEMBLY_H_

#include <cstdint>
#include <memory>

namespace llvm {
class CallBase;
class Module;
}  // namespace llvm

namespace racegate::assembly {

enum class Effect : uint8_t {
  // Left as it was. It needs no shadow frame, and accesses may be summarized across it.
  kNone,
  // Calls the runtime, so its function needs a shadow frame.
  kAccesses,
  // As kAccesses, and no access may be announced on the other side of it.
  kSynchronizes,
};

// One for each module. Construction is cheap.
class InlineAssembly {
 public:
  explicit InlineAssembly(llvm::Module& module);
  ~InlineAssembly();

  // `call` is a call, invoke or callbr of inline assembly, given once, and after all inlining.
  // It stays valid, and no basic block is added or split. Calls of the runtime and of further
  // inline assembly may be inserted around it; those must not be instrumented in turn.
  Effect Instrument(llvm::CallBase& call);

  // Rewrites the module's file-scope assembly. Call it once, at any time.
  void InstrumentFileScope();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace racegate::assembly

#endif  // RACEGATE_ANALYZER_INSTRUMENT_ASSEMBLY_INLINE_ASSEMBLY_H_
