// Makes the link record of analyzer/records/link_record.h.

#ifndef RACEGATE_TOOLS_RACEGATE_LINK_RECORD_H_
#define RACEGATE_TOOLS_RACEGATE_LINK_RECORD_H_

#include <string>

#include "llvm/ADT/StringRef.h"
#include "llvm/Object/ELF.h"
#include "tools/racegate/compiler_call.h"

namespace racegate::command {

// `output` is what the call linked, and `map` is the linker's map of it. Empty if the map places no
// code.
std::string MakeLinkRecord(const CompilerCall& call, const llvm::object::ELF64LEFile& output,
                           llvm::StringRef map);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_LINK_RECORD_H_
