// What a library's model needs in order to check that it fits what is loaded.

#ifndef RACEGATE_ANALYZER_RUNTIME_API_LIBRARIES_H_
#define RACEGATE_ANALYZER_RUNTIME_API_LIBRARIES_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "analyzer/runtime/api/caller.h"

// Has `function` called with each module, once, from when the runtime is active, or for Abseil
// from when it is loaded. Those that are loaded together come in reverse order, so a library
// usually precedes its users.
#define RACEGATE_EXAMINE_MODULES(function)                                                      \
  __attribute__((used, retain,                                                                  \
                 section("racegate_examiners"))) static constinit ::racegate::runtime::Examiner \
      examiner_##function = function

namespace racegate::runtime {

// The model of `library`, which is a name with a version, does not fit it. The run gets no verdict.
// From now on the process reports no race, lock order or misuse, since any of them could be false.
void ReportMisfit(Caller caller, std::string_view library, std::string_view why);

struct DefinedFunction {
  enum class Binding : uint8_t { kLocal, kGlobal, kWeak };

  std::string_view name;
  uintptr_t address;
  uint64_t size;
  Binding binding;
};

struct CalledFunction {
  std::string_view name;
  bool is_imported;          // If not, the pass saw a call, and the linker has resolved it.
  std::string_view version;  // Of an import that asks for one.
};

// Stays the same while a module is loaded, and is never used again.
enum class ModuleId : uintptr_t {};

// The spans and their names last only for the examiner's call.
struct LoadedModule {
  ModuleId id;
  std::string_view file_name;  // Past any symbolic links, so it often ends with a version.
  uintptr_t begin;
  uintptr_t end;
  bool is_program;
  // It holds code that racegate checks. Any other module shows only its exports, and no calls.
  bool is_checked;
  bool is_stripped;
  std::span<const DefinedFunction> functions;
  std::span<const CalledFunction> calls;
};

using Examiner = void (*)(const LoadedModule&);

// Whether the call comes from code that an examiner has declared a library's.
bool IsLibraryCode(Caller caller);

// The rest is for examiners.

struct CodeSpan {
  uintptr_t begin;
  uintptr_t end;
};

// This code, all of one module, is a modelled library's. Its calls, as of munmap, are no accesses,
// even if the rest of the module is instrumented.
void DeclareLibraryCode(std::span<const CodeSpan> spans);

bool IsStillLoaded(ModuleId module);
bool HasConstant(ModuleId module, std::string_view text);

// Returns code that does what the function does now, and will still do so once it is redirected.
// Null if its first instructions cannot be moved.
void* CopyEntryOf(const DefinedFunction& function);
// Makes each call of the function a call of `replacement`. Returns false if it cannot.
bool RedirectEntryOf(const DefinedFunction& function, uintptr_t replacement);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_API_LIBRARIES_H_
