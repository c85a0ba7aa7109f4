// The larger things that an OS thread owns. Zero bytes are a valid start, and a workspace passes
// from an ended thread to a new one as it is, since every id in it is global.

#ifndef RACEGATE_ANALYZER_RUNTIME_THREADS_WORKSPACE_H_
#define RACEGATE_ANALYZER_RUNTIME_THREADS_WORKSPACE_H_

#include <cstddef>
#include <cstdint>

#include "analyzer/base/intern_table.h"
#include "analyzer/runtime/threads/part.h"

namespace racegate::runtime {

// Each of these is defined by the folder that keeps it.
struct DeclinedBlocks;
struct HandlerStackContexts;
class NestingQueue;
class RepeatedReads;
struct UnwoundStack;

struct Workspace {
  Workspace* next_spare;
  Part<HandlerStackContexts> handlers;
  Part<DeclinedBlocks> declined;
  Part<RepeatedReads> repeated_reads;
  Part<NestingQueue> nestings;
  base::IdCache<4096> access_contexts;
  base::IdCache<8192> stacks_and_sites;
  base::IdCache<256> recent;  // Hashes of what has been dealt with lately.
  UnwoundStack* unwound[256];
  // What the coverage has been told lately, by the number of a place or a stack.
  struct {
    uint64_t places[16384];
    uint64_t callers[4096];
    uint64_t settled_places[1024];
  } covered;
  // So that a stack overflow can still be reported.
  alignas(64) std::byte signal_stack[128 << 10];
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_THREADS_WORKSPACE_H_
