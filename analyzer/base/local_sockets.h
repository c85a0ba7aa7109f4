// Reaches the sockets in a folder, with the system calls of system_call.h.

#ifndef RACEGATE_ANALYZER_BASE_LOCAL_SOCKETS_H_
#define RACEGATE_ANALYZER_BASE_LOCAL_SOCKETS_H_

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdio>

#include "analyzer/base/system_call.h"

namespace racegate::base {

// Tries again whenever a signal interrupts it.
long UninterruptedCall(auto... arguments) {
  long result = -EINTR;
  while (result == -EINTR) result = SystemCall(arguments...);
  return result;
}

inline bool FolderHas(const char* folder, const char* name) {
  const long directory = SystemCall(SYS_openat, AT_FDCWD, folder, O_PATH | O_CLOEXEC);
  const bool exists = SystemCall(SYS_faccessat, directory, name, F_OK) == 0;
  SystemCall(SYS_close, directory);
  return exists;
}

// Returns a descriptor, or -1. The folder's own path may be too long for a socket's address.
inline long ConnectInFolder(const char* folder, const char* name, int type) {
  const long peer = SystemCall(SYS_socket, AF_UNIX, type | SOCK_CLOEXEC, 0);
  const long directory = SystemCall(SYS_openat, AT_FDCWD, folder, O_PATH | O_CLOEXEC);
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  std::snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%ld/%s", directory,
                name);
  const bool connected = UninterruptedCall(SYS_connect, peer, &address, sizeof address) == 0;
  SystemCall(SYS_close, directory);
  if (connected) return peer;
  SystemCall(SYS_close, peer);
  return -1;
}

}  // namespace racegate::base

#endif  // RACEGATE_ANALYZER_BASE_LOCAL_SOCKETS_H_
