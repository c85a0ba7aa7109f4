#include "analyzer/instrument/libraries/cxx_calls.h"

#include <algorithm>
#include <ctime>

#include "analyzer/instrument/ir/llvm_versions.h"
#include "analyzer/instrument/ir/markers.h"
#include "analyzer/instrument/ir/source_lines.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

namespace racegate::instrument::cxx {

using namespace llvm;

namespace {

using abi::StreamPart;
using abi::StreamUse;
using Passing = SourceType::Form;

constexpr abi::Access kRead = abi::Access::kRead;
constexpr abi::Access kWrite = abi::Access::kWrite;

// Zero for a type that is not followed through a pointer.
uint64_t PointeeSize(const SourceType& type) {
  StringRef name = type.name;
  name.consume_front("unsigned ") || name.consume_front("signed ");
  if (is_contained({"void", "bool", "char", "char8_t"}, name)) return 1;
  if (is_contained({"short", "char16_t"}, name)) return 2;
  if (is_contained({"int", "float", "wchar_t", "char32_t"}, name)) return 4;
  if (is_contained({"long", "long long", "double"}, name)) return 8;
  if (is_contained({"long double", "error_code"}, name)) return 16;
  return name == "tm" ? sizeof(tm) : 0;
}

bool IsCharacter(const SourceType& type) {
  return StringRef(type.name).ends_with("char") || type.name == "wchar_t";
}
bool IsIos(const SourceType& type) { return type.name == "ios" || type.name == "ios_base"; }
bool IsStream(const SourceType& type) { return StringRef(type.name).ends_with("stream"); }
abi::Access AccessTo(const SourceType& type) { return type.is_const ? kRead : kWrite; }

// The references are weak, so that a static library brings in no stream for their sake. The table
// is writable, so that the loader can fill it in a program that is not position-independent.
Constant* StandardStreams(Module& module, abi::CxxLibrary library) {
  const bool is_libcxx = library == abi::CxxLibrary::kLibcxx;
  const StringRef name = is_libcxx ? "racegate.libcxx_streams" : "racegate.libstdcxx_streams";
  if (GlobalVariable* table = module.getNamedGlobal(name)) return table;
  SmallVector<Constant*> streams;
  for (const StringRef stream :
       {"3cin", "4cout", "4cerr", "4clog", "4wcin", "5wcout", "5wcerr", "5wclog"}) {
    const std::string symbol =
        is_libcxx ? ("_ZNSt3__1" + stream + "E").str() : ("_ZSt" + stream).str();
    Type* byte = Type::getInt8Ty(module.getContext());
    streams.push_back(module.getOrInsertGlobal(symbol, byte, [&] {
      return new GlobalVariable(module, byte, false, GlobalValue::ExternalWeakLinkage, nullptr,
                                symbol);
    }));
  }
  auto* type = ArrayType::get(streams.front()->getType(), streams.size());
  return new GlobalVariable(module, type, /*isConstant=*/false, GlobalValue::PrivateLinkage,
                            ConstantArray::get(type, streams), name);
}

// A parameter, as the call passes it.
struct Passed {
  const SourceType* type;
  Value* value;
  Value* second_half = nullptr;  // Of a small class that takes two arguments.
  uint64_t referent_size = 0;
};

// Reads are announced before the call, which may hand the bytes to another thread. Writes come
// after it, when their extent is known and the call has waited for whatever it waits for.
class Announcer {
 public:
  Announcer(CallBase& call, Function& function, const Signature& signature, const Rule& rule)
      : call_(call), signature_(signature), rule_(rule), builder_(&call) {
    if (call.isIndirectCall()) {
      append_range(arguments_, make_pointer_range(function.args()));
      attributes_ = function.getAttributes();
    } else {
      append_range(arguments_, call.args());
      attributes_ = call.getAttributes();
    }
  }

  void Run() {
    unsigned next = 0;
    if (Type* result = attributes_.getParamStructRetType(0)) {
      const uint64_t size = call_.getModule()->getDataLayout().getTypeStoreSize(result);
      After().Bytes(arguments_[next++], Word(size), kWrite);
    }
    if (rule_.self != Self::kAbsent && next < arguments_.size()) {
      if (!arguments_[next]->getType()->isPointerTy()) return;
      AnnounceSelf(At(next++, signature_.owner));
    }
    const SmallVector<Passed> parameters = MatchParameters(next);
    for (ArrayRef rest(parameters); !rest.empty();) rest = rest.drop_front(AnnounceFirst(rest));
  }

 private:
  Passed At(unsigned index, const SourceType& type) const {
    return {&type, arguments_[index], nullptr,
            std::max(attributes_.getParamDereferenceableBytes(index),
                     attributes_.getParamDereferenceableOrNullBytes(index))};
  }

  // Stops at the first parameter whose argument is not as expected.
  SmallVector<Passed> MatchParameters(unsigned next) const {
    const auto has_surplus = [&](size_t matched) {
      return next + signature_.parameters.size() - matched < arguments_.size();
    };
    // The constructor of a base that has virtual bases takes their table first.
    if (signature_.is_constructor && IsStream(signature_.owner) && has_surplus(0)) ++next;
    SmallVector<Passed> matched;
    for (const SourceType& type : signature_.parameters) {
      if (next >= arguments_.size()) break;
      Passed passed = At(next, type);
      if (type.form != Passing::kValue && !passed.value->getType()->isPointerTy()) break;
      if (type.form == Passing::kValue && type.is_template && has_surplus(matched.size())) {
        passed.second_half = arguments_[++next];
      }
      ++next;
      matched.push_back(passed);
    }
    return matched;
  }

  void AnnounceSelf(const Passed& self) {
    const SourceType& type = *self.type;
    switch (rule_.self) {
      case Self::kAbsent:
      case Self::kUntouched:
        break;
      case Self::kObject:
        if (!signature_.is_destructor) return Object(self);
        if (IsStream(type)) Stream(self, StreamUse::kAdjust);
        Before().Bytes(self.value, Word(self.referent_size), kWrite);
        break;
      case Self::kHandle:
        Before().Bytes(Field(self.value, self.referent_size - 1), Word(1), kRead);
        break;
      case Self::kFormat:
        return Stream(self, type.is_const ? StreamUse::kInspect : rule_.use);
      case Self::kStream:
        return Stream(self, rule_.use);
      case Self::kBuffer:
        return Bracket(self.value, type, StreamPart::kBuffer, rule_.use);
      case Self::kLibraryBuffer:
        return Bracket(self.value, type, StreamPart::kLibraryBuffer, rule_.use);
      case Self::kGetArea:
      case Self::kPutArea: {
        const uintptr_t offset = rule_.self == Self::kGetArea ? abi::GetAreaOffset(type.library)
                                                              : abi::PutAreaOffset(type.library);
        Before().Bytes(Field(self.value, offset), Word(abi::kAreaBytes), AccessTo(type));
        break;
      }
      case Self::kResource:
        Before().Call("__racegate_cxx_resource", {Word(self.value)});
        break;
    }
  }

  // Returns how many parameters that took.
  size_t AnnounceFirst(ArrayRef<Passed> parameters) {
    const Passed& first = parameters.front();
    if (first.type->form == Passing::kPointer) return Pointer(parameters);
    if (first.type->form == Passing::kReference) {
      Reference(first);
    } else if (first.type->name == "string_view" && first.type->char_size != 0) {
      View(first);
    }
    return 1;
  }

  void Reference(const Passed& passed) {
    const SourceType& type = *passed.type;
    if (IsIos(type)) {
      const bool changes = !type.is_const && rule_.self == Self::kFormat;
      Stream(passed, changes ? StreamUse::kAdjust : StreamUse::kInspect);
    } else if (IsStream(type) && rule_.self != Self::kObject) {
      Stream(passed, type.name == "istream" ? StreamUse::kInput : StreamUse::kOutput);
    } else if (passed.referent_size > 1 ||
               PointeeSize(type) != 0) {  // An empty class has no bytes.
      Object(passed);
    }
  }

  void Object(const Passed& passed) {
    const SourceType& type = *passed.type;
    When(AccessTo(type));
    if (type.char_size != 0 && type.name != "string_view") {  // A path begins with its string.
      Call("__racegate_cxx_string",
           {Word(passed.value), Code(type.library), Code(type.char_size), Code(AccessTo(type))});
    } else {
      Bytes(passed.value, Word(passed.referent_size), AccessTo(type));
    }
  }

  void View(const Passed& view) {
    Before();
    Value* halves[] = {view.value, view.second_half};
    if (view.value->getType()->isAggregateType()) {
      for (const unsigned i : {0, 1}) halves[i] = builder_.CreateExtractValue(view.value, i);
    }
    if (halves[1] == nullptr) return;
    const bool data_first = view.type->library == abi::CxxLibrary::kLibcxx;
    Bytes(halves[data_first ? 0 : 1], Times(halves[data_first ? 1 : 0], view.type->char_size),
          kRead);
  }

  size_t Pointer(ArrayRef<Passed> parameters) {
    const SourceType& type = *parameters[0].type;
    Value* begin = parameters[0].value;
    if (type.name == "streambuf" && rule_.self == Self::kStream) {
      const bool fills = rule_.use == StreamUse::kInput;
      Bracket(begin, type, StreamPart::kBuffer, fills ? StreamUse::kOutput : StreamUse::kInput);
    }
    const uint64_t size = PointeeSize(type);
    if (size == 0 || rule_.extent == Extent::kNothing) return 1;
    const auto is = [&](size_t index, Passing form, ArrayRef<StringRef> names) {
      return index < parameters.size() && parameters[index].type->form == form &&
             is_contained(names, parameters[index].type->name);
    };
    if (is(1, Passing::kPointer, {type.name})) {
      const bool has_next = is(2, Passing::kReference, {type.name + "*", type.name + " const*"});
      Range(type, begin, parameters[1].value, has_next ? parameters[2].value : nullptr);
      return 2;
    }
    const bool is_counted = is(1, Passing::kValue, {"long", "unsigned long"});
    Value* count = is_counted ? parameters[1].value : nullptr;
    if (IsCharacter(type) && !type.is_const) {
      FillCharacters(begin, count, size);
    } else if (is_counted) {
      When(AccessTo(type)).Bytes(begin, Times(AtLeastZero(count), size), AccessTo(type));
    } else if (IsCharacter(type)) {
      Before().Text(begin, Word(UINT64_MAX), size, kRead);
    } else if (type.name != "void") {
      When(AccessTo(type));
      Bytes(begin,
            builder_.CreateSelect(builder_.CreateIsNull(begin), builder_.getInt64(0), Word(size)),
            AccessTo(type));
    }
    return 1;
  }

  // If there is a `next`, the function stores there how far it came.
  void Range(const SourceType& type, Value* begin, Value* end, Value* next) {
    if (next != nullptr) {
      end = After().Load(builder_.getPtrTy(), next);
    } else if (rule_.extent == Extent::kUpToResult && call_.getType()->isAggregateType()) {
      end = After().builder_.CreateExtractValue(&call_, 0);
    } else {
      When(AccessTo(type));
    }
    Bytes(begin, AtLeastZero(builder_.CreateSub(Word(end), Word(begin))), AccessTo(type));
  }

  void FillCharacters(Value* begin, Value* room, uint64_t size) {
    constexpr int64_t kExtractedCountOffset = 8;
    Value* limit = room != nullptr ? After().AtLeastZero(room) : After().Word(UINT64_MAX);
    switch (rule_.extent) {
      case Extent::kResult:
        return Bytes(begin, Times(AtLeastZero(&call_), size), kWrite);
      case Extent::kExtracted: {
        Value* count = Load(builder_.getInt64Ty(), Field(arguments_[0], kExtractedCountOffset));
        count = builder_.CreateBinaryIntrinsic(Intrinsic::umin, count, limit);
        return Bytes(begin, Times(count, size), kWrite);
      }
      case Extent::kUnlessItFailed: {
        Value* state =
            Load(builder_.getInt32Ty(), Field(IosOf(arguments_[0]), abi::kStreamStateOffset));
        Value* good = builder_.CreateIsNull(builder_.CreateAnd(state, abi::kStreamFailedBits));
        return Text(begin, builder_.CreateSelect(good, limit, builder_.getInt64(0)), size, kWrite);
      }
      case Extent::kTerminated:
        return Text(begin, limit, size, kWrite);
      default:
        return;
    }
  }

  void Stream(const Passed& stream, StreamUse use) {
    Value* ios = IsIos(*stream.type) ? stream.value : Before().IosOf(stream.value);
    Bracket(ios, *stream.type, StreamPart::kIos, use);
  }

  // The basic_ios is the only virtual base.
  Value* IosOf(Value* stream) {
    constexpr int64_t kFirstBaseOffsetSlot = -24;
    Value* table = Load(builder_.getPtrTy(), stream);
    return AddBytes(builder_, stream,
                    Load(builder_.getInt64Ty(), Field(table, kFirstBaseOffsetSlot)));
  }

  void Bracket(Value* object, const SourceType& type, StreamPart part, StreamUse use) {
    Value* address = Before().Word(object);
    Type* word = builder_.getInt64Ty();
    Value* mark = Call("__racegate_cxx_stream_begin",
                       {address, Code(type.library), Code(part), Code(use),
                        StandardStreams(*call_.getModule(), type.library)},
                       StructType::get(word, word));
    if (!abi::UsesBuffer(use)) return;
    After().Call("__racegate_cxx_stream_end",
                 {address, Code(type.library), Code(part), Code(use),
                  builder_.CreateExtractValue(mark, 0), builder_.CreateExtractValue(mark, 1)});
  }

  Announcer& Before() { return MoveTo(&call_); }
  Announcer& After() {
    if (after_ == nullptr) {
      auto* invoke = dyn_cast<InvokeInst>(&call_);
      if (invoke == nullptr) return MoveTo(after_ = call_.getNextNode());
      BasicBlock* next = invoke->getNormalDest();
      if (next->getSinglePredecessor() == nullptr) next = SplitEdge(invoke->getParent(), next);
      after_ = &*next->getFirstInsertionPt();
    }
    return MoveTo(after_);
  }
  Announcer& When(abi::Access access) { return access == kRead ? Before() : After(); }
  Announcer& MoveTo(Instruction* next) {
    builder_.SetInsertPoint(next);
    builder_.SetCurrentDebugLocation(SourceLocation(call_));
    return *this;
  }

  Value* Call(StringRef name, ArrayRef<Value*> arguments, Type* result = nullptr) {
    return CallRuntime(builder_, name, arguments, result);
  }
  void Bytes(Value* begin, Value* size, abi::Access access) {
    Call("__racegate_range", {Word(begin), size, Code(access)});
  }
  void Text(Value* begin, Value* limit, uint64_t char_size, abi::Access access) {
    Call("__racegate_cxx_text", {Word(begin), limit, Code(char_size), Code(access)});
  }
  // It is no access of the program's.
  Value* Load(Type* type, Value* pointer) {
    LoadInst* load = builder_.CreateLoad(type, pointer);
    load->setNoSanitizeMetadata();
    return load;
  }
  Value* Field(Value* object, int64_t offset) {
    return AddBytes(builder_, object, builder_.getInt64(offset));
  }
  Value* Word(uint64_t number) { return builder_.getInt64(number); }
  Value* Word(Value* value) {
    return builder_.CreateBitOrPointerCast(value, builder_.getInt64Ty());
  }
  template <typename Number>
  Value* Code(Number number) {
    return builder_.getInt32(static_cast<uint32_t>(number));
  }
  Value* Times(Value* count, uint64_t size) { return builder_.CreateMul(Word(count), Word(size)); }
  Value* AtLeastZero(Value* count) {
    return builder_.CreateBinaryIntrinsic(Intrinsic::smax, count, builder_.getInt64(0));
  }

  CallBase& call_;
  const Signature& signature_;
  const Rule& rule_;
  IRBuilder<> builder_;
  SmallVector<Value*> arguments_;
  AttributeList attributes_;
  Instruction* after_ = nullptr;
};

}  // namespace

void AnnounceCall(CallBase& call, Function& function, const Signature& signature,
                  const Rule& rule) {
  Announcer(call, function, signature, rule).Run();
}

void AnnounceNodes(CallBase& call, abi::NodeUse use) {
  IRBuilder<> builder(&call);
  builder.SetCurrentDebugLocation(SourceLocation(call));
  SmallVector<Value*> arguments = {builder.getInt32(static_cast<uint32_t>(use))};
  for (Value* argument : call.args()) {
    arguments.push_back(argument->getType()->isPointerTy()
                            ? builder.CreatePtrToInt(argument, builder.getInt64Ty())
                            : builder.CreateZExt(argument, builder.getInt64Ty()));
  }
  arguments.resize(5, builder.getInt64(0));
  CallRuntime(builder, "__racegate_cxx_nodes", arguments);
}

}  // namespace racegate::instrument::cxx
