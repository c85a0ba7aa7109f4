#include "analyzer/instrument/ir/footprints.h"

#include <algorithm>
#include <numeric>

#include "analyzer/instrument/ir/llvm_versions.h"
#include "analyzer/instrument/ir/source_lines.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsAArch64.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/Triple.h"

namespace racegate::instrument {

using namespace llvm;

namespace {

constexpr uint64_t kSveAllLanesPattern = 31;
constexpr unsigned kQuadwordSize = 16;
constexpr uint64_t kLookupTableSize = 64;

bool IsMask(const Value* value) {
  return value->getType()->isVectorTy() && value->getType()->isIntOrIntVectorTy(1);
}

bool IsAllTrue(const Value* mask) {
  if (const auto* constant = dyn_cast<Constant>(mask)) return constant->isAllOnesValue();
  const auto* call = dyn_cast<IntrinsicInst>(mask);
  if (call == nullptr) return false;
  if (call->getIntrinsicID() == Intrinsic::aarch64_sve_convert_from_svbool) {
    return IsAllTrue(call->getArgOperand(0));
  }
  return call->getIntrinsicID() == Intrinsic::aarch64_sve_ptrue &&
         cast<ConstantInt>(call->getArgOperand(0))->equalsInt(kSveAllLanesPattern);
}

// Whether a predicate-as-counter is sure to make all elements of this size active.
bool CountsAll(const Value* counter, uint64_t element_size) {
  const auto* call = dyn_cast<IntrinsicInst>(counter);
  if (call == nullptr) return false;
  StringRef name = Intrinsic::getBaseName(call->getIntrinsicID());
  uint64_t bits = 0;
  return name.consume_front("llvm.aarch64.sve.ptrue.c") && !name.getAsInteger(10, bits) &&
         bits <= 8 * element_size;
}

unsigned MinLaneCount(const Value* vector) {
  return cast<VectorType>(vector->getType())->getElementCount().getKnownMinValue();
}

unsigned LaneCount(const Type* type) { return cast<FixedVectorType>(type)->getNumElements(); }

// Without optimization there are no type tags, so the stored value has to tell.
bool StoresVtablePointer(const StoreInst& store) {
  const Value* value = store.getValueOperand();
  if (!value->getType()->isPointerTy()) return false;
  const MDNode* type = store.getMetadata(LLVMContext::MD_tbaa);
  if (type != nullptr && type->isTBAAVtableAccess()) return true;
  const auto* table = dyn_cast<GlobalVariable>(getUnderlyingObject(value));
  return table != nullptr && table->getName().starts_with("_ZTV");
}

// What a function of libm stores through each of its pointers; null for any other call.
Type* MathResultType(const CallBase& call) {
  const Function* callee = call.getCalledFunction();
  if (callee == nullptr || !callee->isDeclaration() || call.arg_empty()) return nullptr;
  Type* number = call.getArgOperand(0)->getType();
  if (!number->isFloatingPointTy()) return nullptr;
  if (is_contained({"sincos", "sincosf", "sincosl", "modf", "modff", "modfl"}, callee->getName())) {
    return number;
  }
  const bool stores_int = is_contained({"frexp", "frexpf", "frexpl", "remquo", "remquof", "remquol",
                                        "lgamma_r", "lgammaf_r", "lgammal_r"},
                                       callee->getName());
  return stores_int ? Type::getInt32Ty(call.getContext()) : nullptr;
}

class FootprintFinder {
 public:
  FootprintFinder(Instruction& instruction, PrivateMemory* private_memory, Footprints& footprints)
      : instruction_(instruction),
        before_(&instruction),
        layout_(instruction.getModule()->getDataLayout()),
        builder_(&instruction),
        private_memory_(private_memory),
        footprints_(footprints) {}

  void Find() {
    if (auto* load = dyn_cast<LoadInst>(&instruction_)) {
      AddRun(abi::Access::kRead, load->getPointerOperand(), SizeOf(load->getType()));
    } else if (auto* store = dyn_cast<StoreInst>(&instruction_)) {
      FindInStore(*store);
    } else if (auto* next_argument = dyn_cast<VAArgInst>(&instruction_)) {
      AddRun(abi::Access::kWrite, next_argument->getPointerOperand(), ArgumentListSize());
    } else if (auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction_)) {
      FindInIntrinsic(*intrinsic);
    } else if (auto* call = dyn_cast<CallBase>(&instruction_)) {
      FindInCall(*call);
    }
  }

 private:
  void FindInCall(CallBase& call) {
    Type* result = MathResultType(call);
    for (unsigned i = 0; i < call.arg_size(); ++i) {
      Value* argument = call.getArgOperand(i);
      if (call.isByValArgument(i)) {
        AddRun(abi::Access::kRead, argument, SizeOf(call.getParamByValType(i)));
      } else if (result != nullptr && argument->getType()->isPointerTy()) {
        AddRun(abi::Access::kWrite, argument, SizeOf(result));
      }
    }
  }

  void FindInStore(StoreInst& store) {
    Value* value = store.getValueOperand();
    Access* run = AddRun(abi::Access::kWrite, store.getPointerOperand(), SizeOf(value->getType()));
    if (run == nullptr) return;
    // A destructor first stores the vtable pointer that is there already, and only then joins the
    // threads that still use the object.
    if (private_memory_ != nullptr && StoresVtablePointer(store)) {
      Value* old = builder_.CreateAlignedLoad(value->getType(), run->pointer, store.getAlign(),
                                              /*isVolatile=*/true);
      run->condition = builder_.CreateICmpNE(builder_.CreateFreeze(old), value);
    }
  }

  void FindInIntrinsic(IntrinsicInst& call) {
    const auto [form, kind, n] = FormOf(call);
    const auto argument = [&call](unsigned i) { return call.getArgOperand(i); };
    switch (form) {
      case Form::kUnlisted:
      case Form::kUnseen:
        footprints_.unseen.push_back({&call, Intrinsic::getBaseName(call.getIntrinsicID()).str()});
        break;
      case Form::kCopy:
        AddRun(abi::Access::kRead, argument(1), argument(2));
        AddRun(abi::Access::kWrite, argument(0), argument(2));
        break;
      case Form::kFill:
        AddRun(kind, argument(0),
               Times(argument(2), layout_.getTypeAllocSize(argument(1)->getType())));
        break;
      case Form::kArgumentList:
      case Form::kBytes: {
        Value* size = form == Form::kBytes ? builder_.getInt64(n) : ArgumentListSize();
        if (call.arg_size() == 2 && argument(1)->getType()->isPointerTy()) {
          AddRun(abi::Access::kRead, argument(1), size);
        }
        AddRun(kind, argument(0), size);
        break;
      }
      case Form::kVectors:
        AddRun(kind, Pointer(), Times(SizeOf(DataType()), n));
        break;
      case Form::kElements:
        AddRun(kind, Pointer(), builder_.getInt64(ElementSize() * n));
        break;
      case Form::kMasked:
        AddMasked(kind, Mask(), ElementSize() * n);
        break;
      case Form::kMaskedPrefix:
        AddLanes({.site = SiteOf(kind),
                  .base = Pointer(),
                  .mask = Mask(),
                  .size = ElementSize(),
                  .lane_limit = static_cast<unsigned>(n / ElementSize())});
        break;
      case Form::kQuadwords: {
        Value* halves = AsDoublewords(Mask());
        AddMasked(kind,
                  builder_.CreateIntrinsic(halves->getType(), Intrinsic::aarch64_sve_trn1,
                                           {halves, halves}),
                  n / 2);
        break;
      }
      case Form::kCounted:
        FindInCounted(kind, n);
        break;
      case Form::kTileSlice:
        AddMasked(kind, Mask(), kQuadwordSize / MinLaneCount(Mask()));
        break;
      case Form::kArrayVector: {
        // This also runs outside streaming mode, where vscale is that of other vectors.
        Value* size = Times(
            builder_.CreateIntrinsic(builder_.getInt64Ty(), Intrinsic::aarch64_sme_cntsd, {}), 8);
        // LLVM 17 has added the vector's number to the pointer already.
        Value* index = call.arg_size() > 2 ? builder_.CreateSExt(argument(2), builder_.getInt64Ty())
                                           : builder_.getInt64(0);
        AddRun(kind, AddBytes(builder_, Pointer(), builder_.CreateMul(index, size)), size);
        break;
      }
      case Form::kLookupTable:
        AddRun(kind, Pointer(), builder_.getInt64(kLookupTableSize));
        break;
      case Form::kFirstFaulting:
        FindInFirstFaulting(call);
        break;
      case Form::kPacked: {
        auto* counts = VectorType::get(builder_.getInt32Ty(), cast<VectorType>(Mask()->getType()));
        Value* active = builder_.CreateAddReduce(builder_.CreateZExt(Mask(), counts));
        AddRun(kind, Pointer(), Times(active, ElementSize()));
        break;
      }
      case Form::kPointerLanes:
        AddLanes({.site = SiteOf(kind),
                  .base = nullptr,
                  .mask = Mask(),
                  .size = ElementSize(),
                  .offsets = argument(kind == abi::Access::kRead ? 0 : 1)});
        break;
      case Form::kSveGather:
        FindInSveGather(call, kind, Mask());
        break;
      case Form::kSignMasked:
        AddMasked(kind, builder_.CreateIsNeg(argument(n)), ElementSize());
        break;
      case Form::kMaskedBytes: {
        const unsigned size = layout_.getTypeStoreSize(argument(1)->getType());
        auto* bytes = FixedVectorType::get(builder_.getInt8Ty(), size);
        AddMasked(kind, builder_.CreateIsNeg(builder_.CreateBitCast(argument(1), bytes)), 1);
        break;
      }
      case Form::kTruncating:
        AddMasked(kind, X86Mask(argument(2), LaneCount(DataType())), n);
        break;
      case Form::kX86Gather:
        FindInX86Gather(call, kind);
        break;
      case Form::kNoFootprint:
      case Form::kLoadExclusive:
      case Form::kStoreExclusive:
      case Form::kFence:
      case Form::kArmBarrier:
        break;
    }
  }

  void FindInCounted(abi::Access kind, unsigned vectors) {
    Value* counter =
        FirstArgument([](const Value* value) { return value->getType()->isTargetExtTy(); });
    if (CountsAll(counter, ElementSize())) {
      AddRun(kind, Pointer(), Times(SizeOf(DataType()), vectors));
      return;
    }
    if (!NeedsCheck(Pointer())) return;
    Type* mask = VectorType::get(builder_.getInt1Ty(), cast<VectorType>(DataType()));
    for (unsigned i = 0; i < vectors; ++i) {
      AddLanes({.site = SiteOf(kind),
                .base = builder_.CreateConstGEP1_64(DataType(), Pointer(), i),
                .mask = builder_.CreateIntrinsic(mask, Intrinsic::aarch64_sve_pext,
                                                 {counter, builder_.getInt32(i)}),
                .size = ElementSize()});
    }
  }

  // LLVM can hardly compute with a mask of 128-bit lanes. They are the even lanes of this one.
  Value* AsDoublewords(Value* mask) {
    const auto type = [&](unsigned lanes) {
      return ScalableVectorType::get(builder_.getInt1Ty(), lanes);
    };
    if (mask->getType() != type(16))
      mask = builder_.CreateIntrinsic(type(16), Intrinsic::aarch64_sve_convert_to_svbool, {mask});
    return builder_.CreateIntrinsic(type(2), Intrinsic::aarch64_sve_convert_from_svbool, {mask});
  }

  // Which lanes were loaded is known only afterwards.
  void FindInFirstFaulting(IntrinsicInst& call) {
    before_ = call.getNextNode();
    builder_.SetInsertPoint(before_);
    Value* loaded = builder_.CreateIntrinsic(ScalableVectorType::get(builder_.getInt1Ty(), 16),
                                             Intrinsic::aarch64_sve_rdffr, {});
    loaded = builder_.CreateIntrinsic(Mask()->getType(), Intrinsic::aarch64_sve_convert_from_svbool,
                                      {loaded});
    Value* mask = builder_.CreateAnd(Mask(), loaded);
    if (call.arg_size() == 2) {
      AddMasked(abi::Access::kRead, mask, ElementSize());
    } else {
      FindInSveGather(call, abi::Access::kRead, mask);
    }
  }

  // The last two arguments are a pointer and a vector, or a vector and a scalar offset.
  void FindInSveGather(IntrinsicInst& call, abi::Access kind, Value* mask) {
    const StringRef name = Intrinsic::getBaseName(call.getIntrinsicID());
    Value* base = call.getArgOperand(call.arg_size() - 2);
    Value* offsets = call.getArgOperand(call.arg_size() - 1);
    if (name.ends_with(".scalar.offset")) {
      std::swap(base, offsets);
      base = builder_.CreateIntToPtr(base, builder_.getPtrTy());
    }
    const bool has_quadwords = MinLaneCount(mask) == 1;
    AddLanes({.site = SiteOf(kind),
              .base = base,
              .mask = has_quadwords ? AsDoublewords(mask) : mask,
              .size = has_quadwords ? kQuadwordSize : ElementSize(),
              .offsets = offsets,
              .signed_offsets = name.contains(".sxtw"),
              .scale = name.ends_with(".index") ? ElementSize() : 1});
  }

  // A gather takes (data, base, indices, mask, scale); a scatter (base, mask, indices, data,
  // scale).
  void FindInX86Gather(IntrinsicInst& call, abi::Access kind) {
    const bool gathers = kind == abi::Access::kRead;
    Type* data = call.getArgOperand(gathers ? 0 : 3)->getType();
    Value* indices = call.getArgOperand(2);
    const unsigned lanes = std::min(LaneCount(data), LaneCount(indices->getType()));
    AddLanes({.site = SiteOf(kind),
              .base = Pointer(),
              .mask = X86Mask(call.getArgOperand(gathers ? 3 : 1), lanes),
              .size = layout_.getTypeStoreSize(data->getScalarType()),
              .offsets = indices,
              .scale = cast<ConstantInt>(call.getArgOperand(4))->getZExtValue()});
  }

  // The first lanes of a mask that is an integer, a vector of sign bits or a vector of i1.
  Value* X86Mask(Value* mask, unsigned lanes) {
    if (auto* bits = dyn_cast<IntegerType>(mask->getType())) {
      mask = builder_.CreateBitCast(
          mask, FixedVectorType::get(builder_.getInt1Ty(), bits->getBitWidth()));
    } else if (!IsMask(mask)) {
      mask = builder_.CreateIsNeg(
          builder_.CreateBitCast(mask, VectorType::getInteger(cast<VectorType>(mask->getType()))));
    }
    SmallVector<int> first(lanes);
    std::iota(first.begin(), first.end(), 0);
    return builder_.CreateShuffleVector(mask, first);
  }

  template <typename Predicate>
  Value* FirstArgument(Predicate predicate) const {
    return *find_if(cast<CallBase>(instruction_).args(), predicate);
  }
  Value* Mask() const { return FirstArgument(IsMask); }
  Value* Pointer() const {
    return FirstArgument([](const Value* value) { return value->getType()->isPointerTy(); });
  }
  Type* DataType() const {
    Type* result = instruction_.getType();
    if (result->isStructTy()) return result->getStructElementType(0);
    if (!result->isVoidTy()) return result;
    return FirstArgument([](const Value* value) { return value->getType()->isVectorTy(); })
        ->getType();
  }
  uint64_t ElementSize() const { return layout_.getTypeStoreSize(DataType()->getScalarType()); }

  Value* SizeOf(Type* type) {
    return builder_.CreateTypeSize(builder_.getInt64Ty(), layout_.getTypeStoreSize(type));
  }
  Value* Times(Value* count, uint64_t size) {
    count = builder_.CreateZExtOrTrunc(count, builder_.getInt64Ty());
    return size == 1 ? count : builder_.CreateMul(count, builder_.getInt64(size));
  }
  Value* ArgumentListSize() {
    const bool is_arm = Triple(instruction_.getModule()->getTargetTriple()).isAArch64();
    return builder_.getInt64(is_arm ? 32 : 24);
  }
  Site SiteOf(abi::Access kind) const { return {before_, SourceLocation(instruction_), kind}; }

  bool NeedsCheck(const Value* pointer) {
    if (pointer->getType()->getPointerAddressSpace() == 0) {
      return private_memory_ == nullptr || !private_memory_->CannotRace(pointer);
    }
    footprints_.unseen.push_back({&instruction_, "an access to another address space"});
    return false;
  }

  Access* AddRun(abi::Access kind, Value* pointer, Value* size) {
    if (!NeedsCheck(pointer)) return nullptr;
    footprints_.runs.push_back({SiteOf(kind), pointer, Times(size, 1)});
    return &footprints_.runs.back();
  }

  void AddMasked(abi::Access kind, Value* mask, uint64_t size) {
    if (IsAllTrue(mask)) {
      const ElementCount lanes = cast<VectorType>(mask->getType())->getElementCount();
      AddRun(kind, Pointer(), builder_.CreateElementCount(builder_.getInt64Ty(), lanes * size));
    } else if (NeedsCheck(Pointer())) {
      AddLanes({.site = SiteOf(kind), .base = Pointer(), .mask = mask, .size = size});
    }
  }

  void AddLanes(const LaneAccess& lanes) { footprints_.lanes.push_back(lanes); }

  Instruction& instruction_;
  Instruction* before_;
  const DataLayout& layout_;
  IRBuilder<> builder_;
  PrivateMemory* private_memory_;  // Null if all memory counts.
  Footprints& footprints_;
};

}  // namespace

void AddFootprints(Instruction& instruction, PrivateMemory& private_memory,
                   Footprints& footprints) {
  if (!isa<LoadInst, StoreInst, VAArgInst, CallBase>(instruction) || instruction.isAtomic() ||
      instruction.hasMetadata(LLVMContext::MD_nosanitize)) {
    return;
  }
  FootprintFinder(instruction, &private_memory, footprints).Find();
}

std::optional<Access> WrittenRun(Instruction& instruction) {
  if (!isa<StoreInst, IntrinsicInst>(instruction)) return std::nullopt;
  Footprints footprints;
  FootprintFinder(instruction, nullptr, footprints).Find();
  if (footprints.runs.empty() || footprints.runs.back().site.kind != abi::Access::kWrite) {
    return std::nullopt;
  }
  return footprints.runs.back();
}

}  // namespace racegate::instrument
