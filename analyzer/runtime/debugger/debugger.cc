// This process's side of `racegate debug`; see analyzer/records/debugging.h.

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <atomic>
#include <ctime>
#include <optional>
#include <string_view>

#include "analyzer/base/containers.h"
#include "analyzer/base/local_sockets.h"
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
using base::UninterruptedCall;
using records::Debugging;

std::optional<Debugging> Ask(long peer) {
  records::DebuggingQuestion question{static_cast<uint32_t>(SystemCall(SYS_gettid)), 0};
#if defined(__aarch64__)
  question.is_aarch64 = 1;
#endif
  base::String message(reinterpret_cast<const char*>(&question), sizeof question);
  message.append(RecordFilePath().substr(RecordFilePath().rfind('/') + 1));

  Debugging answer{};
  const bool answered = UninterruptedCall(SYS_sendto, peer, message.data(), message.size(),
                                          MSG_NOSIGNAL, nullptr, 0) > 0 &&
                        UninterruptedCall(SYS_read, peer, &answer, sizeof answer) > 0;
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
  const long peer = ConnectToSupervisor(records::kDebuggingSocket, SOCK_SEQPACKET);
  const std::optional<Debugging> answer = Ask(peer);
  if (answer == Debugging::kAwaitDebugger) AwaitDebugger(peer);
  SystemCall(SYS_close, peer);
  if (answer != Debugging::kGoOn) WatchLeaving(nullptr);
  if (answer.value_or(Debugging::kGoOn) != Debugging::kGoOn) __racegate_stop();
  ResumeWorld();
}

}  // namespace

void Debugger::ProcessStarted() {
  if (SupervisorHas(records::kDebuggingSocket)) WatchLeaving(CheckAndOfferToStop);
}

}  // namespace racegate::runtime
