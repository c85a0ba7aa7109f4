// The larger things that a carrier owns. Zero bytes are a valid start, and a workspace passes from
// an ended thread to a new one as it is, since every id in it is global.

#ifndef RACEGATE_ANALYZER_RUNTIME_WORKSPACE_H_
#define RACEGATE_ANALYZER_RUNTIME_WORKSPACE_H_

#include <cstddef>
#include <cstdint>

#include "analyzer/engine/epoch.h"
#include "analyzer/engine/read_leases.h"
#include "analyzer/runtime/intern_table.h"

namespace racegate::runtime {

struct Strand;
struct UnwoundStack;

// Blocks that the program has freed and the allocator has not yet got back. Holding them spares a
// flush for each free: an address cannot be reused while accesses to it are pending.
struct Quarantine {
  static constexpr uint32_t kCapacity = 1024;
  static constexpr size_t kMostBytes = size_t{256} << 10;

  struct Block {
    uintptr_t address;
    uint32_t size : 31;
    bool size_is_claimed : 1;
    engine::Site site;  // Site{} unless the free counts as a write.
  };

  Block blocks[kCapacity];
  uint32_t size;
  uint32_t checked;  // Those before this index have been through a flush.
  size_t bytes;

  // See reuse.h.
  uint32_t declined_count;
  uint32_t declined_in;
  size_t declined_bytes;
  uintptr_t declined[kCapacity];
};

// A signal handler runs on a strand of its own, since it may interrupt a probe half way.
struct HandlerStrands {
  static constexpr uint32_t kMostNested = 8;

  Strand* interrupted;  // By the outermost handler.
  Strand* by_depth[kMostNested];
  uint32_t depth;
};

struct Workspace {
  Workspace* next_spare;
  HandlerStrands handlers;
  Quarantine quarantine;
  engine::ReadLeases leases;
  IdCache<4096> places;
  IdCache<2048> stacks;
  IdCache<4096> situations;
  IdCache<256> dependencies;
  UnwoundStack* unwound[256];
  // So that a stack overflow can still be reported.
  alignas(64) std::byte signal_stack[128 << 10];
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WORKSPACE_H_
