// The chunks of a loop or a reduction, and the functions of a task_group, are windows. The pass
// marks just the program's own code as such, not the scheduler's work around it.

#ifndef RACEGATE_ANNOTATIONS_TBB_WINDOWS_H_
#define RACEGATE_ANNOTATIONS_TBB_WINDOWS_H_

#include <cstdint>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/runtime/api/library_windows.h"
#include "annotations/tbb/library.h"

namespace racegate::annotations::tbb {

struct GroupLaunch {
  runtime::Launch* launch = nullptr;
  // Of what a loop allocates as it copies its body. A task_group has none.
  runtime::Owner owner = runtime::Owner::kNone;

  bool IsOfTaskGroup() const { return launch != nullptr && owner == runtime::Owner::kNone; }
};
GroupLaunch LaunchOf(const void* group);

void BeforeWindowCall(const HookedCall& call);
void AfterWindowCall(const HookedCall& call, uintptr_t result, uint64_t referent_size);

// A task is being handed to the library. If it is the first of a marked algorithm or task_group,
// that begins a launch. Returns its group: a marked task_group's own, or else the one given.
const void* NoteSpawn(const void* group, bool waits_at_once);

// Whether the wait that begins is for one task of a task_group, whose launch goes on.
bool TakeWaitForOneTask();

// Ends the group's launch, if it has one.
void NoteJoin(const void* group);

}  // namespace racegate::annotations::tbb

#endif  // RACEGATE_ANNOTATIONS_TBB_WINDOWS_H_
