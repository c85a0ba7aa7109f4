#include "tools/racegate/hiding_server.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "analyzer/records/hiding.h"
#include "tools/racegate/failure.h"

namespace racegate::command {

HidingServer::~HidingServer() {
  if (listener_ < 0) return;
  shutdown(listener_, SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
  close(listener_);
}

llvm::Error HidingServer::Start(const std::string& record_folder, bool every_statement) {
  if (!every_statement && !advisor_.MayHideRaces()) return llvm::Error::success();
  if (every_statement || !Listen(record_folder)) {
    // A plain file answers nothing, and a process then takes all code for hidden.
    const std::string path = record_folder + "/" + records::kHidingSocket;
    const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return SystemFailure("cannot create " + path);
    close(file);
    return llvm::Error::success();
  }
  // Signals are for the Supervisor, and a thread inherits its mask.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  thread_ = std::thread(&HidingServer::Serve, this);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return llvm::Error::success();
}

bool HidingServer::Listen(const std::string& record_folder) {
  // The folder's own path may be too long for a socket's address.
  const int directory = open(record_folder.c_str(), O_PATH | O_CLOEXEC);
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  std::snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", directory,
                records::kHidingSocket);
  listener_ = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  const bool listens =
      bind(listener_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      listen(listener_, SOMAXCONN) == 0;
  close(directory);
  return listens;
}

void HidingServer::Serve() {
  for (;;) {
    const int peer = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    // After a shutdown, that is EINVAL. Any other error passes, and nobody may be left waiting.
    if (peer < 0 && errno == EINVAL) return;
    if (peer < 0) continue;
    Answer(peer);
    close(peer);
  }
}

void HidingServer::Answer(int peer) {
  // A process that was stopped before it could ask must not hold up the others.
  constexpr timeval kPatience{.tv_sec = 2, .tv_usec = 0};
  setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience);
  char message[2 * PATH_MAX];
  const ssize_t size = recv(peer, message, sizeof message, 0);
  records::HidingQuestion question{};
  if (size < static_cast<ssize_t>(sizeof question)) return;
  std::memcpy(&question, message, sizeof question);
  const std::string_view rest(message + sizeof question, size - sizeof question);
  if (question.build_id_size > rest.size()) return;
  const reports::Module module{.path = std::string(rest.substr(question.build_id_size)),
                               .build_id = std::string(rest.substr(0, question.build_id_size)),
                               .processor = question.is_aarch64 != 0 ? "aarch64" : "x86_64"};
  const uint8_t answer = advisor_.Advise(symbolizer_->Code(module, question.offset));
  send(peer, &answer, sizeof answer, MSG_NOSIGNAL);
}

}  // namespace racegate::command
