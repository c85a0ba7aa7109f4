// Which heap blocks and mappings are where, so that a report can name them. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_CONTEXT_BLOCKS_H_
#define RACEGATE_ANALYZER_RUNTIME_CONTEXT_BLOCKS_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "analyzer/engine/shadow/attachment.h"
#include "analyzer/engine/shadow/stamp.h"

namespace racegate::runtime {

enum class Origin : uint8_t { kHeap, kMapping };

// A block of up to this size takes one word, a tag, unless a window made it. Others take a Block.
inline constexpr uint64_t kLargestTagged = 512;

struct Block : engine::Attachment {
  uint32_t worker_tree;  // The serial of a launch tree in which it is known to be a worker's.
  uint64_t size;
  engine::Site allocation;
  Origin origin;
  bool made_in_window;
  uint16_t private_to = 0;  // See SetAllocatingFor.
};

void AddBlock(uintptr_t address, uint64_t size, engine::Site allocation, Origin origin,
              bool in_window);

// Removes those that start in [begin, end). A `mark` other than zero stays on the bytes, or on
// their whole page, until a block is removed from there again.
void RemoveBlocks(uintptr_t begin, uintptr_t end, uint32_t mark = 0);
bool HasMark(uintptr_t begin, uintptr_t end, uint32_t mark);

// Of the block that starts at the address, or 0.
uint64_t RecordedSize(uintptr_t address);

// Calls visit(block) if a Block starts at the address, under a lock that keeps it from being freed.
void VisitBlockAt(uintptr_t address, const std::function<void(Block&)>& visit);

struct BlockInfo {
  uintptr_t address;
  uint64_t size;
  engine::Site allocation;
  Origin origin;
};
// The innermost block that holds the address.
std::optional<BlockInfo> FindBlock(uintptr_t address);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_CONTEXT_BLOCKS_H_
