// What a prebuilt C++ library touches when patched machine code calls it.

#include "analyzer/abi/cxx_calls.h"
#include "analyzer/runtime/api/memory.h"
#include "annotations/standard_library/announcements.h"

namespace racegate::annotations {

namespace {

void AnnounceArgument(runtime::Caller caller, abi::CxxCall call, abi::ArgumentUse use,
                      const uintptr_t* argument) {
  using enum abi::ArgumentUse;
  // A long string's length, and a short one's, lie within these in each library.
  const uint64_t head_bytes = call.library == abi::CxxLibrary::kLibstdcxxOldAbi ? 8 : 16;
  switch (use) {
    case kNone:
      return;
    case kReadsString:
      return AnnounceString(caller, *argument, call.library, call.char_size, abi::Access::kRead);
    case kWritesString:
      return AnnounceString(caller, *argument, call.library, call.char_size, abi::Access::kWrite);
    case kInspectsString:
      // libc++ keeps a short string's characters from its second byte on.
      return runtime::Access(caller, *argument,
                             call.library == abi::CxxLibrary::kLibcxx ? 1 : head_bytes,
                             abi::Access::kRead);
    case kMakesString:
      return runtime::Access(caller, *argument, head_bytes, abi::Access::kWrite);
    case kReadsText:
      return AnnounceText(caller, *argument, UINT64_MAX, call.char_size, abi::Access::kRead);
    case kReadsCounted:
      // The function throws if the count is absurd.
      if (argument[1] > UINT32_MAX) return;
      return runtime::Access(caller, *argument, argument[1] * call.char_size, abi::Access::kRead);
    case kInputStream:
      return AnnounceBufferOf(caller, *argument, call.library, abi::StreamUse::kInput);
    case kOutputStream:
      return AnnounceBufferOf(caller, *argument, call.library, abi::StreamUse::kOutput);
  }
}

}  // namespace

RACEGATE_EXPORT void __racegate_cxx_call(const uintptr_t* arguments, abi::CxxCall call,
                                         uintptr_t site) {
  const runtime::Caller caller{site};
  if (call.is_on_nodes) {
    return AnnounceNodes(caller, static_cast<abi::NodeUse>(call.uses), arguments[0], arguments[1],
                         arguments[2], arguments[3]);
  }
  for (uint32_t i = 0; i < abi::CxxCall::kMostArguments; ++i)
    AnnounceArgument(caller, call, call.UseOf(i), arguments + i);
}

}  // namespace racegate::annotations
