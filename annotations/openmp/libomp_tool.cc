// Registers the model with LLVM's libomp, and handles what the runtime does with the program's
// data on its own: combining reductions, and flushes.

#include "analyzer/abi/abi.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/process.h"
#include "annotations/openmp/libomp_fit.h"
#include "annotations/openmp/ompt.h"
#include "annotations/support/scopes.h"

namespace racegate::annotations::openmp {
namespace {

struct Tool {
  int (*initialize)(Ompt::Lookup lookup, int device, ToolData* data);
  void (*finalize)(ToolData* data);
  ToolData data;
};

// The runtime calls the program's combiner under synchronization that it does not announce.
void OnReduction(SyncKind, Endpoint endpoint, ToolData*, ToolData*, const void*) {
  endpoint == Endpoint::kBegin ? BeginIgnoringAccesses() : EndIgnoringAccesses();
}

void OnFlush(ToolData*, const void*) { runtime::Fence(abi::Order::kSeqCst); }

int Initialize(Ompt::Lookup lookup, int, ToolData*) {
  // An idle thread looks for tasks, and then sleeps. A switch in between would leave it asleep
  // beside a new task, which takes a fifth of a second of idling to happen without the scheduler.
  if (IsInLibrary(reinterpret_cast<const void*>(lookup), "libomp"))
    runtime::KeepTurnInside(reinterpret_cast<uintptr_t>(lookup));
  const Ompt ompt(lookup);
  ListenToTasks(ompt);
  ListenToMutexes(ompt);
  ListenToLoops(ompt);
  ompt.Listen(Event::kReduction, OnReduction);
  ompt.Listen(Event::kFlush, OnFlush);
  NoteToolStarted(ompt);
  return 1;
}

}  // namespace

RACEGATE_EXPORT Tool* ompt_start_tool(unsigned /*version*/, const char* /*runtime*/) {
  static constinit Tool tool{Initialize, [](ToolData*) {}, {}};
  return &tool;
}

}  // namespace racegate::annotations::openmp
