// TCP connections between threads of the process. The two ports tell which ends belong together.

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdint>

#include "analyzer/base/system_call.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/interceptors/channels.h"
#include "analyzer/runtime/memory/descriptor_lifetime.h"
#include "analyzer/runtime/modules/real.h"

namespace racegate::runtime {

namespace {

// Only the addresses are used: each names the requests to connect to one port.
constinit char ports[UINT16_MAX + 1];

SyncRef RequestsTo(uint16_t port) { return {Space::kModel, Address(&ports[port])}; }

// In network order; 0 if there is none. Both families keep it in the same place.
uint16_t PortIn(const sockaddr* address, socklen_t size) {
  if (address == nullptr || size < sizeof(sockaddr_in)) return 0;
  if (address->sa_family != AF_INET && address->sa_family != AF_INET6) return 0;
  return reinterpret_cast<const sockaddr_in*>(address)->sin_port;
}

// `call` is the number of getsockname or getpeername.
uint16_t PortOf(int descriptor, long call) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  base::SystemCall(call, descriptor, &address, &size);
  return PortIn(reinterpret_cast<const sockaddr*>(&address), size);
}

bool IsStream(int descriptor) {
  int type = 0;
  socklen_t size = sizeof type;
  base::SystemCall(SYS_getsockopt, descriptor, SOL_SOCKET, SO_TYPE, &type, &size);
  return type == SOCK_STREAM;
}

int AfterAccept(Caller caller, int descriptor) {
  OpenedDescriptor(caller, descriptor);
  const uint16_t port = descriptor >= 0 && IsActive() ? PortOf(descriptor, SYS_getsockname) : 0;
  if (port == 0) return descriptor;
  JoinConnection(descriptor, Side::kServer, PortOf(descriptor, SYS_getpeername), port);
  Acquire(RequestsTo(port));
  return descriptor;
}

}  // namespace

RACEGATE_INTERCEPTOR(int, connect, int descriptor, const sockaddr* to, socklen_t size) {
  UsingDescriptor(RACEGATE_CALLER(), descriptor);
  const uint16_t port = IsActive() && IsStream(descriptor) ? PortIn(to, size) : 0;
  if (port != 0) Release(RequestsTo(port));
  const int result = RACEGATE_REAL(connect)(descriptor, to, size);
  if (port != 0 && (result == 0 || errno == EINPROGRESS || errno == EINTR)) {
    JoinConnection(descriptor, Side::kClient, PortOf(descriptor, SYS_getsockname), port);
  }
  return result;
}

RACEGATE_INTERCEPTOR(int, accept, int listener, sockaddr* from, socklen_t* size) {
  UsingDescriptor(RACEGATE_CALLER(), listener);
  return AfterAccept(RACEGATE_CALLER(), RACEGATE_REAL(accept)(listener, from, size));
}

RACEGATE_INTERCEPTOR(int, accept4, int listener, sockaddr* from, socklen_t* size, int flags) {
  UsingDescriptor(RACEGATE_CALLER(), listener);
  return AfterAccept(RACEGATE_CALLER(), RACEGATE_REAL(accept4)(listener, from, size, flags));
}

}  // namespace racegate::runtime
