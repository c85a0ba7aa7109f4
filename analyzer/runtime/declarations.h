// What users and libraries declare about bytes: per-worker scratch, buffers' shapes, and ranges on
// which races are benign. For use inside a Scope, but for FindThreadLocals.

#ifndef RACEGATE_ANALYZER_RUNTIME_DECLARATIONS_H_
#define RACEGATE_ANALYZER_RUNTIME_DECLARATIONS_H_

#include <cstdint>
#include <optional>

#include "analyzer/base/containers.h"
#include "analyzer/engine/region.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/thread.h"

namespace racegate::runtime {

// Fills in this thread's `thread_locals`, once.
void FindThreadLocals();
bool IsThreadLocal(const Thread& thread, uintptr_t address);

// These return the part of `bytes` that is not excused.
engine::ByteSet WithoutWorkerMemory(const Thread& thread, engine::ByteSet& bytes);
engine::ByteSet WithoutBenign(engine::ByteSet& bytes);

struct Buffer {
  TextId name;
  uintptr_t address;
  uint64_t element_size;
  base::Vector<uint64_t> shape;
  base::Vector<uint64_t> strides;
};
std::optional<Buffer> FindBuffer(uintptr_t address);

// The bytes are reused: what starts in them is no longer declared.
void ForgetDeclarations(uintptr_t begin, uintptr_t end);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_DECLARATIONS_H_
