// Arm Compute Library's kernels, as launches and windows.
//
// An instrumented scheduler announces its launches. Those of a prebuilt one are inferred from the
// windows, so that nothing depends on its symbols or on how it is linked: within a launch a worker
// goes from window to window with no synchronization, and between two launches it waits.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <iterator>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/library_windows.h"
#include "analyzer/runtime/api/windows.h"
#include "annotations/compute_library/hooks.h"
#include "annotations/support/fit.h"

namespace racegate::annotations::compute_library {
namespace {

using runtime::Address;
using runtime::TextId;

// How the library's types begin.
struct ThreadInfo {
  int thread_id;
  int num_threads;
};
struct Dimension {
  int start;
  int end;
  int step;
};
constexpr const char* kAxes[] = {"x", "y", "z", "w", "v", "u"};

struct KernelClass {
  uint64_t table_size;
  const char* (*name)(const void*);
};

struct Kernel {
  uintptr_t object = 0;  // The most derived one. Zero if it is no kernel.
  TextId name{};
};

struct OpenLaunch {
  uintptr_t kernel;
  bool inferred;
  int threads = 0;
  uintptr_t outer_scheduled = 0;
  uint64_t serial = 0;
  runtime::Launch* launch = nullptr;
  uint32_t users = 1;  // The list of open launches, and each running window.
  int64_t later_windows = 0;
  base::HashMap<int, uint64_t> last_moments = {};  // When each worker's latest window ended.
};

struct RunningWindow {
  OpenLaunch* open;
  int worker;
  TextId label;
  uintptr_t outer_kernel;
};

// An inferred launch stays open until one of its workers goes on to another.
constexpr size_t kMostInferred = 64;

constinit base::SpinLock lock;
constinit base::Lazy<base::OrderedMap<uintptr_t, KernelClass>> classes;
constinit base::Lazy<base::Vector<OpenLaunch*>> open_launches;
constinit uint64_t last_serial = 0;

constinit thread_local uintptr_t running_kernel = 0;
constinit thread_local uintptr_t scheduled_kernel = 0;
constinit thread_local uint64_t last_inferred = 0;

Kernel Identify(const void* object) {
  if (object == nullptr) return {};
  const auto* table = *static_cast<const intptr_t* const*>(object);
  KernelClass found{};
  {
    const std::lock_guard hold(lock);
    const auto after = classes->upper_bound(Address(table));
    if (after == classes->begin()) return {};
    found = std::prev(after)->second;
    if (Address(table) - std::prev(after)->first >= found.table_size) return {};
  }
  const char* name = found.name(object);
  // The Itanium ABI keeps the offset to the most derived object there.
  return {Address(object) + table[-2], runtime::InternText(name != nullptr ? name : "")};
}

TextId DescribeWindow(const Dimension* dimensions) {
  char text[256] = "over";
  size_t size = 4;
  for (size_t axis = 0; axis < std::size(kAxes); ++axis) {
    const auto [start, end, step] = dimensions[axis];
    if (start == 0 && end <= 1) continue;
    size += std::snprintf(text + size, sizeof text - size, "%s %s [%d, %d)", size > 4 ? "," : "",
                          kAxes[axis], start, end);
  }
  return runtime::InternText(size > 4 ? text : "over one element");
}

// The rest run under the lock.

OpenLaunch* Begin(const Kernel& kernel, bool inferred, uintptr_t stack_pointer) {
  OpenLaunch* open = base::New<OpenLaunch>(kernel.object, inferred);
  open->serial = ++last_serial;
  open->launch = runtime::BeginLaunch(kernel.name, stack_pointer, runtime::LaunchKind::kKernel);
  open_launches->push_back(open);
  return open;
}

void Drop(OpenLaunch* open) {
  if (--open->users > 0) return;
  runtime::EndLaunch(open->launch);
  base::Delete(open);
}

void Close(OpenLaunch* open) {
  if (std::erase(*open_launches, open) != 0) Drop(open);
}

bool Continues(const OpenLaunch& open, const ThreadInfo& info, uint64_t moment) {
  if (!open.inferred) return true;
  const auto last = open.last_moments.find(info.thread_id);
  return open.threads == info.num_threads &&
         (last == open.last_moments.end() || last->second == moment);
}

// The open launch that a window joins, if any. Closes those that it shows to be over.
OpenLaunch* Find(uintptr_t kernel, const ThreadInfo& info, uint64_t moment) {
  OpenLaunch* joined = nullptr;
  for (OpenLaunch* open : *open_launches) {
    if (open->kernel == kernel && Continues(*open, info, moment) &&
        (joined == nullptr || joined->inferred || !open->inferred)) {
      joined = open;
    }
  }
  if (running_kernel != 0) return joined;
  for (size_t i = open_launches->size(); i-- > 0;) {
    OpenLaunch* open = (*open_launches)[i];
    if (open->inferred && open != joined &&
        (open->kernel == kernel || open->serial == last_inferred ||
         open_launches->size() - i > kMostInferred)) {
      Close(open);
    }
  }
  return joined;
}

// Returns the window's launch, with one more user, and its index.
std::pair<OpenLaunch*, int64_t> Join(const Kernel& kernel, const ThreadInfo& info) {
  const uint64_t moment = runtime::CurrentMoment();
  const std::lock_guard hold(lock);
  OpenLaunch* open = Find(kernel.object, info, moment);
  if (open == nullptr) {
    // One kernel that calls another's run() is still in its own window.
    if (running_kernel != 0) return {};
    // The launcher's frame is not known, and need not be on this thread.
    open = Begin(kernel, /*inferred=*/true, /*stack_pointer=*/0);
    open->threads = info.num_threads;
  }
  if (open->inferred) last_inferred = open->serial;
  ++open->users;
  // The library's workers start with the windows of their own numbers.
  const bool is_first = open->last_moments.try_emplace(info.thread_id).second;
  return {open, is_first && info.thread_id < info.num_threads
                    ? info.thread_id
                    : info.num_threads + open->later_windows++};
}

}  // namespace

RACEGATE_EXPORT void __racegate_kernel_class(const void* table, uint64_t size,
                                             const char* (*name)(const void*)) {
  const std::lock_guard hold(lock);
  // What lay here before was unloaded.
  classes->erase(classes->lower_bound(Address(table)), classes->lower_bound(Address(table) + size));
  (*classes)[Address(table)] = {size, name};
}

RACEGATE_EXPORT void* __racegate_kernel_begin(const void* object, const void* window,
                                              const void* thread_info, uint32_t reads_info) {
  const Kernel kernel = Identify(object);
  if (kernel.object == 0 || kernel.object == running_kernel) return nullptr;
  const auto& info = *static_cast<const ThreadInfo*>(thread_info);
  const uintptr_t stack_pointer = RACEGATE_CALLER_STACK();
  const auto [open, index] = Join(kernel, info);
  if (open == nullptr) return nullptr;
  auto* running = base::New<RunningWindow>(open, info.thread_id,
                                           DescribeWindow(static_cast<const Dimension*>(window)),
                                           std::exchange(running_kernel, kernel.object));
  runtime::BeginMarkedWindow(open->launch, index, stack_pointer);
  if (reads_info != 0) runtime::IdentifyWorker(info.thread_id + 1);
  runtime::AddLabel(runtime::LabelKind::kOther, running->label);
  return running;
}

RACEGATE_EXPORT void __racegate_kernel_end(void* begun) {
  if (begun == nullptr) return;
  const base::Owned<RunningWindow> running(static_cast<RunningWindow*>(begun));
  runtime::RemoveLabel(runtime::LabelKind::kOther, running->label);
  runtime::EndWindow(running->open->launch);
  running_kernel = running->outer_kernel;
  const uint64_t moment = runtime::CurrentMoment();
  const std::lock_guard hold(lock);
  OpenLaunch* open = running->open;
  open->last_moments[running->worker] = moment;
  // With one thread, the library runs a kernel as one window.
  if (open->inferred && open->threads <= 1) Close(open);
  Drop(open);
}

RACEGATE_EXPORT void __racegate_kernel_of_unknown_form(const void* object) {
  if (running_kernel != 0 || Identify(object).object == 0) return;
  runtime::ReportMisfit(RACEGATE_CALLER(), DescribeLibrary("Arm Compute Library", "libarm_compute"),
                        "it ran a kernel through a function of a form that racegate does not know");
}

RACEGATE_EXPORT void* __racegate_schedule_begin(const void* object) {
  const Kernel kernel = Identify(object);
  // One scheduler may pass the kernel on to another.
  if (kernel.object == 0 || kernel.object == scheduled_kernel) return nullptr;
  const std::lock_guard hold(lock);
  OpenLaunch* open = Begin(kernel, /*inferred=*/false, Address(__builtin_frame_address(0)));
  open->outer_scheduled = std::exchange(scheduled_kernel, kernel.object);
  return open;
}

RACEGATE_EXPORT void __racegate_schedule_end(void* begun) {
  if (begun == nullptr) return;
  auto* open = static_cast<OpenLaunch*>(begun);
  scheduled_kernel = open->outer_scheduled;
  const std::lock_guard hold(lock);
  Close(open);
}

}  // namespace racegate::annotations::compute_library
