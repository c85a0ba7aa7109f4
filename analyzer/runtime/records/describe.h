// The parts that several kinds of record share. For use inside a Scope, with no page locked.

#ifndef RACEGATE_ANALYZER_RUNTIME_RECORDS_DESCRIBE_H_
#define RACEGATE_ANALYZER_RUNTIME_RECORDS_DESCRIBE_H_

#include <cstdint>

#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/engine/lock_order/lock_graph.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

Fields DescribeThread(engine::Epoch epoch);
Fields DescribeLock(const engine::LockUse& lock);

struct AddressRange {
  uintptr_t begin;
  uintptr_t end;
};

struct ObjectExtent {
  AddressRange whole;   // For a global, its module; for unknown memory, all of memory.
  AddressRange buffer;  // The part of that in which its described buffer lies, or else all of it.
};

struct DescribedObject {
  Fields fields;
  ObjectExtent extent;
};
DescribedObject DescribeObject(uintptr_t address);

// A thread of a stopped world.
Fields DescribeState(const Thread& thread);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_RECORDS_DESCRIBE_H_
