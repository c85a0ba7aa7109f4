// A launch that a parallel library makes, under `--all-schedules`.

#ifndef RACEGATE_ANNOTATIONS_SUPPORT_LOGICAL_LAUNCH_H_
#define RACEGATE_ANNOTATIONS_SUPPORT_LOGICAL_LAUNCH_H_

#include <atomic>
#include <cstdint>
#include <string_view>

#include "analyzer/runtime/api/windows.h"

namespace racegate::annotations {

class LogicalLaunch {
 public:
  // The windows share what this thread's stack holds from `frame` up.
  LogicalLaunch(std::string_view name, const void* frame);
  ~LogicalLaunch() { runtime::EndLaunch(launch_); }
  LogicalLaunch(const LogicalLaunch&) = delete;
  LogicalLaunch& operator=(const LogicalLaunch&) = delete;

  // The window's own frames will lie below `frame`. Windows are numbered as they begin. Returns
  // what EndWindow takes.
  runtime::Launch* BeginWindow(const void* frame);

 private:
  runtime::Launch* const launch_;
  std::atomic<int64_t> windows_{0};
};

// A scheduler runs windows from any branch of the launch tree on the same bytes of stack, also
// those of a function that began a launch and has returned. So dead frames keep no history.
void ForgetStackBelow(const void* frame);

// `launch` may be null, and its LogicalLaunch gone.
void EndWindow(runtime::Launch* launch, const void* frame);

}  // namespace racegate::annotations

#endif  // RACEGATE_ANNOTATIONS_SUPPORT_LOGICAL_LAUNCH_H_
