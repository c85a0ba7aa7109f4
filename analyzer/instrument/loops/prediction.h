// Describes an innermost loop that ScalarEvolution cannot, on conditions that are tested before it.
//
// Kernels defeat the compiler in three ways, each of which almost never matters when they run:
// a byte or vector store might overwrite the fields that hold a pointer, a stride or a bound; a
// 32-bit index might wrap around; and a counter might step over its bound.
//
// The conditions are stated in terms of the prediction itself. That is sound by induction: while
// the iterations so far went as predicted, no field was overwritten and nothing wrapped, so the
// next one does too. Another thread that changes a field races with the loop's read of it.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_LOOPS_PREDICTION_H_
#define RACEGATE_ANALYZER_INSTRUMENT_LOOPS_PREDICTION_H_

#include <optional>
#include <utility>
#include <vector>

#include "analyzer/instrument/loops/expansion.h"
#include "llvm/ADT/SetVector.h"

namespace racegate::instrument {

class Prediction {
 public:
  // The loop must be in simplified form, and can neither synchronize nor stop in mid-iteration.
  Prediction(const llvm::Loop& loop, const Analyses& analyses);

  // `value` with as many of its parts as possible made invariant or affine in the loop.
  const llvm::SCEV* Rewrite(const llvm::SCEV* value);

  // The back edges taken before an exit whose loop goes on while `stay` holds; null if unknown.
  const llvm::SCEV* BackEdgesWhile(Guard stay);

  // The iterations from `first` up to `end`.
  struct Span {
    const llvm::SCEV* first;
    const llvm::SCEV* end;
  };

  // Narrows `span`, a part of the first `iterations`, to where a guard on a counter holds.
  bool Narrow(Guard guard, const llvm::SCEV* iterations, Span& span);

  // What all the answers so far rely on, if it can be tested. `iterations` counts the header's
  // runs.
  std::optional<std::vector<Guard>> Conditions(const llvm::SCEV* iterations);

 private:
  class Rewriter;

  const llvm::SCEV* Resolve(llvm::Value* value);
  const llvm::SCEV* ResolveLoad(llvm::LoadInst& load);
  const llvm::SCEV* Solve(llvm::Value* variable, const llvm::SCEV* initial, llvm::Value* next);
  const llvm::SCEV* Preload(llvm::LoadInst& load, const llvm::SCEV* address);
  const llvm::SCEV* Extend(const llvm::SCEV* narrow, llvm::Type* type, bool is_signed);
  const llvm::SCEVAddRecExpr* PutCounterFirst(Guard& guard);
  bool KeepApart(llvm::Instruction& write, llvm::LoadInst& field, const llvm::SCEV* back_edges);
  void Require(llvm::CmpInst::Predicate predicate, const llvm::SCEV* left, const llvm::SCEV* right);
  bool IsKnown(const llvm::SCEV* value) const;
  const llvm::SCEVAddRecExpr* AsWalk(const llvm::SCEV* value) const;
  const llvm::SCEV* AsInteger(const llvm::SCEV* value) const;

  const llvm::Loop& loop_;
  const Analyses& analyses_;
  llvm::ScalarEvolution& evolution_;
  llvm::Instruction* before_;
  std::vector<llvm::Instruction*> writes_;

  // Null for a value that is being solved, or cannot be.
  llvm::DenseMap<llvm::Value*, const llvm::SCEV*> solved_;
  llvm::DenseMap<std::pair<const llvm::SCEV*, llvm::Type*>, const llvm::SCEV*> preloaded_;
  llvm::SetVector<llvm::LoadInst*> fields_;  // Only stores to the very same address change these.
  // Extended walks that must stay between 0 and 2^32.
  llvm::SetVector<const llvm::SCEV*> unwrapped_;
  std::vector<Guard> conditions_;
  bool can_hold_ = true;
};

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_LOOPS_PREDICTION_H_
