// The larger things that an OS thread owns. Zero bytes are a valid start, and a workspace passes
// from an ended thread to a new one as it is, since every id in it is global.

#ifndef RACEGATE_ANALYZER_RUNTIME_WORKSPACE_H_
#define RACEGATE_ANALYZER_RUNTIME_WORKSPACE_H_

#include <cstddef>
#include <cstdint>

#include "analyzer/runtime/intern_table.h"
#include "analyzer/runtime/nesting_queue.h"
#include "analyzer/runtime/repeated_reads.h"

namespace racegate::runtime {

struct StackContext;
struct UnwoundStack;

// See reuse.h.
struct DeclinedBlocks {
  static constexpr uint32_t kCapacity = 1024;

  uint32_t count;
  uint32_t round;
  size_t bytes;
  uintptr_t addresses[kCapacity];
};

// A signal handler runs on a stack context of its own, since it may interrupt a probe half way.
struct HandlerStackContexts {
  static constexpr uint32_t kMostNested = 8;

  StackContext* interrupted;  // By the outermost handler.
  StackContext* by_depth[kMostNested];
  uint32_t depth;
};

struct Workspace {
  Workspace* next_spare;
  HandlerStackContexts handlers;
  DeclinedBlocks declined;
  RepeatedReads repeated_reads;
  IdCache<4096> access_contexts;
  IdCache<256> dependencies;
  NestingQueue nestings;
  UnwoundStack* unwound[256];
  // So that a stack overflow can still be reported.
  alignas(64) std::byte signal_stack[128 << 10];
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_WORKSPACE_H_
