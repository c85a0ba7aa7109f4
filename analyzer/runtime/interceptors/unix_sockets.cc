// A client has no name, so nothing tells which one an accepted socket belongs to. But the kernel
// hands connections out in the order in which they came. Calls on one listener therefore take
// turns, which keeps that order known. One that has waited too long for its turn goes ahead, and
// the connections that it may have overtaken then share their edges.

#include "analyzer/runtime/interceptors/unix_sockets.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cstddef>
#include <ctime>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

// As a pipe it carries a datagram socket's messages, or a listener's call of listen.
struct BoundSocket : Pipe {
  struct Connection {
    std::shared_ptr<Pipe> request = base::MakeShared<Pipe>();
    std::shared_ptr<Pipe> to_server = base::MakeShared<Pipe>();
    std::shared_ptr<Pipe> to_client = base::MakeShared<Pipe>();
  };

  // An accept that is under way may have taken the first connection, and not yet said so.
  bool IsHandingOut() const { return accepts != 0 && unaccepted != 0; }

  void DropConnection() {
    if (--unaccepted != 0) return;
    backlog.clear();
    is_order_lost = false;
  }

  base::Vector<Connection> backlog;  // Those from this process.
  uint32_t unaccepted = 0;           // Its size, unless the order is lost.
  bool is_order_lost = false;
  // The calls that are under way.
  uint32_t connects = 0;
  uint32_t accepts = 0;
};

namespace {

// Another process may be the one that accepts.
constexpr size_t kLongestBacklog = 4096;

constinit base::SpinLock unix_sockets_lock;  // Comes before that of the channels.
constinit base::Lazy<base::OrderedMap<base::String, std::weak_ptr<BoundSocket>>> bound_sockets;
// Calls that are under way to a name which was not ours as they began. A bind waits for them.
constinit uint32_t calls_to_unknown_names = 0;

int SocketOption(int descriptor, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  base::SystemCall(SYS_getsockopt, descriptor, SOL_SOCKET, option, &value, &size);
  return value;
}

// Empty if it names nothing. A path stands for its file, and each type has abstract names of its
// own.
base::String KeyOf(int type, const sockaddr* name, socklen_t size) {
  constexpr size_t kPathAt = offsetof(sockaddr_un, sun_path);
  if (size <= kPathAt || size > sizeof(sockaddr_un)) return {};
  const base::String path(reinterpret_cast<const char*>(name) + kPathAt, size - kPathAt);
  if (path[0] == '\0') return static_cast<char>(type) + path;
  struct stat status{};
  if (base::SystemCall(SYS_newfstatat, AT_FDCWD, path.c_str(), &status, 0) != 0) return {};
  const uint64_t file[] = {0, status.st_dev, status.st_ino};
  return {reinterpret_cast<const char*>(file), sizeof file};
}

// Calls act(thread, whether it must go ahead) under the lock, until that returns true.
template <typename Act>
bool ActInTurn(const Act& act) {
  constexpr int kMostPauses = 1000;
  constexpr timespec kPause{.tv_sec = 0, .tv_nsec = 100'000};
  for (int pauses = 0;; ++pauses) {
    {
      const Scope thread;
      if (!thread) return false;
      const std::lock_guard hold(unix_sockets_lock);
      if (act(*thread, pauses == kMostPauses)) return true;
    }
    base::SystemCall(SYS_nanosleep, &kPause, nullptr);
  }
}

void NoteBound(int descriptor) {
  // The kernel may have chosen the name.
  sockaddr_un name{};
  socklen_t size = sizeof name;
  base::SystemCall(SYS_getsockname, descriptor, &name, &size);
  const int type = SocketOption(descriptor, SO_TYPE);
  const base::String key =
      KeyOf(type, reinterpret_cast<const sockaddr*>(&name), std::min<socklen_t>(size, sizeof name));
  ChannelEnds ends = EndsOf(descriptor);
  // One of a pair has its channel already.
  if (key.empty() || ends.in != nullptr) return;
  const auto socket = base::MakeShared<BoundSocket>();
  socket->is_bound_socket = true;
  std::erase_if(*bound_sockets, [](const auto& entry) { return entry.second.expired(); });
  (*bound_sockets)[key] = socket;
  SetEnds(descriptor, {socket, ends.out, /*has_end_of_file=*/false});
}

std::shared_ptr<BoundSocket> BoundSocketOf(int descriptor) {
  const std::shared_ptr<Pipe> in = EndsOf(descriptor).in;
  return in != nullptr && in->is_bound_socket ? std::static_pointer_cast<BoundSocket>(in) : nullptr;
}

bool HasPeerInThisProcess(int descriptor) {
  ucred peer{};
  socklen_t size = sizeof peer;
  base::SystemCall(SYS_getsockopt, descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid == base::SystemCall(SYS_getpid);
}

}  // namespace

int BindUnixSocket(int descriptor, const sockaddr* name, socklen_t size) {
  const auto real_bind = RACEGATE_REAL(bind);
  int result = 0;
  const bool is_done = ActInTurn([&](Thread&, bool must) {
    if (calls_to_unknown_names != 0 && !must) return false;
    result = real_bind(descriptor, name, size);
    if (result == 0) NoteBound(descriptor);
    return true;
  });
  return is_done ? result : real_bind(descriptor, name, size);
}

void ListeningOnUnixSocket(int descriptor) {
  if (const Scope thread; thread) SendThrough(*thread, BoundSocketOf(descriptor).get());
}

std::shared_ptr<BoundSocket> UnixSocketCall::Find(int type, const sockaddr* name, socklen_t size) {
  const auto found = bound_sockets->find(KeyOf(type, name, size));
  std::shared_ptr<BoundSocket> socket =
      found != bound_sockets->end() ? found->second.lock() : nullptr;
  if (socket == nullptr) ++unknown_names_, ++calls_to_unknown_names;
  return socket;
}

void UnixSocketCall::BeginConnect(int descriptor, const sockaddr* to, socklen_t size) {
  const int type = SocketOption(descriptor, SO_TYPE);
  ActInTurn([&](Thread& thread, bool must) {
    target_ = Find(type, to, size);
    if (type == SOCK_DGRAM) kind_ = Kind::kSetPeer;
    if (target_ == nullptr || type == SOCK_DGRAM) return true;
    BoundSocket& listener = *target_;
    const bool is_busy = listener.connects != 0 || listener.IsHandingOut();
    if (is_busy && !listener.is_order_lost && !must) return false;
    listener.is_order_lost |=
        (is_busy && listener.unaccepted != 0) || listener.unaccepted == kLongestBacklog;
    if (!listener.is_order_lost) listener.backlog.emplace_back();
    ++listener.unaccepted;
    ++listener.connects;
    kind_ = Kind::kConnect;
    ends_ = {listener.backlog.back().to_client, listener.backlog.back().to_server};
    SendThrough(thread, listener.backlog.back().request.get());
    return true;
  });
}

void UnixSocketCall::BeginAccept(int listener) {
  ActInTurn([&](Thread&, bool must) {
    target_ = BoundSocketOf(listener);
    if (target_ == nullptr) return true;
    if (target_->IsHandingOut() && !target_->is_order_lost && !must) return false;
    target_->is_order_lost |= target_->IsHandingOut();
    ++target_->accepts;
    kind_ = Kind::kAccept;
    return true;
  });
}

void UnixSocketCall::BeginSend(const sockaddr* to, socklen_t size) {
  ActInTurn([&](Thread& thread, bool) {
    SendThrough(thread, Find(SOCK_DGRAM, to, size).get());
    return true;
  });
}

void UnixSocketCall::End(int connected) {
  if (kind_ == Kind::kOther && unknown_names_ == 0) return;
  ActInTurn([&](Thread& thread, bool) {
    calls_to_unknown_names -= std::exchange(unknown_names_, 0);
    if (kind_ == Kind::kConnect) EndConnect(thread, connected);
    if (kind_ == Kind::kAccept) EndAccept(thread, connected);
    if (kind_ == Kind::kSetPeer && connected >= 0)
      SetEnds(connected, {EndsOf(connected).in, target_, /*has_end_of_file=*/false});
    target_ = nullptr;
    ends_ = {};
    return true;
  });
}

void UnixSocketCall::EndConnect(Thread& thread, int connected) {
  BoundSocket& listener = *target_;
  --listener.connects;
  if (connected >= 0) {
    SetEnds(connected, ends_);
    return ReceiveFrom(thread, &listener);
  }
  if (!listener.is_order_lost) {
    std::erase_if(listener.backlog,
                  [&](const BoundSocket::Connection& each) { return each.to_client == ends_.in; });
  }
  if (listener.unaccepted != 0) listener.DropConnection();
}

void UnixSocketCall::EndAccept(Thread& thread, int connected) {
  BoundSocket& listener = *target_;
  --listener.accepts;
  if (connected < 0 || listener.unaccepted == 0 || !HasPeerInThisProcess(connected)) return;
  BoundSocket::Connection accepted;
  if (listener.is_order_lost) {
    for (const BoundSocket::Connection& each : listener.backlog) {
      accepted.request->alternatives.push_back(each.request);
      accepted.to_server->alternatives.push_back(each.to_server);
      accepted.to_client->alternatives.push_back(each.to_client);
    }
  } else {
    accepted = listener.backlog.front();
    listener.backlog.erase(listener.backlog.begin());
  }
  listener.DropConnection();
  SetEnds(connected, {accepted.to_server, accepted.to_client});
  ReceiveFrom(thread, accepted.request.get());
}

}  // namespace racegate::runtime
