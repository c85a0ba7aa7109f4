// A request is known by its user data. Once its completion is in the queue, what its submitter knew
// goes to every thread that reads the completion tail, as if the kernel had released that.

#include "analyzer/runtime/api/io_uring.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/engine/clocks/clock.h"
#include "analyzer/engine/clocks/timeline.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/events/events.h"
#include "analyzer/runtime/interceptors/channels.h"
#include "analyzer/runtime/shadow/sync_object.h"
#include "analyzer/runtime/sync/atomic_observers.h"
#include "analyzer/runtime/sync/edges.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

// The kernel's interface, which the headers of older systems lack.
namespace uring {

constexpr uint32_t kKernelPolls = 1 << 1;
constexpr uint32_t kWideSubmissions = 1 << 10;
constexpr uint32_t kWideCompletions = 1 << 11;
constexpr uint32_t kNoIndexes = 1 << 16;
constexpr uint32_t kEnterByIndex = 1 << 4;
constexpr uint64_t kCompletionsOffset = 0x8000000;
constexpr uint64_t kSubmissionsOffset = 0x10000000;

struct Parameters {
  struct SubmissionOffsets {
    uint32_t head, tail, mask, entries, flags, dropped, indexes, rest[3];
  };
  struct CompletionOffsets {
    uint32_t head, tail, mask, entries, overflow, completions, rest[4];
  };

  uint32_t submission_entries, completion_entries, flags, rest[7];
  SubmissionOffsets submission;
  CompletionOffsets completion;
};

struct Submission {
  static constexpr uint8_t kFileIsIndex = 1 << 0;
  static constexpr uint8_t kSilentIfSuccessful = 1 << 6;

  uint8_t operation, flags;
  int32_t descriptor;
  uint64_t operands[3], user_data, rest[3];
};

struct Completion {
  static constexpr uint32_t kMoreFollow = 1 << 1;

  uint64_t user_data;
  int32_t result;
  uint32_t flags;
};

// readv, read_fixed, poll_add, recvmsg, read, recv and read_multishot.
constexpr uint8_t kReceiving[] = {1, 4, 6, 10, 22, 27, 49};
// writev, write_fixed, sendmsg, write, send, shutdown, send_zc and sendmsg_zc.
constexpr uint8_t kSending[] = {2, 5, 9, 23, 26, 34, 47, 48};

}  // namespace uring

// All that are under way with the same user data.
struct RingRequests {
  engine::Clock submitted;
  uint32_t count = 0;
  int source = -1;  // The descriptor that the latest reads.
};

struct Ring {
  RingQueues queues;
  uint32_t next_completion = 0;
  base::HashMap<uint64_t, RingRequests> requests;
  engine::Clock completed;
  Pipe windows;  // Windows are ordered by the ring as a whole.

  // Only for a ring that the program keeps itself.
  int descriptor = -1;
  uring::Parameters parameters{};
  const uint32_t* indexes = nullptr;
  uint32_t next_submission = 0;
  engine::Clock tail_writers;
};

struct Rings {
  base::Vector<base::Owned<Ring>> all;
  // For a completion whose request is not known, such as a message from another ring.
  engine::Clock all_submitted;
};

constinit base::SpinLock rings_lock;  // Comes before that of the channels.
constinit base::Lazy<Rings> rings;
constinit std::atomic<bool> has_rings{false};
// By a hash of the address: whether it may be the tail of a queue.
constinit std::atomic<bool> tail_hints[4093];

std::atomic<bool>& TailHint(uintptr_t address) {
  return tail_hints[address % std::size(tail_hints)];
}

template <typename Matches>
Ring* FindRing(const Matches& matches) {
  const auto found = std::ranges::find_if(
      rings->all, [&](const base::Owned<Ring>& ring) { return matches(*ring); });
  return found != rings->all.end() ? found->get() : nullptr;
}

Ring* RingWithTail(uintptr_t address) {
  return FindRing(
      [&](const Ring& ring) { return Address(ring.queues.completion_tail) == address; });
}

uint32_t ReadShared(const uint32_t* word) { return __atomic_load_n(word, __ATOMIC_ACQUIRE); }

template <typename Entry>
Entry EntryAt(const char* entries, uint32_t index, bool is_wide) {
  Entry entry;
  std::memcpy(&entry, entries + index * sizeof entry * (is_wide ? 2 : 1), sizeof entry);
  return entry;
}

void NoteRequest(Thread& thread, Ring& ring, uint32_t position) {
  const RingQueues& queues = ring.queues;
  const uint32_t mask = *queues.submission_mask;
  const uint32_t index = ring.indexes != nullptr ? ring.indexes[position & mask] : position;
  const auto entry = EntryAt<uring::Submission>(
      queues.submissions, index & mask, (queues.setup_flags & uring::kWideSubmissions) != 0);
  const int descriptor =
      (entry.flags & uring::Submission::kFileIsIndex) == 0 ? entry.descriptor : -1;
  if (descriptor >= 0 && std::ranges::count(uring::kSending, entry.operation) != 0)
    SendThrough(thread, EndsOf(descriptor).out.get());
  if ((entry.flags & uring::Submission::kSilentIfSuccessful) != 0) return;
  RingRequests& requests = ring.requests[entry.user_data];
  ++requests.count;
  requests.submitted.Join(thread.timeline.Knowledge());
  requests.submitted.Join(ring.tail_writers);
  requests.source = std::ranges::count(uring::kReceiving, entry.operation) != 0 ? descriptor : -1;
}

// Ends the epoch in which the requests were noted. The ring may be null.
void EndSubmission(Thread& thread, Ring* ring) {
  rings->all_submitted.Join(thread.timeline.Knowledge());
  if (ring == nullptr) return thread.timeline.Tick();
  ReleaseSignal(thread, LockedObject(ring->windows.Ref()).Get(), Edge::kSignal);
}

void NoteCompletion(Thread& thread, Ring& ring, const uring::Completion& entry) {
  const auto found = ring.requests.find(entry.user_data);
  // Any other request may be the one that has cancelled it.
  if (found == ring.requests.end() || entry.result == -ECANCELED)
    ring.completed.Join(rings->all_submitted);
  if (found == ring.requests.end()) return;
  RingRequests& requests = found->second;
  ring.completed.Join(requests.submitted);
  if (requests.source >= 0 && entry.result >= 0)
    ReceiveFrom(thread, EndsOf(requests.source).in.get());
  if ((entry.flags & uring::Completion::kMoreFollow) == 0 && --requests.count == 0)
    ring.requests.erase(found);
}

void ReadCompletions(uintptr_t address, engine::LoadKind kind) {
  if (!TailHint(address).load(std::memory_order_relaxed)) return;
  const SyncScope thread;
  if (!thread) return;
  const std::lock_guard hold(rings_lock);
  Ring* ring = RingWithTail(address);
  if (ring == nullptr) return;
  const RingQueues& queues = ring->queues;
  const uint32_t mask = *queues.completion_mask;
  const uint32_t tail = ReadShared(queues.completion_tail);
  // Code that is not instrumented has taken some, and the kernel has overwritten those.
  if (tail - ring->next_completion > mask + 1) {
    ring->completed.Join(rings->all_submitted);
    ring->requests.clear();
    ring->next_completion = tail;
  }
  for (; ring->next_completion != tail; ++ring->next_completion) {
    NoteCompletion(*thread, *ring,
                   EntryAt<uring::Completion>(queues.completions, ring->next_completion & mask,
                                              (queues.setup_flags & uring::kWideCompletions) != 0));
  }
  events::AtomicRead(*thread, LockedObject(ring->windows.Ref()).Get(), kind);
  thread->timeline.AtomicLoad(ring->completed, kind);
}

// A kernel thread that polls the queue takes the entries at once, so they are not told apart.
void WriteSubmissionTail(uintptr_t address, bool /*releases*/) {
  if (!TailHint(address).load(std::memory_order_relaxed)) return;
  const SyncScope thread;
  if (!thread) return;
  const std::lock_guard hold(rings_lock);
  Ring* ring = FindRing([&](const Ring& each) {
    return each.descriptor >= 0 && Address(each.queues.submission_tail) == address;
  });
  if (ring == nullptr) return;
  ring->tail_writers.Join(thread->timeline.Knowledge());
  EndSubmission(*thread, ring);
}

constinit AtomicObserver ring_observer{WriteSubmissionTail, ReadCompletions};

Ring& AddRing() {
  has_rings = true;
  ObserveAtomics(ring_observer);
  return *rings->all.emplace_back(base::MakeOwned<Ring>());
}

Ring& RingOfLibrary(const RingQueues& queues) {
  Ring* ring = RingWithTail(Address(queues.completion_tail));
  if (ring == nullptr) {
    ring = &AddRing();
    ring->next_completion = ReadShared(queues.completion_head);
    TailHint(Address(queues.completion_tail)) = true;
  }
  // The library may have made its system calls through libc.
  ring->descriptor = -1;
  ring->indexes = nullptr;
  ring->queues = queues;
  return *ring;
}

}  // namespace

void RingMapped(const RingQueues& queues) {
  const Scope thread;
  if (!thread) return;
  const std::lock_guard hold(rings_lock);
  RingOfLibrary(queues);
}

void UnmappingRings(uintptr_t begin, uintptr_t end) {
  if (!has_rings) return;
  const Scope thread;
  if (!thread) return;
  const auto is_unmapped = [&](const void* part) { return Address(part) - begin < end - begin; };
  const std::lock_guard hold(rings_lock);
  std::erase_if(rings->all, [&](const base::Owned<Ring>& ring) {
    return is_unmapped(ring->queues.submission_tail) || is_unmapped(ring->queues.submissions) ||
           is_unmapped(ring->queues.completion_tail);
  });
}

void SubmittingRequests(const RingQueues& queues, uint32_t first, uint32_t end) {
  if (first == end) return;
  const SyncScope thread;
  if (!thread) return;
  const std::lock_guard hold(rings_lock);
  Ring& ring = RingOfLibrary(queues);
  for (uint32_t left = std::min(end - first, *queues.submission_mask + 1); left > 0; --left)
    NoteRequest(*thread, ring, end - left);
  EndSubmission(*thread, &ring);
}

void CompletionsSeen(const uint32_t* completion_tail) {
  ReadCompletions(Address(completion_tail), engine::LoadKind::kAcquire);
}

long RingSetUp(long result, const void* parameters) {
  const Scope thread;
  if (!thread || result < 0) return result;
  const std::lock_guard hold(rings_lock);
  // An earlier ring may still be mapped, though it has been closed.
  if (Ring* earlier = FindRing([&](const Ring& ring) { return ring.descriptor == result; }))
    earlier->descriptor = -1;
  std::erase_if(rings->all, [](const base::Owned<Ring>& ring) {
    return ring->descriptor < 0 && ring->queues.completion_tail == nullptr;
  });
  Ring& ring = AddRing();
  ring.descriptor = static_cast<int>(result);
  std::memcpy(&ring.parameters, parameters, sizeof ring.parameters);
  ring.queues.setup_flags = ring.parameters.flags;
  return result;
}

void FileMapped(int descriptor, uint64_t offset, const void* address) {
  if (!has_rings || descriptor < 0) return;
  const Scope thread;
  if (!thread) return;
  const std::lock_guard hold(rings_lock);
  Ring* ring = FindRing([&](const Ring& each) { return each.descriptor == descriptor; });
  if (ring == nullptr) return;
  const auto* bytes = static_cast<const char*>(address);
  const auto word = [&](uint32_t at) { return reinterpret_cast<const uint32_t*>(bytes + at); };
  RingQueues& queues = ring->queues;
  if (offset == uring::kSubmissionsOffset) queues.submissions = bytes;
  if (offset == 0) {
    const uring::Parameters::SubmissionOffsets& at = ring->parameters.submission;
    queues.submission_head = word(at.head);
    queues.submission_tail = word(at.tail);
    queues.submission_mask = word(at.mask);
    if ((queues.setup_flags & uring::kNoIndexes) == 0) ring->indexes = word(at.indexes);
    TailHint(Address(queues.submission_tail)) = true;
  }
  // One mapping has both queues, unless the program asks for a second.
  if (offset == uring::kCompletionsOffset || (offset == 0 && queues.completions == nullptr)) {
    const uring::Parameters::CompletionOffsets& at = ring->parameters.completion;
    queues.completion_tail = word(at.tail);
    queues.completion_mask = word(at.mask);
    queues.completions = bytes + at.completions;
    TailHint(Address(queues.completion_tail)) = true;
  }
}

void EnteringRing(int descriptor, uint32_t to_submit, uint32_t flags) {
  if (to_submit == 0) return;
  const SyncScope thread;
  if (!thread) return;
  const std::lock_guard hold(rings_lock);
  Ring* ring = FindRing([&](const Ring& each) {
    return each.descriptor == descriptor && (flags & uring::kEnterByIndex) == 0 &&
           each.queues.submissions != nullptr && each.queues.submission_tail != nullptr &&
           (each.queues.setup_flags & uring::kKernelPolls) == 0;
  });
  if (ring != nullptr) {
    const uint32_t tail = ReadShared(ring->queues.submission_tail);
    const uint32_t waiting = std::min({tail - ReadShared(ring->queues.submission_head),
                                       tail - std::exchange(ring->next_submission, tail),
                                       *ring->queues.submission_mask + 1});
    for (uint32_t left = waiting; left > 0; --left) NoteRequest(*thread, *ring, tail - left);
  }
  EndSubmission(*thread, ring);
}

}  // namespace racegate::runtime
