#include "tools/racegate/serving.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <utility>

namespace racegate::command {
namespace {

// A process that was stopped half way must not hold up the others for good.
constexpr timeval kPatience{.tv_sec = 10, .tv_usec = 0};

void Serve(int listener, const std::function<void(int peer)>& answer) {
  for (;;) {
    const int peer = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    // After a shutdown, that is EINVAL. Any other error passes, and nobody may be left waiting.
    if (peer < 0 && errno == EINVAL) return;
    if (peer < 0) continue;
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
      setsockopt(peer, SOL_SOCKET, option, &kPatience, sizeof kPatience);
    answer(peer);
    close(peer);
  }
}

}  // namespace

int ListenIn(const std::string& folder, const char* name, int type) {
  // The folder's own path may be too long for a socket's address.
  const int directory = open(folder.c_str(), O_PATH | O_CLOEXEC);
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  std::snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", directory, name);
  const int listener = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
  const bool listens =
      bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      listen(listener, SOMAXCONN) == 0;
  close(directory);
  if (!listens) close(listener);
  return listens ? listener : -1;
}

std::thread StartServing(int listener, std::function<void(int peer)> answer) {
  // Signals are for the Supervisor, and a thread inherits its mask.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  std::thread thread(Serve, listener, std::move(answer));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

}  // namespace racegate::command
