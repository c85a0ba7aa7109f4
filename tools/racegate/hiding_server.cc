#include "tools/racegate/hiding_server.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <climits>
#include <cstring>
#include <string_view>

#include "analyzer/records/hiding.h"
#include "tools/racegate/failure.h"
#include "tools/racegate/serving.h"

namespace racegate::command {

HidingServer::~HidingServer() {
  if (listener_ < 0) return;
  shutdown(listener_, SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
  close(listener_);
}

llvm::Error HidingServer::Start(const std::string& record_folder, bool every_statement) {
  if (!every_statement && !advisor_.MayHideRaces()) return llvm::Error::success();
  if (!every_statement) listener_ = ListenIn(record_folder, records::kHidingSocket, SOCK_SEQPACKET);
  if (listener_ < 0) {
    // A plain file answers nothing, and a process then takes all code for hidden.
    const std::string path = record_folder + "/" + records::kHidingSocket;
    const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return SystemFailure("cannot create " + path);
    close(file);
    return llvm::Error::success();
  }
  thread_ = StartServing(listener_, [this](int peer) { Answer(peer); });
  return llvm::Error::success();
}

void HidingServer::Answer(int peer) {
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
