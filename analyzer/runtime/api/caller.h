// Where the program called from.
//
// The functions in this folder are all that interceptors and annotation adapters see of the
// runtime. Each may be called from any thread at any time: it does nothing while the runtime is
// passive, or if the runtime itself or the allocator made the call.

#ifndef RACEGATE_ANALYZER_RUNTIME_API_CALLER_H_
#define RACEGATE_ANALYZER_RUNTIME_API_CALLER_H_

#include <cstdint>
#include <string_view>

#define RACEGATE_EXPORT extern "C" __attribute__((visibility("default")))

namespace racegate::runtime {

// The return address of the call that entered the runtime.
enum class Caller : uintptr_t {};

// Only right in a function that the program calls directly.
#define RACEGATE_CALLER() \
  ::racegate::runtime::Caller { reinterpret_cast<uintptr_t>(__builtin_return_address(0)) }

// The program's stack pointer at that call. Assembly uses even the bytes just below it.
#if defined(__aarch64__)
#define RACEGATE_CALLER_STACK() reinterpret_cast<uintptr_t>(__builtin_sponentry())
#else
#define RACEGATE_CALLER_STACK() reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa())
#endif

inline uintptr_t Address(const volatile void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

bool IsInstrumented(Caller caller);

// The path of the module that holds the address, valid for good; empty if there is none.
std::string_view ModulePathOf(uintptr_t address);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_API_CALLER_H_
