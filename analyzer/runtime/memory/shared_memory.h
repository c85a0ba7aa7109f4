// Memory that two processes share, or that one maps twice.
//
// The shadow knows one address in one process, so it finds no race between two views of a byte. A
// family of forked processes therefore keeps one ledger of the bytes that each has used. Two uses
// that conflict, and that neither a fork nor a wait orders, leave the run with no verdict.
//
// All of this is for use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_MEMORY_SHARED_MEMORY_H_
#define RACEGATE_ANALYZER_RUNTIME_MEMORY_SHARED_MEMORY_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "analyzer/base/containers.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

// What a shared mapping shows at its first address.
struct Backing {
  enum class Kind : uint8_t { kAnonymous, kFile, kSystemV };

  Kind kind;
  uint64_t device;
  uint64_t number;  // An inode, or the like.
  uint64_t offset;
};

Backing NewAnonymousBacking();
std::optional<Backing> BackingAt(uintptr_t address);

void NoteSharedMapping(uintptr_t begin, uintptr_t end, const Backing& backing, uint32_t stack);
// Before the bytes are unmapped. They need not be shared.
void EndSharedMappings(uintptr_t begin, uintptr_t end);
// The end of the shared mapping that starts at the address, or that address.
uintptr_t SharedMappingEnd(uintptr_t begin);

// A child has ended, and this thread has waited for it.
void NoteReaped(pid_t child);

// These are for a stopped world.
void ShareWithChild(const base::Vector<OsThread*>& os_threads);
void InheritSharedMemory();  // In that child.
void CheckSharedMemory(const base::Vector<OsThread*>& os_threads);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_MEMORY_SHARED_MEMORY_H_
