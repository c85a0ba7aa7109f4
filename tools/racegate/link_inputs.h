// The objects that a link is given, and who compiled them.

#ifndef RACEGATE_TOOLS_RACEGATE_LINK_INPUTS_H_
#define RACEGATE_TOOLS_RACEGATE_LINK_INPUTS_H_

#include <string>

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/MemoryBufferRef.h"
#include "tools/racegate/compiler_call.h"

namespace racegate::command {

// File names. The first is empty for an object that is in no archive.
struct ObjectName {
  std::string archive;
  std::string object;
};

// Visits each member of an archive, or else the file itself, if it is a regular one.
void ForEachObject(const std::string& path,
                   llvm::function_ref<void(const ObjectName&, llvm::MemoryBufferRef)> visit);

// Whether racegate, or GCC under -fsanitize=thread, compiled all of an ELF object.
bool IsInstrumentedObject(llvm::MemoryBufferRef bytes);
// Whether GCC instrumented any of it.
bool IsSanitizedObject(llvm::MemoryBufferRef bytes);

// The next two look in the objects and archives that the call names, and in the -l archives that
// its -L folders hold.

// Whether GCC compiled any object with -fsanitize=thread.
bool LinksGccObjects(const CompilerCall& call);

// The functions in bitcode that racegate did not compile.
llvm::StringMap<ObjectName> FindUncheckedBitcode(const CompilerCall& call);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_LINK_INPUTS_H_
