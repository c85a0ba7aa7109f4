// oneTBB's binary interface, as far as the model uses it: namespace tbb::detail of libtbb.so.12.
//
// The library calls the program through virtual functions, with no export to mark the call. So the
// model hands it objects whose virtual tables, laid out here by hand, are the model's own.

#ifndef RACEGATE_ANNOTATIONS_TBB_LIBRARY_H_
#define RACEGATE_ANNOTATIONS_TBB_LIBRARY_H_

#include <cstdint>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/runtime/api/caller.h"
#include "annotations/support/interpose.h"

// `name` is what follows tbb::detail::r1:: in the mangled name.
#define RACEGATE_TBB(name, result, function, parameters) \
  RACEGATE_INTERPOSE("libtbb", "_ZN3tbb6detail2r1" name, result, function, parameters)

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
  // The library reserves these two words as well, and has no use for them.
  const void* group;
  const TaskVtable* real_vtable;
};

// How a task_group begins. Its own context follows.
struct TaskGroup {
  WaitContext tasks;
};

// How a flow graph and its tasks begin.
struct Graph {
  const void* vtable;
  WaitContext tasks;
  const GroupContext* context;
};
struct GraphTask : Task {
  const Graph* graph;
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
