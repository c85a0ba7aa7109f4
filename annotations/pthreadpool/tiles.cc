// pthreadpool: each call of a task is a window.
//
// The pass hands the library this file's function in place of the program's, so that nothing
// depends on the library's version or on how it is linked. A prebuilt library hands work over with
// atomics that we do not see, so the model supplies its edges. An instrumented one is left to make
// its own, and a fault in them is found.

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "analyzer/abi/library_hooks.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/library_windows.h"
#include "annotations/support/scopes.h"
#include "annotations/support/signal.h"

namespace racegate::annotations::pthreadpool {
namespace {

using Word = uintptr_t;
// Every kind of task takes its context and then integers, fewer than these. On both processors the
// caller removes the arguments, so passing too many does no harm.
using Task = void (*)(void*, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

struct Tiles {
  Task task;
  void* context;
  bool tells_thread;
  uint64_t serial;
  uintptr_t launcher;  // Identifies its thread, which needs no edges.
  runtime::Launch* launch = nullptr;
  bool needs_edges = true;
  ForkJoinSignal started = {};
  ForkJoinSignal finished = {};
};

constinit std::atomic<uint64_t> last_serial{0};
// From this thread's call to the library's entry.
constinit thread_local Tiles* launching = nullptr;
// Of the latest launch that this thread has joined.
constinit thread_local uint64_t joined = 0;

// A faulty library may start a tile after its call has returned, so the latest records stay.
constinit base::SpinLock ended_lock;
constinit std::array<Tiles*, 64> ended{};

}  // namespace

RACEGATE_EXPORT void* __racegate_tiles_begin(void* task, void* context, uint32_t tells_thread) {
  launching = base::New<Tiles>(reinterpret_cast<Task>(task), context, tells_thread != 0,
                               ++last_serial, runtime::Address(&joined));
  launching->launch = runtime::BeginLibraryLaunch(
      {runtime::LaunchKind::kChunks, runtime::InternText("pthreadpool"),
       runtime::Address(__builtin_frame_address(0)), runtime::Address(task)});
  launching->started.Release();
  return launching;
}

RACEGATE_EXPORT void __racegate_tiles_instrumented() {
  if (launching != nullptr) std::exchange(launching, nullptr)->needs_edges = false;
}

RACEGATE_EXPORT void __racegate_run_tile(void* begun, Word a, Word b, Word c, Word d, Word e,
                                         Word f, Word g, Word h, Word i, Word j) {
  const Tiles& tiles = *static_cast<const Tiles*>(begun);
  const bool needs_edges = tiles.needs_edges && tiles.launcher != runtime::Address(&joined);
  if (needs_edges && std::exchange(joined, tiles.serial) != tiles.serial) tiles.started.Acquire();
  const uintptr_t frame = runtime::Address(__builtin_frame_address(0));
  const bool is_window = runtime::BeginLibraryWindow(tiles.launch, frame);
  if (is_window && tiles.tells_thread) runtime::IdentifyWorker();
  const AtScopeExit finish([&] {
    if (is_window) runtime::EndLibraryWindow(tiles.launch, frame);
    if (needs_edges) tiles.finished.Release();
  });
  tiles.task(tiles.context, a, b, c, d, e, f, g, h, i, j);
}

RACEGATE_EXPORT void __racegate_tiles_end(void* begun) {
  auto* tiles = static_cast<Tiles*>(begun);
  launching = nullptr;
  runtime::EndLaunch(tiles->launch);
  if (tiles->needs_edges) tiles->finished.Acquire();
  {
    const std::lock_guard hold(ended_lock);
    std::swap(tiles, ended[tiles->serial % ended.size()]);
  }
  if (tiles != nullptr) base::Delete(tiles);
}

}  // namespace racegate::annotations::pthreadpool
