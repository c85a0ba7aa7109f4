// The OpenMP tool interface (OMPT), as far as the model uses it. The values are the standard's.

#ifndef RACEGATE_ANNOTATIONS_OPENMP_OMPT_H_
#define RACEGATE_ANNOTATIONS_OPENMP_OMPT_H_

#include <cstddef>
#include <cstdint>

#include "annotations/support/interpose.h"

#define RACEGATE_LIBOMP(symbol, result, function, parameters) \
  RACEGATE_INTERPOSE_VERSION("libomp", symbol, "VERSION", result, function, parameters)

namespace racegate::annotations::openmp {

// The tool's word for a region or a task.
struct ToolData {
  void* pointer;
};

enum class Event : int {
  kParallelBegin = 3,
  kParallelEnd = 4,
  kTaskCreate = 5,
  kTaskSchedule = 6,
  kImplicitTask = 7,
  kSyncRegionWait = 16,
  kMutexReleased = 17,
  kDependences = 18,
  kWork = 20,
  kMasked = 21,
  kSyncRegion = 23,
  kLockInit = 24,
  kLockDestroy = 25,
  kMutexAcquire = 26,
  kMutexAcquired = 27,
  kFlush = 29,
  kReduction = 31,
  kDispatch = 32,
};

enum class Endpoint : int { kBegin = 1, kEnd = 2 };

// Every other kind is a barrier too.
enum class SyncKind : int {
  kBarrier = 3,
  kTaskwait = 5,
  kTaskgroup = 6,
  kReduction = 7,
  kLastBarrier = 9
};

enum class MutexKind : int {
  kLock = 1,
  kTestLock,
  kNestLock,
  kTestNestLock,
  kCritical,
  kAtomic,
  kOrdered
};

enum class WorkKind : int {
  kLoop = 1,
  kSections,
  kSingleExecutor,
  kStaticLoop = 10,
  kOtherLoop = 13
};

enum class DispatchKind : int { kLoopChunk = 3 };

// A region whose code the program calls by itself, and may have inlined.
inline constexpr unsigned kInvokedByProgram = 1;

inline constexpr unsigned kTaskwaitTask = 1 << 4;
inline constexpr unsigned kUndeferredTask = 1 << 27;
inline constexpr unsigned kFinalTask = 1 << 29;

enum class TaskStatus : int {
  kComplete = 1,
  kYield,
  kCancel,
  kDetach,
  kEarlyFulfill,
  kLateFulfill,
  kSwitch,
  kTaskwaitComplete
};

enum class DependenceKind : int {
  kIn = 1,
  kOut,
  kInOut,
  kMutexInOutSet,
  kSource,
  kSink,
  kInOutSet,
  kOutAllMemory = 34,
  kInOutAllMemory
};

struct Dependence {
  uint64_t variable;  // An address, or one index of an iteration for kSource and kSink.
  DependenceKind kind;
};

// The OpenMP runtime's entry points for a tool.
class Ompt {
 public:
  using Lookup = void* (*)(const char* name);
  using GetTaskMemory = int (*)(void** address, size_t* size, int block);

  using GetTaskInfo = int (*)(int level, int* flags, ToolData** task, void** frame,
                              ToolData** parallel, int* thread);

  explicit Ompt(Lookup lookup) : lookup_(lookup) {}

  template <typename... Parameters>
  void Listen(Event event, void (*callback)(Parameters...)) const {
    constexpr int kAlways = 5;
    has_refused_ |= reinterpret_cast<int (*)(Event, void*)>(lookup_("ompt_set_callback"))(
                        event, reinterpret_cast<void*>(callback)) != kAlways;
  }

  // Whether the runtime may leave out an event that was listened to.
  bool has_refused() const { return has_refused_; }

  GetTaskMemory get_task_memory() const {
    return reinterpret_cast<GetTaskMemory>(lookup_("ompt_get_task_memory"));
  }

  GetTaskInfo get_task_info() const {
    return reinterpret_cast<GetTaskInfo>(lookup_("ompt_get_task_info"));
  }

 private:
  Lookup lookup_;
  mutable bool has_refused_ = false;
};

void ListenToTasks(const Ompt& ompt);
void ListenToMutexes(const Ompt& ompt);
void ListenToLoops(const Ompt& ompt);

}  // namespace racegate::annotations::openmp

#endif  // RACEGATE_ANNOTATIONS_OPENMP_OMPT_H_
