#include "analyzer/runtime/interceptors/channels.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/records/schedule.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/sync.h"
#include "analyzer/runtime/events/turns.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/shadow/object_endings.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/sync/edges.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

using FileId = std::pair<dev_t, ino_t>;

struct Endpoint {
  FileId file;  // Tells when the descriptor was closed and reused behind our back.
  std::shared_ptr<Pipe> in;
  std::shared_ptr<Pipe> out;
  bool has_end_of_file = true;
};

constinit base::SpinLock endpoints_lock;
constinit base::Lazy<base::OrderedMap<unsigned, Endpoint>> endpoints;
// Named pipes, and those that the process was given. Any may be opened again, so they stay.
constinit base::Lazy<base::OrderedMap<FileId, std::shared_ptr<Pipe>>> found_pipes;

// The end of a connection that was made first. The other may be in another process and never come,
// so they are kept by the client's port, which bounds their number.
struct FirstEnd {
  Side side;
  uint16_t server_port;
  Endpoint endpoint;
};
constinit base::Lazy<base::HashMap<uint16_t, FirstEnd>> first_ends;

struct stat StatusOf(int descriptor) {
  struct stat status{};
  base::SystemCall(SYS_fstat, descriptor, &status);
  return status;
}

FileId IdOf(const struct stat& status) { return {status.st_dev, status.st_ino}; }

// Null if the descriptor is no channel.
std::shared_ptr<Pipe> PipeOf(int descriptor, std::shared_ptr<Pipe> Endpoint::* direction,
                             bool is_queue = false) {
  const struct stat status = StatusOf(descriptor);
  const std::lock_guard hold(endpoints_lock);
  if (const auto found = endpoints->find(descriptor); found != endpoints->end()) {
    if (found->second.file == IdOf(status)) return found->second.*direction;
    endpoints->erase(found);
  }
  if (!S_ISFIFO(status.st_mode) && !(is_queue && S_ISREG(status.st_mode))) return nullptr;
  const auto same_file = std::ranges::find(*endpoints, IdOf(status),
                                           [](const auto& entry) { return entry.second.file; });
  std::shared_ptr<Pipe>& pipe =
      same_file != endpoints->end() ? same_file->second.in : (*found_pipes)[IdOf(status)];
  if (pipe == nullptr) pipe = base::MakeShared<Pipe>();
  (*endpoints)[descriptor] = {IdOf(status), pipe, pipe};
  return pipe;
}

bool IsKnownChannel(int descriptor) {
  const Scope thread;
  if (!thread) return false;
  const std::lock_guard hold(endpoints_lock);
  return endpoints->contains(descriptor);
}

void AboutToUseChannel(int descriptor) {
  if (events::IsScheduled() && IsKnownChannel(descriptor))
    events::AboutTo({records::Operation::kSystemCall});
}

}  // namespace

Pipe::~Pipe() { EndObject(*this_os_thread.thread, LockedObject(Ref())); }

ChannelEnds EndsOf(int descriptor) {
  const FileId file = IdOf(StatusOf(descriptor));
  const std::lock_guard hold(endpoints_lock);
  const auto found = endpoints->find(descriptor);
  if (found == endpoints->end() || found->second.file != file) return {};
  return {found->second.in, found->second.out, found->second.has_end_of_file};
}

void SetEnds(int descriptor, const ChannelEnds& ends) {
  const FileId file = IdOf(StatusOf(descriptor));
  const std::lock_guard hold(endpoints_lock);
  (*endpoints)[descriptor] = {file, ends.in, ends.out, ends.has_end_of_file};
}

void SendThrough(Thread& thread, const Pipe* pipe) {
  if (pipe == nullptr || thread.ignoring_sync != 0) return;
  Flush(thread);
  for (const std::shared_ptr<Pipe>& each : pipe->alternatives)
    ReleaseSignal(thread, LockedObject(each->Ref()).Get(), Edge::kSignal);
  ReleaseSignal(thread, LockedObject(pipe->Ref()).Get(), Edge::kSignal);
}

void ReceiveFrom(Thread& thread, const Pipe* pipe) {
  if (pipe == nullptr || thread.ignoring_sync != 0) return;
  Flush(thread);
  for (const std::shared_ptr<Pipe>& each : pipe->alternatives)
    AcquireSignal(thread, LockedObject(each->Ref()).Get(), Edge::kSignal, /*claimed=*/false);
  AcquireSignal(thread, LockedObject(pipe->Ref()).Get(), Edge::kSignal, /*claimed=*/false);
}

bool HasOwnDescriptors() { return IsActive() && OwnsRecordFile(); }

void ConnectDescriptors(int first, int second) {
  if (!HasOwnDescriptors()) return;
  const Scope thread;
  if (!thread) return;
  const struct stat status = StatusOf(first);
  const FileId second_file = IdOf(StatusOf(second));
  const auto there = base::MakeShared<Pipe>();
  const auto back = S_ISSOCK(status.st_mode) ? base::MakeShared<Pipe>() : there;
  const std::lock_guard hold(endpoints_lock);
  (*endpoints)[first] = {IdOf(status), back, there};
  (*endpoints)[second] = {second_file, there, back};
}

void JoinConnection(int descriptor, Side side, uint16_t client_port, uint16_t server_port) {
  if (!HasOwnDescriptors()) return;
  const Scope thread;
  if (!thread) return;
  const FileId file = IdOf(StatusOf(descriptor));
  const std::lock_guard hold(endpoints_lock);
  Endpoint& own = (*endpoints)[descriptor];
  // A connection that does not block may be asked for twice.
  if (own.file == file) return;
  const auto first = first_ends->extract(client_port);
  if (first && first.mapped().side != side && first.mapped().server_port == server_port) {
    own = {file, first.mapped().endpoint.out, first.mapped().endpoint.in};
  } else {
    own = {file, base::MakeShared<Pipe>(), base::MakeShared<Pipe>()};
    first_ends->try_emplace(client_port, FirstEnd{side, server_port, own});
  }
}

void UsingMessageQueue(int descriptor) {
  if (const Scope thread; thread) PipeOf(descriptor, &Endpoint::in, /*is_queue=*/true);
}

void CopyDescriptor(int original, int copy) {
  if (!HasOwnDescriptors()) return;
  const Scope thread;
  if (!thread) return;
  const std::lock_guard hold(endpoints_lock);
  if (const auto found = endpoints->find(original); found != endpoints->end()) {
    (*endpoints)[copy] = found->second;
  }
}

void ClosingChannels(unsigned first, unsigned last) {
  if (!HasOwnDescriptors()) return;
  const Scope thread;
  if (!thread) return;
  base::Vector<std::pair<unsigned, Endpoint>> closed;
  {
    const std::lock_guard hold(endpoints_lock);
    for (auto at = endpoints->lower_bound(first); at != endpoints->end() && at->first <= last;) {
      closed.emplace_back(std::move(*at));
      at = endpoints->erase(at);
    }
  }
  for (const auto& [descriptor, endpoint] : closed) {
    const struct stat status = StatusOf(static_cast<int>(descriptor));
    const bool only_reads =
        (base::SystemCall(SYS_fcntl, descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY;
    const bool has_other_end =
        endpoint.has_end_of_file && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
    if (IdOf(status) == endpoint.file && has_other_end && !only_reads) {
      SendThrough(*thread, endpoint.out.get());
    }
  }
}

void Sending(int descriptor) {
  AboutToUseChannel(descriptor);
  if (const Scope thread; thread) SendThrough(*thread, PipeOf(descriptor, &Endpoint::out).get());
}

void Received(int descriptor) {
  AboutToUseChannel(descriptor);
  if (const Scope thread; thread) ReceiveFrom(*thread, PipeOf(descriptor, &Endpoint::in).get());
}

void SendingThroughStream(const FILE* stream) {
  if (IsKnownChannel(stream->_fileno)) Sending(stream->_fileno);
}

void ReceivedFromStream(const FILE* stream) {
  if (IsKnownChannel(stream->_fileno)) Received(stream->_fileno);
}

}  // namespace racegate::runtime
