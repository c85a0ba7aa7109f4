// The library functions whose buffers count as accesses when instrumented code calls them.
//
// The pass turns each use of NAME into __racegate_call_NAME, which has the same signature. For
// objects built by GCC the linker's --wrap=NAME does the same, through the alias __wrap_NAME.

#ifndef RACEGATE_ANALYZER_ABI_WRAPPED_CALLS_H_
#define RACEGATE_ANALYZER_ABI_WRAPPED_CALLS_H_

#include <string_view>

namespace racegate::abi {

inline constexpr std::string_view kWrapperPrefix = "__racegate_call_";

inline constexpr std::string_view kWrappedCalls[] = {
    "memcpy",
    "memmove",
    "memset",
};

}  // namespace racegate::abi

#endif  // RACEGATE_ANALYZER_ABI_WRAPPED_CALLS_H_
