#include "analyzer/runtime/stacks/hiding.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdio>
#include <optional>

#include "analyzer/base/lock_free_reading.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/records/hiding.h"
#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

constinit bool races_may_be_hidden = false;

namespace {

constinit const char* hiding_folder = nullptr;
constinit base::SpinLock answers_lock;  // For adding.
constinit base::NumberMap answers;

long Uninterrupted(auto... arguments) {
  long result = -EINTR;
  while (result == -EINTR) result = base::SystemCall(arguments...);
  return result;
}

long OpenHidingFolder() {
  return base::SystemCall(SYS_openat, AT_FDCWD, hiding_folder, O_PATH | O_CLOEXEC);
}

// No descriptor stays open, since the program may close it or count on its number.
uint8_t AskSupervisor(const Module& module, uintptr_t instruction) {
  records::HidingQuestion question{instruction - module.bias,
                                   static_cast<uint32_t>(module.build_id.size()), 0};
#if defined(__aarch64__)
  question.is_aarch64 = 1;
#endif
  base::String message(reinterpret_cast<const char*>(&question), sizeof question);
  message.append(module.build_id).append(module.path);

  // The folder's own path may be too long for a socket's address.
  const long directory = OpenHidingFolder();
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  std::snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%ld/%s", directory,
                records::kHidingSocket);
  const long peer = base::SystemCall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  uint8_t answer = records::Hiding::kInStack;
  if (Uninterrupted(SYS_connect, peer, &address, sizeof address) == 0 &&
      Uninterrupted(SYS_sendto, peer, message.data(), message.size(), MSG_NOSIGNAL, nullptr, 0) >
          0) {
    Uninterrupted(SYS_read, peer, &answer, sizeof answer);
  }
  base::SystemCall(SYS_close, peer);
  base::SystemCall(SYS_close, directory);
  return answer;
}

}  // namespace

void InitHiding(const char* folder) {
  hiding_folder = folder;
  const long directory = OpenHidingFolder();
  races_may_be_hidden =
      base::SystemCall(SYS_faccessat, directory, records::kHidingSocket, F_OK) == 0;
  base::SystemCall(SYS_close, directory);
}

uint8_t HidingAt(const Module* module, uintptr_t return_address) {
  // Generated code may get any name later.
  if (module == nullptr) return records::Hiding::kInStack;
  const base::NumberMap::Key key{return_address, Address(module)};
  if (const std::optional<uint32_t> known = answers.Find(key)) return *known;
  const uint8_t answer = AskSupervisor(*module, return_address - 1);
  const std::lock_guard hold(answers_lock);
  if (!answers.Find(key)) answers.Add(key, answer);
  return answer;
}

}  // namespace racegate::runtime
