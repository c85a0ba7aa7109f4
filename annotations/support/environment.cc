// Libraries look for a tool in the environment. The runtime answers for itself, so that it is found
// on either processor, in a program started by itself, and with no trace in a child's environment.

#include <dlfcn.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "analyzer/base/spin_lock.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/api/caller.h"

namespace racegate::annotations {
namespace {

constexpr char kRuntimeSoname[] = "libracegate_rt.so";
constexpr char kJitAgentName[] = "libracegate_jit.so";

// The agent lies beside the runtime.
const char* JitAgentPath() {
  static constinit base::SpinLock lock;
  static char path[PATH_MAX];
  Dl_info runtime;
  if (dladdr(path, &runtime) == 0) return nullptr;
  const std::lock_guard guard(lock);
  if (path[0] == '\0') {
    const int folder = static_cast<int>(std::string_view(runtime.dli_fname).rfind('/') + 1);
    std::snprintf(path, sizeof path, "%.*s%s", folder, runtime.dli_fname, kJitAgentName);
  }
  return path;
}

const char* LookUp(std::string_view name) {
  if (name == "INTEL_LIBITTNOTIFY64") return kRuntimeSoname;
  if (name == "INTEL_JIT_PROFILER64") return JitAgentPath();
  if (name == "OMP_TOOL") return "enabled";
  // Under the scheduler, no other thread runs while one of libgomp's spins.
  if (name == "GOMP_SPINCOUNT" && LookUp(records::kScheduleVariable) != nullptr) return "0";
  if (environ == nullptr || name.empty()) return nullptr;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name.data(), name.size()) == 0 && (*entry)[name.size()] == '=') {
      return *entry + name.size() + 1;
    }
  }
  return nullptr;
}

}  // namespace
}  // namespace racegate::annotations

RACEGATE_EXPORT char* getenv(const char* name) noexcept {
  return const_cast<char*>(racegate::annotations::LookUp(name));
}
