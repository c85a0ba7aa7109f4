// Calls that the pass puts around the functions that stay in the prebuilt C++ library. They
// announce what only the object itself can tell, such as where a string's characters are.

#ifndef RACEGATE_ANALYZER_ABI_CXX_LIBRARY_H_
#define RACEGATE_ANALYZER_ABI_CXX_LIBRARY_H_

#include <array>
#include <cstdint>

#include "analyzer/abi/abi.h"

namespace racegate::abi {

// Decides where an object's fields are. The old ABI of libstdc++ differs only in its strings.
enum class CxxLibrary : uint32_t { kLibstdcxx, kLibstdcxxOldAbi, kLibcxx };

enum class StreamUse : uint32_t {
  kInspect,  // Reads the format or the state.
  kAdjust,   // Changes them.
  kRebind,   // Also changes the buffer that the stream uses.
  kInput,
  kOutput,
  kControl,  // Seeks or flushes.
};

constexpr bool UsesBuffer(StreamUse use) { return use >= StreamUse::kInput; }

enum class StreamPart : uint32_t {
  kIos,            // A stream, by its basic_ios.
  kBuffer,         // A stream buffer, whose virtual function is called.
  kLibraryBuffer,  // One on which the library's own code is sure to run.
};

// What the end of a call must know of its beginning.
struct StreamMark {
  uintptr_t position;
  uint64_t digest;
};

// The addresses of cin, cout and the rest; zero for those that the program does not link.
using StandardStreams = std::array<uintptr_t, 8>;

// In a basic_ios of either library.
inline constexpr uintptr_t kStreamStateOffset = 32;
inline constexpr uint32_t kStreamFailedBits = 5;

// An area is three pointers: its beginning, the next character and its end.
inline constexpr uint64_t kAreaBytes = 24;
constexpr uintptr_t GetAreaOffset(CxxLibrary library) {
  return library == CxxLibrary::kLibcxx ? 16 : 8;
}
constexpr uintptr_t PutAreaOffset(CxxLibrary library) {
  return GetAreaOffset(library) + kAreaBytes;
}

// libstdc++'s functions on the nodes of maps, sets and lists. Beside each, its arguments.
enum class NodeUse : uint32_t {
  kTreeNext,      // (node)
  kTreePrevious,  // (node)
  kTreeInsert,    // (on the left, node, parent, header)
  kTreeErase,     // (node, header)
  kListHook,      // (node, position)
  kListUnhook,    // (node)
  kListTransfer,  // (position, first, last)
  kListReverse,   // (header)
  kListSwap,      // (header, header)
};

}  // namespace racegate::abi

#pragma GCC visibility push(default)
extern "C" {

// A basic_string and its characters.
void __racegate_cxx_string(uintptr_t string, racegate::abi::CxxLibrary library, uint32_t char_size,
                           racegate::abi::Access access);

// Characters up to a zero, or `limit` of them. `text` may be null.
void __racegate_cxx_text(uintptr_t text, uint64_t limit, uint32_t char_size,
                         racegate::abi::Access access);

racegate::abi::StreamMark __racegate_cxx_stream_begin(
    uintptr_t object, racegate::abi::CxxLibrary library, racegate::abi::StreamPart part,
    racegate::abi::StreamUse use, const racegate::abi::StandardStreams* standard);

// Called only for a use of the buffer, and not if the function throws.
void __racegate_cxx_stream_end(uintptr_t object, racegate::abi::CxxLibrary library,
                               racegate::abi::StreamPart part, racegate::abi::StreamUse use,
                               racegate::abi::StreamMark mark);

// Before the function runs.
void __racegate_cxx_nodes(racegate::abi::NodeUse use, uintptr_t first, uintptr_t second,
                          uintptr_t third, uintptr_t fourth);

// A memory_resource is about to allocate or deallocate.
void __racegate_cxx_resource(uintptr_t resource);

}  // extern "C"
#pragma GCC visibility pop

#endif  // RACEGATE_ANALYZER_ABI_CXX_LIBRARY_H_
