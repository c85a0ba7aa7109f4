// oneTBB's binary interface, as far as the model uses it: namespace tbb::detail of libtbb.so.12.
//
// The library calls the program through virtual functions, with no export to mark the call. So the
// model hands it objects whose virtual tables, laid out here by hand, are the model's own.

#ifndef RACEGATE_ANNOTATIONS_TBB_LIBRARY_H_
#define RACEGATE_ANNOTATIONS_TBB_LIBRARY_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/runtime/api/caller.h"
#include "annotations/support/stand_in.h"

// `name` is what follows tbb::detail::r1:: in the mangled name.
#define RACEGATE_TBB(name, result, function, parameters) \
  RACEGATE_INTERPOSING_STAND_IN("_ZN3tbb6detail2r1" name, result, function, parameters)

namespace racegate::annotations::tbb {

struct Arena;
struct GroupContext;

struct WaitContext {
  static constexpr uint64_t kVersion = 1;

  uint64_t version;
  uint64_t pending;  // Atomic. The headers count it down, and the library waits for zero.
};

// There is one for each slot of each arena.
struct ExecutionData {
  GroupContext* context;
};

struct Task;
struct TaskVtable {
  void* destructors[2];
  Task* (*execute)(Task*, ExecutionData*);
  Task* (*cancel)(Task*, ExecutionData*);
};

struct Task {
  const TaskVtable* vtable;
  uint64_t traits;
  uint64_t reserved[4];
  // The library reserves these two words as well, and leaves them null.
  const void* group;
  const TaskVtable* real_vtable;
};

// The wait context that a task_group begins with, or that follows a flow graph's virtual table.
// From oneTBB 2022 on, it has a virtual table of its own before it. Null if it has neither form.
inline const WaitContext* WaitContextAt(const void* place) {
  for (const size_t offset : {size_t{0}, sizeof(void*)}) {
    const auto* tasks = reinterpret_cast<const WaitContext*>(runtime::Address(place) + offset);
    if (tasks->version == WaitContext::kVersion) return tasks;
  }
  return nullptr;
}

// What follows that: a task_group's own context, or a pointer to the graph's.
inline const WaitContext* WaitContextBefore(const GroupContext* context) {
  return reinterpret_cast<const WaitContext*>(context) - 1;
}
inline const GroupContext* GraphContextAfter(const WaitContext* tasks) {
  return *reinterpret_cast<const GroupContext* const*>(tasks + 1);
}

// How a flow graph's task begins.
struct GraphTask : Task {
  const void* const* graph;
};

// Every scoped lock begins with its mutex, or null if it holds none.
struct ScopedLock {
  void* mutex;
};

// A call of a function in the headers.
struct HookedCall {
  abi::Hook hook;
  runtime::Caller caller;
  uintptr_t first;
  uintptr_t second;
  uintptr_t third;
};

}  // namespace racegate::annotations::tbb

#endif  // RACEGATE_ANNOTATIONS_TBB_LIBRARY_H_
