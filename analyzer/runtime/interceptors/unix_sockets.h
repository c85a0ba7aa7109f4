// Unix sockets that find each other by a path or an abstract name. All of this is for use outside a
// Scope, in a process that HasOwnDescriptors.

#ifndef RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_UNIX_SOCKETS_H_
#define RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_UNIX_SOCKETS_H_

#include <sys/socket.h>

#include <cstdint>
#include <memory>

#include "analyzer/runtime/interceptors/channels.h"

namespace racegate::runtime {

// Makes the real call too.
int BindUnixSocket(int descriptor, const sockaddr* name, socklen_t size);

void ListeningOnUnixSocket(int descriptor);

struct BoundSocket;

// What is known of one real call of the program. End must follow, also if the call is cancelled.
class UnixSocketCall {
 public:
  void BeginConnect(int descriptor, const sockaddr* to, socklen_t size);
  void BeginAccept(int listener);
  // For each datagram of the call.
  void BeginSend(const sockaddr* to, socklen_t size);

  // Takes the socket that is now connected, or a negative number.
  void End(int connected);

 private:
  enum class Kind : uint8_t { kOther, kSetPeer, kConnect, kAccept };

  // Under the lock. Null if no socket of this process has the name.
  std::shared_ptr<BoundSocket> Find(int type, const sockaddr* name, socklen_t size);
  void EndConnect(Thread& thread, int connected);
  void EndAccept(Thread& thread, int connected);

  Kind kind_ = Kind::kOther;
  uint32_t unknown_names_ = 0;
  std::shared_ptr<BoundSocket> target_;
  ChannelEnds ends_;
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_INTERCEPTORS_UNIX_SOCKETS_H_
