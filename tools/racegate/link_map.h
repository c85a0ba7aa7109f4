// Reads the map that GNU ld, gold, lld or mold writes under -Map.

#ifndef RACEGATE_TOOLS_RACEGATE_LINK_MAP_H_
#define RACEGATE_TOOLS_RACEGATE_LINK_MAP_H_

#include <cstdint>
#include <vector>

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

namespace racegate::command {

// An input section, in its place in the output. The text points into the map.
struct PlacedSection {
  uint64_t address = 0;
  uint64_t size = 0;
  llvm::StringRef name;
  llvm::StringRef file;  // A path, or "ARCHIVE(MEMBER)".
};

// Those that are not empty, in the output sections that are `wanted`.
std::vector<PlacedSection> ParseLinkMap(llvm::StringRef map,
                                        llvm::function_ref<bool(llvm::StringRef)> wanted);

}  // namespace racegate::command

#endif  // RACEGATE_TOOLS_RACEGATE_LINK_MAP_H_
