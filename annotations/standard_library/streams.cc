// What a prebuilt C++ library touches when instrumented code uses a stream or a stream buffer.
//
// A transfer reads the stream's format and state, and writes them only if they change. It writes
// the buffer, unless that leaves everything to its virtual functions, as cout's does.

#include <algorithm>
#include <atomic>

#include "analyzer/abi/cxx_library.h"
#include "analyzer/base/containers.h"
#include "annotations/standard_library/announcements.h"
#include "annotations/standard_library/objects.h"

namespace racegate::annotations {

namespace {

using abi::CxxLibrary;
using abi::StreamPart;
using abi::StreamUse;
using runtime::Access;

// In a basic_ios: the flags, the precision, the width, the state and the exceptions.
constexpr uintptr_t kFormatOffset = 8;
constexpr uint64_t kFormatBytes = 32;

// The values of StreamMark's fields that say that there is nothing to announce at the end.
constexpr uintptr_t kBufferUntouched = ~uintptr_t{0};
constexpr uint64_t kFormatUnchecked = 0;

// Places in basic_streambuf's table of virtual functions.
enum class BufferMethod : uint8_t { kSeek = 4, kSync = 6, kGet = 8, kPut = 12 };

uintptr_t BufferField(uintptr_t ios, CxxLibrary library) {
  return ios + (library == CxxLibrary::kLibcxx ? 40 : 232);
}

uintptr_t AreaOf(uintptr_t buffer, CxxLibrary library, StreamUse use) {
  return buffer + (use == StreamUse::kInput ? GetAreaOffset(library) : PutAreaOffset(library));
}

uint64_t DigestOfFormat(uintptr_t ios) {
  uint64_t digest = 0;
  for (uint64_t i = 0; i < kFormatBytes; i += sizeof digest) {
    digest = base::Mix(digest, Peek(ios + kFormatOffset + i));
  }
  return digest | 1;
}

// Any thread may use a standard stream, and the code in libc++'s headers that does so resets its
// width and its fill.
void ExcuseLibcxxStream(uintptr_t ios, size_t index) {
  constexpr uintptr_t kWidthOffset = 24;
  constexpr uintptr_t kFillOffset = 144;
  static constinit std::atomic<uintptr_t> excused[abi::StandardStreams().size()];
  if (excused[index] == ios) return;
  runtime::MarkBenign(ios + kWidthOffset, sizeof(long), /*exception=*/false);
  runtime::MarkBenign(ios + kFillOffset, sizeof(long), /*exception=*/false);
  excused[index] = ios;
}

// Returns its place among them, or their number. A basic_ios follows at most two words of its
// stream's own.
size_t FindStandard(uintptr_t ios, const abi::StandardStreams& streams) {
  return std::ranges::find_if(streams, [&](uintptr_t stream) { return ios - stream <= 16; }) -
         streams.begin();
}

bool IsStringOrFileBuffer(uintptr_t buffer) {
  const std::string_view name = ClassNameOf(buffer);
  return name.starts_with("NSt7__cxx1115basic_stringbufI") ||
         name.starts_with("St15basic_stringbufI") || name.starts_with("St13basic_filebufI") ||
         name.starts_with("N9__gnu_cxx13stdio_filebufI") ||
         name.starts_with("NSt3__115basic_stringbufI") ||
         name.starts_with("NSt3__113basic_filebufI");
}

// An override announces its own accesses, and may take a lock first.
bool IsOverridden(uintptr_t buffer, StreamUse use) {
  const auto overrides = [&](BufferMethod method) {
    return IsInstrumented(
        runtime::Caller{Peek(Peek(buffer) + static_cast<uintptr_t>(method) * sizeof(void*))});
  };
  if (use == StreamUse::kControl) {
    return overrides(BufferMethod::kSeek) || overrides(BufferMethod::kSync);
  }
  return overrides(use == StreamUse::kInput ? BufferMethod::kGet : BufferMethod::kPut);
}

// Returns where the next character is. One thread may read from a buffer of the program's own while
// another writes to it.
uintptr_t BeginUsingBuffer(runtime::Caller caller, uintptr_t buffer, CxxLibrary library,
                           StreamPart part, StreamUse use) {
  if (buffer == 0) return kBufferUntouched;
  const uintptr_t next = AreaOf(buffer, library, use) + sizeof(void*);
  if (IsStringOrFileBuffer(buffer)) {
    Access(caller, buffer + GetAreaOffset(library), 2 * abi::kAreaBytes, abi::Access::kWrite);
  } else if (part != StreamPart::kLibraryBuffer && IsOverridden(buffer, use)) {
    return kBufferUntouched;
  } else if (Peek(next) != 0) {
    Access(caller, next, sizeof(void*), abi::Access::kWrite);
  }
  return use == StreamUse::kControl ? kBufferUntouched : Peek(next);
}

// The area may be the program's own array. If it was replaced or used up, the new one counts.
void EndUsingBuffer(runtime::Caller caller, uintptr_t area, StreamUse use, uintptr_t start) {
  const uintptr_t begin = Peek(area);
  const uintptr_t next = Peek(area + sizeof(void*));
  if (start < begin || start > next) start = begin;
  if (start == 0 || start >= next) return;
  Access(caller, start, next - start,
         use == StreamUse::kInput ? abi::Access::kRead : abi::Access::kWrite);
}

// As BeginUsingBuffer, for a stream's.
uintptr_t BeginTransfer(runtime::Caller caller, uintptr_t ios, CxxLibrary library, StreamUse use) {
  const uintptr_t field = BufferField(ios, library);
  Access(caller, field, sizeof(void*), abi::Access::kRead);
  // A stream that has failed leaves its buffer alone, which may therefore be gone.
  if ((Peek<uint32_t>(ios + abi::kStreamStateOffset) & abi::kStreamFailedBits) != 0)
    return kBufferUntouched;
  return BeginUsingBuffer(caller, Peek(field), library, StreamPart::kIos, use);
}

}  // namespace

void AnnounceBufferOf(runtime::Caller caller, uintptr_t stream, CxxLibrary library, StreamUse use) {
  // The basic_ios is the only virtual base.
  constexpr uintptr_t kBeforeTable = 24;
  BeginTransfer(caller, stream + Peek(Peek(stream) - kBeforeTable), library, use);
}

RACEGATE_EXPORT abi::StreamMark __racegate_cxx_stream_begin(uintptr_t object, CxxLibrary library,
                                                            StreamPart part, StreamUse use,
                                                            const abi::StandardStreams* standard) {
  const runtime::Caller caller = RACEGATE_CALLER();
  if (part != StreamPart::kIos) {
    return {BeginUsingBuffer(caller, object, library, part, use), kFormatUnchecked};
  }
  abi::StreamMark mark = {kBufferUntouched, kFormatUnchecked};
  if (const size_t index = FindStandard(object, *standard); index == standard->size()) {
    const bool changes = use == StreamUse::kAdjust || use == StreamUse::kRebind;
    Access(caller, object + kFormatOffset, kFormatBytes,
           changes ? abi::Access::kWrite : abi::Access::kRead);
    mark.digest = DigestOfFormat(object);
  } else if (library == CxxLibrary::kLibcxx) {
    ExcuseLibcxxStream(object, index);
  }
  if (use == StreamUse::kRebind)
    Access(caller, BufferField(object, library), sizeof(void*), abi::Access::kWrite);
  if (!UsesBuffer(use)) return mark;
  mark.position = BeginTransfer(caller, object, library, use);
  return mark;
}

RACEGATE_EXPORT void __racegate_cxx_stream_end(uintptr_t object, CxxLibrary library,
                                               StreamPart part, StreamUse use,
                                               abi::StreamMark mark) {
  const runtime::Caller caller = RACEGATE_CALLER();
  if (mark.digest != kFormatUnchecked && mark.digest != DigestOfFormat(object)) {
    Access(caller, object + kFormatOffset, kFormatBytes, abi::Access::kWrite);
  }
  if (mark.position == kBufferUntouched) return;
  const uintptr_t buffer = part == StreamPart::kIos ? Peek(BufferField(object, library)) : object;
  if (buffer != 0) EndUsingBuffer(caller, AreaOf(buffer, library, use), use, mark.position);
}

}  // namespace racegate::annotations
