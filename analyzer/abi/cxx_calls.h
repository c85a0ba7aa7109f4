// What patched machine code announces before it calls a prebuilt C++ library. Unlike the pass, its
// stubs know only the function's name, and cannot run after the call.

#ifndef RACEGATE_ANALYZER_ABI_CXX_CALLS_H_
#define RACEGATE_ANALYZER_ABI_CXX_CALLS_H_

#include <cstdint>

#include "analyzer/abi/cxx_library.h"

namespace racegate::abi {

enum class ArgumentUse : uint32_t {
  kNone,
  kReadsString,
  kWritesString,
  kInspectsString,  // Reads the object, and none of its characters.
  kMakesString,
  kReadsText,     // Up to a zero.
  kReadsCounted,  // As many characters as the next argument says.
  kInputStream,
  kOutputStream,
};

struct CxxCall {
  static constexpr uint32_t kMostArguments = 6;

  ArgumentUse UseOf(uint32_t argument) const {
    return static_cast<ArgumentUse>(uses >> 4 * argument & 15);
  }

  uint32_t uses : 4 * kMostArguments = 0;  // Or a NodeUse.
  uint32_t is_on_nodes : 1 = 0;
  CxxLibrary library : 2 = CxxLibrary::kLibstdcxx;
  uint32_t char_size : 5 = 1;
};
static_assert(sizeof(CxxCall) == sizeof(uint32_t));

}  // namespace racegate::abi

#pragma GCC visibility push(default)
// `site` stands for the return address.
extern "C" void __racegate_cxx_call(const uintptr_t* arguments, racegate::abi::CxxCall call,
                                    uintptr_t site);
#pragma GCC visibility pop

#endif  // RACEGATE_ANALYZER_ABI_CXX_CALLS_H_
