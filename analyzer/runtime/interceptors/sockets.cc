// Sockets between threads of the process. For TCP the two ports tell which ends belong together,
// and for UDP the receiver's port. unix_sockets.h has the others.

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdint>
#include <memory>
#include <span>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/interceptors/blocking.h"
#include "analyzer/runtime/interceptors/channels.h"
#include "analyzer/runtime/interceptors/unix_sockets.h"
#include "analyzer/runtime/memory/descriptor_lifetime.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

// Only the addresses are used: they name the requests to connect to a TCP port, and its listen.
constinit char ports[UINT16_MAX + 1][2];

SyncRef RequestsTo(uint16_t port) { return {Space::kModel, Address(&ports[port][0])}; }
SyncRef ListeningOn(uint16_t port) { return {Space::kModel, Address(&ports[port][1])}; }

constinit base::SpinLock udp_ports_lock;
constinit base::Lazy<base::HashMap<uint16_t, std::shared_ptr<Pipe>>> udp_ports;

// Inside a Scope.
std::shared_ptr<Pipe> DatagramsTo(uint16_t port) {
  const std::lock_guard hold(udp_ports_lock);
  std::shared_ptr<Pipe>& pipe = (*udp_ports)[port];
  if (pipe == nullptr) pipe = base::MakeShared<Pipe>();
  return pipe;
}

bool IsUnix(const sockaddr* address, socklen_t size) {
  return address != nullptr && size >= sizeof(sa_family_t) && address->sa_family == AF_UNIX;
}

// In network order; 0 if there is none. Both families keep it in the same place.
uint16_t PortIn(const sockaddr* address, socklen_t size) {
  if (address == nullptr || size < sizeof(sockaddr_in)) return 0;
  if (address->sa_family != AF_INET && address->sa_family != AF_INET6) return 0;
  return reinterpret_cast<const sockaddr_in*>(address)->sin_port;
}

// As PortIn, and 0 too unless the host is the loopback address, or "any", which means the same.
uint16_t LoopbackPortIn(const sockaddr* address, socklen_t size) {
  const auto is_local = [](uint32_t host) {
    return host == INADDR_ANY || ntohl(host) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  };
  const uint16_t port = PortIn(address, size);
  if (port == 0) return 0;
  if (address->sa_family == AF_INET)
    return is_local(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr) ? port : 0;
  if (size < sizeof(sockaddr_in6)) return 0;
  const in6_addr& host = reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr;
  const bool is_loopback = IN6_IS_ADDR_LOOPBACK(&host) || IN6_IS_ADDR_UNSPECIFIED(&host) ||
                           (IN6_IS_ADDR_V4MAPPED(&host) && is_local(host.s6_addr32[3]));
  return is_loopback ? port : 0;
}

// `call` is the number of getsockname or getpeername.
uint16_t PortOf(int descriptor, long call) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  base::SystemCall(call, descriptor, &address, &size);
  return PortIn(reinterpret_cast<const sockaddr*>(&address), size);
}

int TypeOf(int descriptor) {
  int type = 0;
  socklen_t size = sizeof type;
  base::SystemCall(SYS_getsockopt, descriptor, SOL_SOCKET, SO_TYPE, &type, &size);
  return type;
}

// After any call that may have given a UDP socket its port.
void NoteUdpPort(int descriptor) {
  const Scope thread;
  const uint16_t port = thread ? PortOf(descriptor, SYS_getsockname) : 0;
  if (port != 0)
    SetEnds(descriptor, {DatagramsTo(port), EndsOf(descriptor).out, /*has_end_of_file=*/false});
}

void NoteUdpPeer(int descriptor, uint16_t port) {
  if (const Scope thread; thread)
    SetEnds(descriptor, {nullptr, port != 0 ? DatagramsTo(port) : nullptr});
  NoteUdpPort(descriptor);
}

template <typename RealCall>
auto RunUnixCall(UnixSocketCall& call, const RealCall& real_call) {
  return Cancellable(real_call, [&] { call.End(-1); });
}

template <typename RealAccept>
int Accept(Caller caller, int listener, const RealAccept& real_accept) {
  UsingDescriptor(caller, listener);
  if (!HasOwnDescriptors()) return real_accept();
  UnixSocketCall call;
  call.BeginAccept(listener);
  const int descriptor = RunUnixCall(call, real_accept);
  call.End(descriptor);
  OpenedDescriptor(caller, descriptor);
  const uint16_t port = descriptor >= 0 ? PortOf(descriptor, SYS_getsockname) : 0;
  if (port == 0) return descriptor;
  JoinConnection(descriptor, Side::kServer, PortOf(descriptor, SYS_getpeername), port);
  Acquire(RequestsTo(port));
  return descriptor;
}

// for_each_address(visit) calls visit(address, size) for each message. The address may be null.
template <typename ForEachAddress, typename RealSend>
auto SendMessages(Caller caller, int descriptor, const ForEachAddress& for_each_address,
                  const RealSend& real_send) {
  UsingDescriptor(caller, descriptor);
  bool has_address = false;
  for_each_address([&](const void* to, socklen_t) { has_address |= to != nullptr; });
  if (!has_address || !HasOwnDescriptors() || TypeOf(descriptor) != SOCK_DGRAM) {
    Sending(descriptor);
    return real_send();
  }
  events::AboutTo({records::Operation::kSystemCall, caller});
  UnixSocketCall call;
  bool is_to_port = false;
  for_each_address([&](const void* address, socklen_t size) {
    const auto* to = static_cast<const sockaddr*>(address);
    if (to == nullptr) return Sending(descriptor);
    if (IsUnix(to, size)) return call.BeginSend(to, size);
    const uint16_t port = LoopbackPortIn(to, size);
    is_to_port |= port != 0;
    if (const Scope thread; thread && port != 0) SendThrough(*thread, DatagramsTo(port).get());
  });
  const auto result = RunUnixCall(call, real_send);
  call.End(-1);
  if (is_to_port) NoteUdpPort(descriptor);
  return result;
}

}  // namespace

RACEGATE_INTERCEPTOR(int, bind, int descriptor, const sockaddr* name, socklen_t size) {
  UsingDescriptor(RACEGATE_CALLER(), descriptor);
  if (!HasOwnDescriptors()) return RACEGATE_REAL(bind)(descriptor, name, size);
  if (IsUnix(name, size)) return BindUnixSocket(descriptor, name, size);
  const int result = RACEGATE_REAL(bind)(descriptor, name, size);
  if (result == 0 && TypeOf(descriptor) == SOCK_DGRAM) NoteUdpPort(descriptor);
  return result;
}

RACEGATE_INTERCEPTOR(int, listen, int descriptor, int backlog) {
  UsingDescriptor(RACEGATE_CALLER(), descriptor);
  if (HasOwnDescriptors()) {
    const uint16_t port = PortOf(descriptor, SYS_getsockname);
    port != 0 ? Release(ListeningOn(port)) : ListeningOnUnixSocket(descriptor);
  }
  return RACEGATE_REAL(listen)(descriptor, backlog);
}

RACEGATE_INTERCEPTOR(int, connect, int descriptor, const sockaddr* to, socklen_t size) {
  const auto real_connect = [&] { return RACEGATE_REAL(connect)(descriptor, to, size); };
  UsingDescriptor(RACEGATE_CALLER(), descriptor);
  if (!HasOwnDescriptors()) return real_connect();
  if (IsUnix(to, size)) {
    events::AboutTo({records::Operation::kSystemCall, RACEGATE_CALLER()});
    UnixSocketCall call;
    call.BeginConnect(descriptor, to, size);
    const int result = RunUnixCall(call, real_connect);
    call.End(result == 0 ? descriptor : -1);
    return result;
  }
  const int type = TypeOf(descriptor);
  const uint16_t port = type == SOCK_STREAM ? PortIn(to, size) : 0;
  if (port != 0) Release(RequestsTo(port));
  const int result = real_connect();
  if (port != 0 && (result == 0 || errno == EINPROGRESS || errno == EINTR))
    JoinConnection(descriptor, Side::kClient, PortOf(descriptor, SYS_getsockname), port);
  if (port != 0 && result == 0) Acquire(ListeningOn(port));
  if (type == SOCK_DGRAM && result == 0 && PortIn(to, size) != 0)
    NoteUdpPeer(descriptor, LoopbackPortIn(to, size));
  return result;
}

RACEGATE_INTERCEPTOR(int, accept, int listener, sockaddr* from, socklen_t* size) {
  return Accept(RACEGATE_CALLER(), listener,
                [&] { return RACEGATE_REAL(accept)(listener, from, size); });
}

RACEGATE_INTERCEPTOR(int, accept4, int listener, sockaddr* from, socklen_t* size, int flags) {
  return Accept(RACEGATE_CALLER(), listener,
                [&] { return RACEGATE_REAL(accept4)(listener, from, size, flags); });
}

RACEGATE_INTERCEPTOR(ssize_t, sendto, int descriptor, const void* data, size_t size, int flags,
                     const sockaddr* to, socklen_t to_size) {
  return SendMessages(
      RACEGATE_CALLER(), descriptor, [&](const auto& visit) { visit(to, to_size); },
      [&] { return RACEGATE_REAL(sendto)(descriptor, data, size, flags, to, to_size); });
}

RACEGATE_INTERCEPTOR(ssize_t, sendmsg, int descriptor, const msghdr* message, int flags) {
  return SendMessages(
      RACEGATE_CALLER(), descriptor,
      [&](const auto& visit) {
        if (message != nullptr) visit(message->msg_name, message->msg_namelen);
      },
      [&] { return RACEGATE_REAL(sendmsg)(descriptor, message, flags); });
}

RACEGATE_INTERCEPTOR(int, sendmmsg, int descriptor, mmsghdr* messages, unsigned count, int flags) {
  return SendMessages(
      RACEGATE_CALLER(), descriptor,
      [&](const auto& visit) {
        for (const mmsghdr& each : std::span(messages, messages != nullptr ? count : 0))
          visit(each.msg_hdr.msg_name, each.msg_hdr.msg_namelen);
      },
      [&] { return RACEGATE_REAL(sendmmsg)(descriptor, messages, count, flags); });
}

}  // namespace racegate::runtime
