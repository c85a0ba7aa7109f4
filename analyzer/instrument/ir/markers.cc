#include "analyzer/instrument/ir/markers.h"

#include "analyzer/instrument/ir/effects.h"
#include "analyzer/instrument/ir/llvm_versions.h"
#include "analyzer/instrument/ir/source_lines.h"
#include "llvm/IR/IntrinsicsAArch64.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/ModRef.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

Function* MarkerFunction(Module& module) {
  if (Function* marker = module.getFunction(kMarkerName)) return marker;
  IRBuilder<> types(module.getContext());
  Type* word = types.getInt64Ty();
  Function* marker = Function::Create(
      FunctionType::get(types.getVoidTy(), {types.getInt1Ty(), types.getPtrTy(), word, word}, true),
      GlobalValue::ExternalLinkage, kMarkerName, module);
  marker->setOnlyAccessesInaccessibleMemory();
  marker->setDoesNotThrow();
  marker->setWillReturn();
  marker->addFnAttr(Attribute::NoMerge);
#if LLVM_VERSION_MAJOR >= 21
  marker->addParamAttr(kMarkerPointer,
                       Attribute::getWithCaptureInfo(module.getContext(), CaptureInfo::none()));
#else
  marker->addParamAttr(kMarkerPointer, Attribute::NoCapture);
#endif
  return marker;
}

// Most masks of neighbouring lanes are one run that starts at the first lane. Marks that case, and
// returns whether it applies.
Value* MarkLeadingLanes(IRBuilder<>& builder, const LaneAccess& access) {
  auto* type = cast<VectorType>(access.mask->getType());
  Type* word = builder.getInt64Ty();
  if (const auto* fixed = dyn_cast<FixedVectorType>(type)) {
    const unsigned lanes = fixed->getNumElements();
    Value* bits = builder.CreateBitCast(access.mask, builder.getIntNTy(lanes));
    Value* next = builder.CreateAdd(bits, builder.getIntN(lanes, 1));
    Value* all = builder.CreateIsNull(next);
    Value* leading = builder.CreateIsNull(builder.CreateAnd(bits, next));
    Value* active =
        builder.CreateZExtOrTrunc(builder.CreateUnaryIntrinsic(Intrinsic::ctpop, bits), word);
    Mark({access.site, access.base, builder.getInt64(lanes * access.size), all});
    Mark({access.site, access.base, builder.CreateMul(active, builder.getInt64(access.size)),
          builder.CreateXor(leading, all)});
    return leading;
  }
#if LLVM_VERSION_MAJOR >= 19
  Value* ones = builder.CreateZExt(access.mask, VectorType::get(builder.getInt16Ty(), type));
  Value* active = builder.CreateZExt(builder.CreateAddReduce(ones), word);
#else
  // Code generation crashes on that sum where the processor has dot products.
  Value* active =
      builder.CreateIntrinsic(word, Intrinsic::aarch64_sve_cntp, {access.mask, access.mask});
#endif
  Value* run =
      builder.CreateIntrinsic(type, Intrinsic::get_active_lane_mask, {builder.getInt64(0), active});
  Value* leading = builder.CreateNot(builder.CreateOrReduce(builder.CreateXor(run, access.mask)));
  Mark({access.site, access.base, builder.CreateMul(active, builder.getInt64(access.size)),
        leading});
  return leading;
}

Value* LaneAddress(IRBuilder<>& builder, const LaneAccess& access, Value* lane) {
  if (access.offsets == nullptr) {
    return AddBytes(builder, access.base, builder.CreateMul(lane, builder.getInt64(access.size)));
  }
  Value* offset = builder.CreateExtractElement(access.offsets, lane);
  if (access.base == nullptr) return offset;
  offset = builder.CreateIntCast(offset, builder.getInt64Ty(), access.signed_offsets);
  return AddBytes(builder, access.base, builder.CreateMul(offset, builder.getInt64(access.scale)));
}

}  // namespace

bool IsMarker(const CallBase& call) { return CalleeName(call) == kMarkerName; }

SmallVector<CallInst*> MarkersOf(BasicBlock& block) {
  SmallVector<CallInst*> markers;
  for (Instruction& instruction : block) {
    auto* call = dyn_cast<CallInst>(&instruction);
    if (call != nullptr && IsMarker(*call)) markers.push_back(call);
  }
  return markers;
}

uint64_t ConstantOperand(const CallInst& marker, MarkerOperand operand) {
  return cast<ConstantInt>(marker.getArgOperand(operand))->getZExtValue();
}

bool StopsMarkers(const Instruction& instruction) {
  if (instruction.isTerminator() || instruction.isAtomic() || instruction.isVolatile()) return true;
  const auto* call = dyn_cast<CallBase>(&instruction);
  if (call == nullptr || IsMarker(*call) || call->hasFnAttr(kInertAssemblyAttribute)) return false;
  const auto* intrinsic = dyn_cast<IntrinsicInst>(call);
  return intrinsic == nullptr || EffectOfIntrinsic(*intrinsic) != Effect::kNone;
}

bool FitsProbe(const CallInst& marker) {
  const auto* size = dyn_cast<ConstantInt>(marker.getArgOperand(kMarkerSize));
  return marker.arg_size() == kMarkerDimensions && size != nullptr && !size->isZero() &&
         size->getZExtValue() <= abi::kMaxProbeSize;
}

bool FitsInlineProbe(const CallInst& marker) {
  return FitsProbe(marker) && ConstantOperand(marker, kMarkerSize) <= abi::kMaxInlineSize;
}

CallInst* Mark(const Access& access, ArrayRef<Value*> dimensions) {
  IRBuilder<> builder(access.site.before);
  builder.SetCurrentDebugLocation(access.site.location);
  SmallVector<Value*> operands = {
      access.condition != nullptr ? access.condition : builder.getTrue(), access.pointer,
      access.size, builder.getInt64(static_cast<uint64_t>(access.site.kind))};
  append_range(operands, dimensions);
  return builder.CreateCall(MarkerFunction(*access.site.before->getModule()), operands);
}

void Mark(const LaneAccess& access) {
  Instruction* before = access.site.before;
  IRBuilder<> builder(before);
  if (access.offsets == nullptr && access.lane_limit == 0) {
    Value* scattered = builder.CreateNot(MarkLeadingLanes(builder, access));
    before = SplitBlockAndInsertIfThen(scattered, PlaceOf(before), false);
    builder.SetInsertPoint(before);
  }
  const ElementCount lanes = access.lane_limit != 0
                                 ? ElementCount::getFixed(access.lane_limit)
                                 : cast<VectorType>(access.mask->getType())->getElementCount();
  Value* count = builder.CreateElementCount(builder.getInt64Ty(), lanes);
#if LLVM_VERSION_MAJOR >= 20
  const auto [body, lane] = SplitBlockAndInsertSimpleForLoop(count, before->getIterator());
#else
  const auto [body, lane] = SplitBlockAndInsertSimpleForLoop(count, before);
#endif
  builder.SetInsertPoint(body);
  Mark({{body, access.site.location, access.site.kind},
        LaneAddress(builder, access, lane),
        builder.getInt64(access.size),
        builder.CreateExtractElement(access.mask, lane)});
}

CallInst* CallRuntime(IRBuilder<>& builder, StringRef name, ArrayRef<Value*> arguments,
                      Type* result) {
  SmallVector<Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  auto* type = FunctionType::get(result != nullptr ? result : builder.getVoidTy(), types, false);
  FunctionCallee callee = builder.GetInsertBlock()->getModule()->getOrInsertFunction(name, type);
  // A call through the GOT saves the jump in the PLT.
  cast<Function>(callee.getCallee())->addFnAttr(Attribute::NonLazyBind);
  CallInst* call = builder.CreateCall(callee, arguments);
  call->setDoesNotThrow();
  call->addFnAttr(Attribute::NoMerge);
  call->setTailCallKind(CallInst::TCK_NoTail);
  return call;
}

void CallUnseen(Instruction& before, StringRef what) {
  IRBuilder<> builder(&before);
  builder.SetCurrentDebugLocation(SourceLocation(before));
  CallRuntime(builder, "__racegate_unseen", {builder.CreateGlobalString(what)});
}

}  // namespace racegate::instrument
