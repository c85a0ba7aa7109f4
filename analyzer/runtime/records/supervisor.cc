#include "analyzer/runtime/records/supervisor.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "analyzer/base/local_sockets.h"
#include "analyzer/base/system_call.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/context/descriptors.h"
#include "analyzer/runtime/modules/modules.h"

namespace racegate::runtime {

namespace {

constinit pid_t supervisor = 0;

// Room for /proc/PID/stat up to the parent's id, which follows a name of at most 15 bytes.
constexpr size_t kStatPrefixBytes = 64;

int OpenInProc(pid_t pid, const char* name) {
  char path[64];
  std::snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  return static_cast<int>(base::SystemCall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC));
}

bool HoldsRecordFolder(pid_t pid, std::span<char> folder) {
  const int descriptors = OpenInProc(pid, "fd");
  alignas(dirent64) char entries[1024];
  bool found = false;
  long size = 0;
  while (!found &&
         (size = base::SystemCall(SYS_getdents64, descriptors, entries, sizeof entries)) > 0) {
    for (long offset = 0; offset < size && !found;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries + offset);
      offset += entry->d_reclen;
      const long length = base::SystemCall(SYS_readlinkat, descriptors, entry->d_name,
                                           folder.data(), folder.size() - 1);
      folder[std::max(length, 0L)] = '\0';
      const char* last = std::strrchr(folder.data(), '/');
      found = last != nullptr && std::string_view(last + 1).starts_with(records::kFolderPrefix);
    }
  }
  base::SystemCall(SYS_close, descriptors);
  return found;
}

// For a process whose environment was cleared; see records::kFolderPrefix.
bool FindAmongAncestors(std::span<char> folder) {
  for (auto pid = static_cast<pid_t>(base::SystemCall(SYS_getppid)); pid > 0;) {
    char stat[kStatPrefixBytes + 1] = {};
    const int file = OpenInProc(pid, "stat");
    base::SystemCall(SYS_read, file, stat, kStatPrefixBytes);
    base::SystemCall(SYS_close, file);
    const char* name_end = std::strrchr(stat, ')');
    if (name_end == nullptr) return false;
    if (std::strstr(stat, " (racegate) ") != nullptr && HoldsRecordFolder(pid, folder)) {
      supervisor = pid;
      return true;
    }
    pid = static_cast<pid_t>(std::strtol(name_end + std::strlen(") S"), nullptr, 10));
  }
  return false;
}

// Empty if there is no supervisor.
const char* Folder() {
  static constinit char folder[PATH_MAX] = {};
  static constinit bool is_known = false;
  if (is_known) return folder;
  if (!FindSupervisorFolder(folder)) folder[0] = '\0';
  is_known = true;
  return folder;
}

}  // namespace

bool FindSupervisorFolder(std::span<char> folder) {
  const char* named = std::getenv(records::kFolderVariable);
  if (named == nullptr) return FindAmongAncestors(folder);
  std::snprintf(folder.data(), folder.size(), "%s", named);
  if (const char* pid = std::getenv(records::kSupervisorVariable)) {
    supervisor = static_cast<pid_t>(std::strtol(pid, nullptr, 10));
  }
  return true;
}

bool HasSupervisor() { return *Folder() != '\0'; }

bool SupervisorHas(const char* file) { return HasSupervisor() && base::FolderHas(Folder(), file); }

long ConnectToSupervisor(const char* socket, int type) {
  return base::ConnectInFolder(Folder(), socket, type);
}

base::String CommandPath() {
  base::String command(ModulePathOf(reinterpret_cast<uintptr_t>(&CommandPath)));
  command.resize(command.rfind('/') + 1);
  return command + "../../../bin/racegate";
}

pid_t SupervisorId() { return supervisor; }

void TellSupervisorOfLoss(int error) {
  siginfo_t info{};
  info.si_code = SI_QUEUE;
  info.si_value.sival_int = error;
  if (supervisor > 0)
    base::SystemCall(SYS_rt_sigqueueinfo, supervisor, records::kLossSignal, &info);
}

}  // namespace racegate::runtime
