// This process's side of `racegate debug`; see analyzer/records/debugging.h.

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <atomic>
#include <cstdio>
#include <ctime>
#include <optional>
#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/base/system_call.h"
#include "analyzer/records/debugging.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/events/subscribers.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/records/supervisor.h"
#include "analyzer/runtime/threads/os_thread.h"

extern "C" {
__attribute__((
    visibility("default"))) constinit racegate::records::DebuggerLink __racegate_debugger_link{};

__attribute__((visibility("default"), noinline)) void __racegate_stop() { asm volatile(""); }
}

namespace racegate::runtime {

namespace {

using base::SystemCall;
using records::Debugging;

long Retried(auto... arguments) {
  long result = -EINTR;
  while (result == -EINTR) result = SystemCall(arguments...);
  return result;
}

long OpenRecordFolder() {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a whole C string.
  return SystemCall(SYS_openat, AT_FDCWD, SupervisorFolder().data(), O_PATH | O_CLOEXEC);
}

std::optional<Debugging> Ask(long peer) {
  records::DebuggingQuestion question{static_cast<uint32_t>(SystemCall(SYS_gettid)), 0};
#if defined(__aarch64__)
  question.is_aarch64 = 1;
#endif
  base::String message(reinterpret_cast<const char*>(&question), sizeof question);
  message.append(RecordFilePath().substr(RecordFilePath().rfind('/') + 1));

  // The folder's own path may be too long for a socket's address.
  const long directory = OpenRecordFolder();
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  std::snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%ld/%s", directory,
                records::kDebuggingSocket);
  Debugging answer{};
  const bool answered =
      Retried(SYS_connect, peer, &address, sizeof address) == 0 &&
      Retried(SYS_sendto, peer, message.data(), message.size(), MSG_NOSIGNAL, nullptr, 0) > 0 &&
      Retried(SYS_read, peer, &answer, sizeof answer) > 0;
  SystemCall(SYS_close, directory);
  return answered ? std::optional(answer) : std::nullopt;
}

void AwaitDebugger(long peer) {
  for (pollfd closed{static_cast<int>(peer), POLLIN, 0};
       std::atomic_ref(__racegate_debugger_link.attached).load() == 0 && closed.revents == 0;) {
    timespec moment{.tv_sec = 0, .tv_nsec = 10'000'000};
    SystemCall(SYS_ppoll, &closed, 1, &moment, nullptr, 0);
  }
}

// An access is announced before it is made. So its thread finds the race there, if nothing is left
// pending.
void CheckAndOfferToStop(Thread& thread) {
  if (thread.has_pending) CheckPending(thread);
  if (!TakeNewsOfThisThread()) return;
  // The others must not run on, or end the process, while the debugger starts.
  StopWorld();
  if (const Module* runtime = FindModule(reinterpret_cast<uintptr_t>(&Ask))) {
    __racegate_debugger_link.runtime_begin = runtime->begin;
    __racegate_debugger_link.runtime_end = runtime->end;
  }
  // Yama lets only a process's ancestors attach to it, and those that it names, with their
  // children.
  SystemCall(SYS_prctl, PR_SET_PTRACER, long{SupervisorId()}, 0L, 0L, 0L);
  const long peer = SystemCall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  const std::optional<Debugging> answer = Ask(peer);
  if (answer == Debugging::kAwaitDebugger) AwaitDebugger(peer);
  SystemCall(SYS_close, peer);
  if (answer != Debugging::kGoOn) WatchLeaving(nullptr);
  if (answer.value_or(Debugging::kGoOn) != Debugging::kGoOn) __racegate_stop();
  ResumeWorld();
}

}  // namespace

void Debugger::ProcessStarted() {
  if (SupervisorFolder().empty()) return;
  const long directory = OpenRecordFolder();
  if (SystemCall(SYS_faccessat, directory, records::kDebuggingSocket, F_OK) == 0)
    WatchLeaving(CheckAndOfferToStop);
  SystemCall(SYS_close, directory);
}

}  // namespace racegate::runtime
