// libgomp copies a task's arguments, and later calls the task's function with that copy. The model
// puts an envelope before the arguments, and has libgomp call a function of its own.

#include "annotations/libgomp/tasks.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/libraries.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/windows.h"
#include "annotations/libgomp/library.h"
#include "annotations/openmp/loops.h"
#include "annotations/openmp/task_windows.h"
#include "annotations/openmp/tasks.h"

namespace racegate::annotations::libgomp {

using CopyFunction = void (*)(void* to, void* from);

// One task, or all those of a taskloop.
struct Work {
  Body body;
  // These two are used only while it is being created. With no function, the bytes are copied.
  void* data;
  CopyFunction copy;
  size_t size;
  size_t offset = 0;         // Of the arguments, from their envelope.
  bool is_in_place = false;  // The body runs at once, on `data` itself.
  bool is_detached = false;
  std::optional<Loop> loop = {};
  const uintptr_t* reductions = nullptr;

  Region* region = nullptr;
  base::Owned<openmp::Task> task = {};  // For a taskloop, the pattern of its tasks.
  // What is yet to come: the end of its creation, of its body or of each iteration, and its event.
  std::atomic<uint64_t> holds = 0;
  std::atomic<int> steps_to_completion = 2;  // Of a detached task.
};

namespace {

using openmp::DependenceKind;
using openmp::SyncKind;
using openmp::Task;

// libgomp's flags.
constexpr unsigned kFinal = 1 << 1;
constexpr unsigned kHasDependences = 1 << 3;
constexpr unsigned kUpward = 1 << 8;
constexpr unsigned kMayDefer = 1 << 10;
constexpr unsigned kNoGroup = 1 << 11;
constexpr unsigned kHasReductions = 1 << 12;
constexpr unsigned kDetached = 1 << 13;

// libgomp itself uses the first words of the arguments: for a detached task's event, and for a
// taskloop's bounds and its reductions.
struct Envelope {
  uint64_t first;
  uint64_t end;
  const uintptr_t* reductions;
  Work* work;

  char* Arguments() { return reinterpret_cast<char*>(this) + work->offset; }
};

RACEGATE_LIBGOMP_ENTRY(task_entry, "GOMP_task");

constinit base::SpinLock events_lock;
constinit base::Lazy<base::HashMap<uint64_t, Work*>> detached_by_event;

// A thread's initial task lasts for good.
Task& Creator() {
  if (context.task == nullptr) context.task = openmp::BeginImplicitTask(nullptr, 1, 0, 0).release();
  return *context.task;
}

// Dependences.

// From a depend object.
DependenceKind KindOfDependence(uintptr_t number, runtime::Caller caller) {
  constexpr DependenceKind kKinds[] = {DependenceKind::kIn, DependenceKind::kOut,
                                       DependenceKind::kInOut, DependenceKind::kMutexInOutSet,
                                       DependenceKind::kInOutSet};
  if (number - 1 < std::size(kKinds)) return kKinds[number - 1];
  runtime::ReportMisfit(caller, "libgomp",
                        "a task has a kind of dependence which it does not know");
  return DependenceKind::kInOut;
}

// The list is {all, written, addresses...}, or {0, all, written, exclusive, read, addresses...,
// depend objects...}. A write of the null address stands for omp_all_memory.
openmp::TaskDependences AddDependences(Task& creator, const uintptr_t* list,
                                       runtime::Caller caller) {
  const bool is_short = list[0] != 0;
  const uintptr_t count = is_short ? list[0] : list[1];
  const uintptr_t written = is_short ? list[1] : count == 0 ? 0 : list[2] + list[3];
  const uintptr_t plain = is_short || count == 0 ? count : written + list[4];
  const uintptr_t* items = list + (is_short ? 2 : 5);
  base::Vector<openmp::Dependence> dependences;
  for (uintptr_t i = 0; i < count; ++i) {
    openmp::Dependence each{items[i], i < written ? DependenceKind::kInOut : DependenceKind::kIn};
    if (const auto* object = std::bit_cast<const uintptr_t*>(items[i]); i >= plain)
      each = {object[0], KindOfDependence(object[1], caller)};
    if (each.variable == 0 &&
        (each.kind == DependenceKind::kOut || each.kind == DependenceKind::kInOut))
      each.kind = DependenceKind::kInOutAllMemory;
    dependences.push_back(each);
  }
  return creator.children->dependences.Add(dependences);
}

// Running.

void Drop(Work& work, uint64_t holds) {
  if (work.holds.fetch_sub(holds) != holds) return;
  if (work.region != nullptr && work.region->may_cancel) {
    const std::lock_guard guard(work.region->lock);
    work.region->unfinished.erase(&work);
  }
  base::Delete(&work);
}

// A detached task completes when its body has ended and its event has come, on the later one's
// thread.
void ArriveAtCompletion(Work& work, uintptr_t frame) {
  if (--work.steps_to_completion != 0) return;
  work.task->ready.Acquire();
  work.task->fulfilled.Acquire();
  Finish(*work.task, frame);
}

base::Owned<Task> TaskOfLoop(const Task& pattern) {
  base::Owned<Task> task = NewExplicitTask(pattern, pattern.siblings, pattern.flags);
  task->creators_fork = pattern.creators_fork;
  return task;
}

void RunExplicitTask(void* copy) {
  auto& envelope = *static_cast<Envelope*>(copy);
  Work& work = *envelope.work;
  const uintptr_t frame = runtime::Address(__builtin_frame_address(0));
  void* arguments = work.is_in_place ? work.data : envelope.Arguments();
  base::Owned<Task> of_loop = work.loop ? TaskOfLoop(*work.task) : nullptr;
  Task& task = work.loop ? *of_loop : *work.task;
  const bool suspends = !RunsInsideCreator(task);
  runtime::Window* suspended = suspends ? runtime::SuspendWindows() : nullptr;
  const Context outer = std::exchange(context, {&task, work.region, nullptr});
  Task* outer_member = openmp::RunningMember();
  openmp::NoteRunning(&task);
  Run(task, frame);
  if (work.loop) {
    work.task->ready.Acquire();
    std::memcpy(arguments, &envelope, offsetof(Envelope, reductions));
    DeclareCopies(work.reductions);
  }
  const uint64_t holds = work.loop ? work.loop->Steps(envelope.first, envelope.end) : 1;

  work.body(arguments);

  // The copy may lie on the creator's stack, where the next task's will be too.
  if (!work.is_in_place) runtime::ForgetMemory(runtime::Address(arguments), work.size);
  if (work.is_detached) task.ready.Release();
  Finish(task, frame);
  if (work.is_detached) ArriveAtCompletion(work, frame);
  of_loop = nullptr;
  Drop(work, holds);
  context = outer;
  openmp::NoteRunning(outer_member);
  if (suspends) runtime::ResumeWindows(suspended);
}

// Creating.

// libgomp calls it on the creator's thread, before the task can start.
void CopyArguments(void* to, void* from) {
  auto& envelope = *static_cast<Envelope*>(to);
  envelope = *static_cast<Envelope*>(from);
  Work& work = *envelope.work;
  if (work.is_detached) {
    if (work.data != nullptr) *static_cast<uint64_t*>(work.data) = envelope.first;
    const std::lock_guard guard(events_lock);
    (*detached_by_event)[envelope.first] = &work;
  }
  if (work.copy == nullptr)
    return static_cast<void>(
        std::copy_n(static_cast<char*>(work.data), work.size, envelope.Arguments()));
  runtime::ForgetMemory(runtime::Address(envelope.Arguments()), work.size);
  work.copy(envelope.Arguments(), work.data);
  work.task->ready.Release();
}

Work& NewWork(runtime::Caller caller, Body body, void* data, CopyFunction copy, long size,
              bool may_defer, unsigned flags, uintptr_t frame) {
  Task& creator = Creator();
  const bool is_included = (creator.flags & openmp::kFinalTask) != 0;
  // A team of one thread that the program has chosen runs its tasks as a part of its own work.
  const bool is_undeferred = !may_defer || is_included || (creator.alone && !creator.has_windows);
  auto& work = *base::New<Work>(body, data, copy, size);
  work.region = context.region;
  work.task = NewExplicitTask(creator, creator.children,
                              (is_undeferred ? openmp::kUndeferredTask : 0) |
                                  (is_included || (flags & kFinal) != 0 ? openmp::kFinalTask : 0));
  if (creator.has_windows && !is_undeferred)
    AddToFork(*work.task, creator, frame, static_cast<uintptr_t>(caller));
  if (work.region != nullptr && work.region->may_cancel) {
    const std::lock_guard guard(work.region->lock);
    work.region->unfinished.insert(&work);
  }
  return work;
}

// Calls create(body, data, copy, size, alignment) with the model's own in place of the program's.
// With a copy function, libgomp would not discard a cancelled task, so there is one only if need
// be.
void Submit(Work& work, long alignment, const auto& create) {
  const size_t boundary = std::max<size_t>(alignment, alignof(Envelope));
  work.offset = std::max(sizeof(Envelope), boundary);
  const size_t size = work.offset + work.size;
  const bool copies = work.copy != nullptr || work.is_detached;
  size_t room = (copies ? sizeof(Envelope) : size) + boundary;
  void* buffer = __builtin_alloca(room);
  auto& envelope = *new (std::align(boundary, room - boundary, buffer, room))
                       Envelope{0, 0, work.reductions, &work};
  if (!copies && !work.is_in_place) {
    runtime::ForgetMemory(runtime::Address(envelope.Arguments()), work.size);
    std::copy_n(static_cast<char*>(work.data), work.size, envelope.Arguments());
  }
  work.task->ready.Release();
  create(RunExplicitTask, &envelope, copies ? CopyArguments : nullptr, static_cast<long>(size),
         static_cast<long>(boundary));
  Drop(work, 1);
}

void CreateTask(const auto& call, Body body, void* data, CopyFunction copy, long size,
                long alignment, bool may_defer, unsigned flags, uintptr_t* dependences,
                int priority, void* event) {
  Work& work = NewWork(call.caller, body, data, copy, size, may_defer, flags,
                       runtime::Address(__builtin_frame_address(0)));
  work.is_detached = (flags & kDetached) != 0;
  work.is_in_place = !may_defer && copy == nullptr;
  work.holds = work.is_detached ? 3 : 2;
  if ((flags & kHasDependences) != 0)
    work.task->dependences = AddDependences(Creator(), dependences, call.caller);
  Submit(work, alignment,
         [&](auto... ours) { call(ours..., may_defer, flags, dependences, priority, event); });
}

template <typename Index>
void CreateTaskLoop(const auto& call, Body body, void* data, CopyFunction copy, long size,
                    long alignment, unsigned flags, unsigned long tasks, int priority, Index first,
                    Index end, Index step) {
  const bool has_group = (flags & kNoGroup) == 0;
  if (has_group) BeginSync(SyncKind::kTaskgroup, Creator());
  Work& work = NewWork(call.caller, body, data, copy, size, (flags & kMayDefer) != 0, flags,
                       runtime::Address(__builtin_frame_address(0)));
  const bool is_upward = std::is_signed_v<Index> ? step > 0 : (flags & kUpward) != 0;
  work.holds =
      work.loop.emplace(MakeLoop(Schedule::kDynamic, 0, is_upward, first, end, step)).count + 1;
  if ((flags & kHasReductions) != 0) work.reductions = static_cast<Envelope*>(data)->reductions;
  Submit(work, alignment,
         [&](auto... ours) { call(ours..., flags, tasks, priority, first, end, step); });
  if (has_group) EndSync(SyncKind::kTaskgroup, Creator());
}

// Waiting.

void AwaitChildren(const auto& call) {
  call();
  if (context.task != nullptr) EndSync(SyncKind::kTaskwait, *context.task);
}

void AwaitDependences(const auto& call, uintptr_t* dependences) {
  call(dependences);
  if (context.task != nullptr)
    AddDependences(*context.task, dependences, call.caller).AcquireAtStart();
}

// OpenMP defines it as an empty task.
void AwaitDependencesLater(const auto& call, uintptr_t* dependences) {
  using Signature =
      void(Body, void*, CopyFunction, long, long, bool, unsigned, uintptr_t*, int, void*);
  const Call<Signature> task{call.caller, call.library,
                             call.library.template As<Signature>(task_entry)};
  CreateTask(
      task, [](void*) {}, nullptr, nullptr, 0, 1, true, kHasDependences, dependences, 0, nullptr);
}

void BeginGroup(const auto& call) {
  BeginSync(SyncKind::kTaskgroup, Creator());
  call();
}

void EndGroup(const auto& call) {
  call();
  EndSync(SyncKind::kTaskgroup, Creator());
}

void RegisterReductions(const auto& call, uintptr_t* reductions) {
  call(reductions);
  DeclareCopies(reductions);
}

Work* TakeDetached(uint64_t event) {
  const std::lock_guard guard(events_lock);
  const auto node = detached_by_event->extract(event);
  return node.empty() ? nullptr : node.mapped();
}

void Fulfill(const auto& call, uint64_t event) {
  if (Work* work = TakeDetached(event)) {
    work->task->fulfilled.Release();
    ArriveAtCompletion(*work, runtime::Address(__builtin_frame_address(0)));
    Drop(*work, 1);
  }
  call(event);
}

}  // namespace

void ForgetDiscardedTasks(Region& region) {
  for (Work* work : region.unfinished) base::Delete(work);
}

void DeclareCopies(const uintptr_t* reductions) {
  constexpr int kBegin = 2;
  constexpr int kEnd = 6;
  if (reductions != nullptr)
    runtime::DeclareScratch(reductions[kBegin], reductions[kEnd] - reductions[kBegin]);
}

RACEGATE_LIBGOMP(GOMP_task, "GOMP_2.0", CreateTask, void,
                 (Body body, void* data, CopyFunction copy, long size, long alignment,
                  bool may_defer, unsigned flags, uintptr_t* dependences, int priority,
                  void* event),
                 (body, data, copy, size, alignment, may_defer, flags, dependences, priority,
                  event))

#define RACEGATE_TASK_LOOP(symbol, Index)                                                   \
  RACEGATE_LIBGOMP(                                                                         \
      symbol, "GOMP_4.5", CreateTaskLoop, void,                                             \
      (Body body, void* data, CopyFunction copy, long size, long alignment, unsigned flags, \
       unsigned long tasks, int priority, Index first, Index end, Index step),              \
      (body, data, copy, size, alignment, flags, tasks, priority, first, end, step))

RACEGATE_TASK_LOOP(GOMP_taskloop, long)
RACEGATE_TASK_LOOP(GOMP_taskloop_ull, unsigned long long)

RACEGATE_LIBGOMP(GOMP_taskwait, "GOMP_2.0", AwaitChildren, void, (), ())
RACEGATE_LIBGOMP(GOMP_taskwait_depend, "GOMP_5.0", AwaitDependences, void, (uintptr_t* dependences),
                 (dependences))
RACEGATE_LIBGOMP(GOMP_taskwait_depend_nowait, "GOMP_5.1.1", AwaitDependencesLater, void,
                 (uintptr_t* dependences), (dependences))
RACEGATE_LIBGOMP(GOMP_taskgroup_start, "GOMP_4.0", BeginGroup, void, (), ())
RACEGATE_LIBGOMP(GOMP_taskgroup_end, "GOMP_4.0", EndGroup, void, (), ())
RACEGATE_LIBGOMP(GOMP_taskgroup_reduction_register, "GOMP_5.0", RegisterReductions, void,
                 (uintptr_t* reductions), (reductions))
RACEGATE_LIBGOMP(omp_fulfill_event, "OMP_5.0.1", Fulfill, void, (uint64_t event), (event))
RACEGATE_LIBGOMP(omp_fulfill_event_, "OMP_5.0.1", Fulfill, void, (uint64_t event), (event))

}  // namespace racegate::annotations::libgomp
