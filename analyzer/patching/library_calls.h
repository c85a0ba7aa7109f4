// What a call to a function of the C or C++ library must announce, by the function's name.

#ifndef RACEGATE_ANALYZER_PATCHING_LIBRARY_CALLS_H_
#define RACEGATE_ANALYZER_PATCHING_LIBRARY_CALLS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "analyzer/abi/cxx_calls.h"
#include "analyzer/patching/code_map.h"

namespace racegate::patching {

struct LibraryCall {
  enum class Kind : uint8_t { kNothing, kAllocates, kReleases, kCatches, kCxx };

  Kind kind = Kind::kNothing;
  abi::CxxCall cxx;
};

// For a function that has no wrapper.
LibraryCall DescribeCall(std::string_view name);

// For a branch to a register, as -fno-plt makes of a call: the address of the import's pointer that
// the register seems to come from. It is a guess, which ignores all branches before.
std::optional<uint64_t> PointerCalledAt(const CodeMap& map, uint64_t branch);

}  // namespace racegate::patching

#endif  // RACEGATE_ANALYZER_PATCHING_LIBRARY_CALLS_H_
