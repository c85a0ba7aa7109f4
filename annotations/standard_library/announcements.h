// What the functions of abi/cxx_library.h announce, on behalf of any caller.

#ifndef RACEGATE_ANNOTATIONS_STANDARD_LIBRARY_ANNOUNCEMENTS_H_
#define RACEGATE_ANNOTATIONS_STANDARD_LIBRARY_ANNOUNCEMENTS_H_

#include <cstdint>

#include "analyzer/abi/cxx_library.h"
#include "analyzer/runtime/api/caller.h"

namespace racegate::annotations {

void AnnounceString(runtime::Caller caller, uintptr_t string, abi::CxxLibrary library,
                    uint32_t char_size, abi::Access access);
void AnnounceText(runtime::Caller caller, uintptr_t text, uint64_t limit, uint32_t char_size,
                  abi::Access access);
void AnnounceNodes(runtime::Caller caller, abi::NodeUse use, uintptr_t first, uintptr_t second,
                   uintptr_t third, uintptr_t fourth);
// Only the buffer of an istream or an ostream that is about to be used.
void AnnounceBufferOf(runtime::Caller caller, uintptr_t stream, abi::CxxLibrary library,
                      abi::StreamUse use);

}  // namespace racegate::annotations

#endif  // RACEGATE_ANNOTATIONS_STANDARD_LIBRARY_ANNOUNCEMENTS_H_
