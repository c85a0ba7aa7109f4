// All the objects on which one pair of sites races. A race's record describes only the first, but a
// suppression may name one global, and a baseline knows a race by its object. For use inside a
// Scope, with no page locked.

#ifndef RACEGATE_ANALYZER_RUNTIME_FINDINGS_OTHER_OBJECTS_H_
#define RACEGATE_ANALYZER_RUNTIME_FINDINGS_OTHER_OBJECTS_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/engine/shadow/region.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/records/record_file.h"

namespace racegate::runtime {

class OtherObjects {
 public:
  // The lowest byte of the first call is in the object that the record describes.
  void Note(engine::ByteSet& bytes);

  // Adds the objects that are new to a kRepeat record, and returns whether there were any.
  bool DescribeNew(Fields& record);

  // Only symbols tell where one global ends, so these are kept as bytes.
  engine::ByteSet TakeGlobalBytes() { return std::exchange(global_bytes_, {}); }

 private:
  struct Source {
    records::ObjectKind kind;
    uint32_t allocation_stack;
    bool operator==(const Source&) const = default;
  };

  // Returns the end of the object at the address, or else `otherwise`.
  uintptr_t NoteObjectAt(uintptr_t address, uintptr_t otherwise, engine::ByteSet& bytes);
  void Add(Source source);

  base::Vector<Source> sources_;
  size_t described_ = 1;
  engine::ByteSet global_bytes_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_FINDINGS_OTHER_OBJECTS_H_
