#include "tools/racegate/hiding_server.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <string_view>
#include <utility>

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
  const bool hides = every_statement || AdvisorFor("")->MayHideRaces();
  const char* name = hides ? records::kHidingSocket : records::kOwnHidingSocket;
  if (!every_statement) listener_ = ListenIn(record_folder, name, SOCK_SEQPACKET);
  if (listener_ < 0) {
    // A plain file answers nothing, and a process then takes all code for hidden.
    const std::string path = record_folder + "/" + name;
    const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return SystemFailure("cannot create " + path);
    close(file);
    return llvm::Error::success();
  }
  thread_ = StartServing(listener_, [this](int peer) { Answer(peer); });
  return llvm::Error::success();
}

const reports::HidingAdvisor* HidingServer::AdvisorFor(std::string_view suppressions) {
  if (const auto known = advisors_.find(suppressions); known != advisors_.end())
    return &known->second;
  auto own = llvm::expectedToOptional(reports::ParseSuppressions(suppressions, ""));
  if (!own) return nullptr;
  return &advisors_.try_emplace(std::string(suppressions), policy_, std::move(*own)).first->second;
}

void HidingServer::Answer(int peer) {
  const ssize_t size = recv(peer, nullptr, 0, MSG_PEEK | MSG_TRUNC);
  records::HidingQuestion question{};
  if (size < static_cast<ssize_t>(sizeof question)) return;
  std::string message(size, '\0');
  if (recv(peer, message.data(), message.size(), 0) != size) return;
  std::memcpy(&question, message.data(), sizeof question);
  const llvm::StringRef rest = llvm::StringRef(message).drop_front(sizeof question);
  const llvm::StringRef after_id = rest.substr(question.build_id_size);
  const reports::HidingAdvisor* advisor =
      AdvisorFor(after_id.take_front(question.suppressions_size));
  if (question.build_id_size > rest.size() || advisor == nullptr) return;
  const reports::Module module{.path = after_id.substr(question.suppressions_size).str(),
                               .build_id = rest.take_front(question.build_id_size).str(),
                               .processor = question.is_aarch64 != 0 ? "aarch64" : "x86_64"};
  const uint8_t answer = advisor->Advise(symbolizer_->Code(module, question.offset));
  send(peer, &answer, sizeof answer, MSG_NOSIGNAL);
}

}  // namespace racegate::command
