// Markers stand for announcements while the vectorizer and the last optimizations run.
//
// A marker is a call that touches none of the program's memory, so it hinders few of them, yet it
// is never removed or moved across a call. Lowering then turns it into a probe or a runtime call.

#ifndef RACEGATE_ANALYZER_INSTRUMENT_IR_MARKERS_H_
#define RACEGATE_ANALYZER_INSTRUMENT_IR_MARKERS_H_

#include "analyzer/instrument/ir/access.h"
#include "llvm/IR/IRBuilder.h"

namespace racegate::instrument {

inline constexpr llvm::StringLiteral kMarkerName = "racegate.access";

enum MarkerOperand : uint8_t {
  kMarkerCondition,
  kMarkerPointer,
  kMarkerSize,
  kMarkerKind,
  kMarkerDimensions,  // And those after it: a stride and a count for each dimension.
};

bool IsMarker(const llvm::CallBase& call);
llvm::SmallVector<llvm::CallInst*> MarkersOf(llvm::BasicBlock& block);
uint64_t ConstantOperand(const llvm::CallInst& marker, MarkerOperand operand);

// Whether a marker must not move down past it. The volatile stores include the pop of the frame.
bool StopsMarkers(const llvm::Instruction& instruction);

// Whether the marker is one run of a fixed size, small enough for a probe; and for an inline one.
bool FitsProbe(const llvm::CallInst& marker);
bool FitsInlineProbe(const llvm::CallInst& marker);

llvm::CallInst* Mark(const Access& access, llvm::ArrayRef<llvm::Value*> dimensions = {});

// Adds a loop over the lanes.
void Mark(const LaneAccess& access);

// A call to the runtime, which is named by its return address and so is kept apart from others.
llvm::CallInst* CallRuntime(llvm::IRBuilder<>& builder, llvm::StringRef name,
                            llvm::ArrayRef<llvm::Value*> arguments, llvm::Type* result = nullptr);

void CallUnseen(llvm::Instruction& before, llvm::StringRef what);

}  // namespace racegate::instrument

#endif  // RACEGATE_ANALYZER_INSTRUMENT_IR_MARKERS_H_
