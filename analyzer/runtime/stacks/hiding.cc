#include "analyzer/runtime/stacks/hiding.h"

#include <sys/socket.h>

#include <optional>

#include "analyzer/base/containers.h"
#include "analyzer/base/local_sockets.h"
#include "analyzer/base/lock_free_reading.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/records/hiding.h"
#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

constinit bool races_may_be_hidden = false;

namespace {

constinit const char* hiding_folder = nullptr;
constinit const char* hiding_socket = records::kHidingSocket;
constinit base::Lazy<base::String> own_suppressions;
constinit base::SpinLock answers_lock;  // For adding.
constinit base::NumberMap answers;

// No descriptor stays open, since the program may close it or count on its number.
uint8_t AskSupervisor(const Module& module, uintptr_t instruction) {
  records::HidingQuestion question{instruction - module.bias,
                                   static_cast<uint32_t>(module.build_id.size()), 0,
                                   own_suppressions->size()};
#if defined(__aarch64__)
  question.is_aarch64 = 1;
#endif
  base::String message(reinterpret_cast<const char*>(&question), sizeof question);
  message.append(module.build_id).append(*own_suppressions).append(module.path);

  const long peer = base::ConnectInFolder(hiding_folder, hiding_socket, SOCK_SEQPACKET);
  uint8_t answer = records::Hiding::kInStack;
  if (base::UninterruptedCall(SYS_sendto, peer, message.data(), message.size(), MSG_NOSIGNAL,
                              nullptr, 0) > 0) {
    base::UninterruptedCall(SYS_read, peer, &answer, sizeof answer);
  }
  base::SystemCall(SYS_close, peer);
  return answer;
}

}  // namespace

void InitHiding(const char* folder) {
  hiding_folder = folder;
  races_may_be_hidden = base::FolderHas(folder, records::kHidingSocket);
  own_suppressions->clear();  // Makes the string while there is one thread.
}

void HideByOwnSuppressions(std::string_view text) {
  *own_suppressions = text;
  if (!races_may_be_hidden) hiding_socket = records::kOwnHidingSocket;
  races_may_be_hidden = true;
}

uint8_t HidingAt(const Module* module, uintptr_t return_address) {
  // Generated code may get any name later. A process that runs by itself has nobody to ask.
  if (module == nullptr || hiding_folder == nullptr) return records::Hiding::kInStack;
  const base::NumberMap::Key key{return_address, Address(module)};
  if (const std::optional<uint32_t> known = answers.Find(key)) return *known;
  const uint8_t answer = AskSupervisor(*module, return_address - 1);
  const std::lock_guard hold(answers_lock);
  if (!answers.Find(key)) answers.Add(key, answer);
  return answer;
}

}  // namespace racegate::runtime
