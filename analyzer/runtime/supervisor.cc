#include "analyzer/runtime/supervisor.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "analyzer/base/system_call.h"
#include "analyzer/records/format.h"

namespace racegate::runtime {

namespace {

constinit pid_t supervisor = 0;

}  // namespace

bool FindSupervisorFolder(std::span<char> folder) {
  const char* named = std::getenv(records::kFolderVariable);
  if (named == nullptr) return false;
  std::snprintf(folder.data(), folder.size(), "%s", named);
  if (const char* pid = std::getenv(records::kSupervisorVariable)) {
    supervisor = static_cast<pid_t>(std::strtol(pid, nullptr, 10));
  }
  return true;
}

void TellSupervisorOfLoss(int error) {
  siginfo_t info{};
  info.si_code = SI_QUEUE;
  info.si_value.sival_int = error;
  if (supervisor > 0)
    base::SystemCall(SYS_rt_sigqueueinfo, supervisor, records::kLossSignal, &info);
}

}  // namespace racegate::runtime
