// What an instruction may do that limits where an access can be announced, and which memory no
// other thread can reach.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_IR_EFFECTS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_IR_EFFECTS_H_

#include <cstdint>

#include "analyzer/instrument/ir/intrinsic_forms.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/IntrinsicInst.h"

namespace racegate::instrument {

// On calls of inline assembly that cannot synchronize. The inert kind announces nothing, either.
inline constexpr llvm::StringLiteral kQuietAssemblyAttribute = "racegate-quiet";
inline constexpr llvm::StringLiteral kInertAssemblyAttribute = "racegate-inert";

// The form of a call to an intrinsic. Any other instruction is kNoFootprint.
IntrinsicForm FormOf(const llvm::Instruction& instruction);

// The name of the function that is called directly, or an empty one.
llvm::StringRef CalleeName(const llvm::CallBase& call);

// Whether it is the name of malloc, free, a replaceable operator or the like.
bool IsAllocatorName(llvm::StringRef name);

// Whether this is free, realloc or an operator delete.
bool ReleasesFirstArgument(const llvm::CallBase& call);

// Whether this is malloc, an operator new or the like; not realloc.
bool Allocates(const llvm::CallBase& call);

// Whether the function begins a launch or a logical window, or calls one that begins a window.
bool OpensWindows(const llvm::Function& function);

// In rising order.
enum class Effect : uint8_t {
  kNone,
  kMayNotReturn,    // What follows it must not be announced before it.
  kMaySynchronize,  // No announcement may cross it. It may not return, either.
};

Effect EffectOfIntrinsic(const llvm::IntrinsicInst& call);

// Remembers what it has learnt about the functions of one module.
class Effects {
 public:
  // Must see every function before any is instrumented.
  void Learn(const llvm::Function& function, const llvm::TargetLibraryInfo& library) {
    OfBody(function, library);
  }

  Effect Of(const llvm::Instruction& instruction, const llvm::TargetLibraryInfo& library);

 private:
  Effect OfBody(const llvm::Function& function, const llvm::TargetLibraryInfo& library);

  llvm::DenseMap<const llvm::Function*, Effect> bodies_;
  int depth_ = 0;
};

// Answers for one function, which must not have been instrumented yet.
class PrivateMemory {
 public:
  explicit PrivateMemory(const llvm::Function& function) : opens_windows_(OpensWindows(function)) {}

  // True for constants, the compiler's counters, and objects whose address never leaves.
  bool CannotRace(const llvm::Value* pointer);

 private:
  bool IsPrivate(const llvm::Value* object);

  // Logical windows on one thread can race on a local that they share.
  bool opens_windows_;
  llvm::DenseMap<const llvm::Value*, bool> objects_;
};

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_IR_EFFECTS_H_
