// What users and libraries declare about bytes: buffers' shapes, and ranges on which races are
// benign. For use inside a Scope.

#ifndef RACEGATE_ANALYZER_RUNTIME_CONTEXT_DECLARATIONS_H_
#define RACEGATE_ANALYZER_RUNTIME_CONTEXT_DECLARATIONS_H_

#include <cstdint>
#include <optional>

#include "analyzer/base/containers.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/runtime/api/context.h"

namespace racegate::runtime {

// From the first of the bytes to the last.
engine::Region Bounds(engine::ByteSet& bytes);

// These return the part of `bytes` that is not excused.
engine::ByteSet Without(engine::ByteSet& bytes, base::Vector<engine::Region> excused);
engine::ByteSet WithoutBenign(engine::ByteSet& bytes);

struct Buffer {
  TextId name;
  uintptr_t address;
  uint64_t element_size;
  base::Vector<uint64_t> shape;
  base::Vector<uint64_t> strides;
};
void AddBuffer(Buffer buffer, uint64_t extent);
std::optional<Buffer> FindBuffer(uintptr_t address);

// As MarkBenign and UnmarkBenign.
void AddBenignMark(uintptr_t begin, uintptr_t end, bool exception);
void RemoveBenignMark(uintptr_t begin, uintptr_t end, bool exception);

// The bytes are reused: what starts in them is no longer declared.
void ForgetDeclarations(uintptr_t begin, uintptr_t end);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_CONTEXT_DECLARATIONS_H_
