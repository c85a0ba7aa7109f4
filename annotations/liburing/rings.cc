// liburing, which maps its rings and makes its system calls without libc.

#include <cstddef>
#include <cstdint>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/io_uring.h"
#include "analyzer/runtime/api/memory.h"
#include "annotations/support/interpose.h"

namespace racegate::annotations {
namespace {

using runtime::Address;

// The start of `struct io_uring`. Inline functions use it, so it is the same in all of liburing 2.
struct Uring {
  struct Submissions {
    const uint32_t *head, *tail, *mask, *size, *flags, *dropped, *indexes;
    const char* entries;
    uint32_t first_unsubmitted, end_unsubmitted;
    size_t mapped_size;
    const void* mapping;
    uint32_t rest[4];
  };
  struct Completions {
    const uint32_t *head, *tail, *mask, *size, *flags, *overflow;
    const char* entries;
    size_t mapped_size;
    const void* mapping;
    uint32_t rest[4];
  };

  Submissions submissions;
  Completions completions;
  uint32_t flags;
};

runtime::RingQueues QueuesOf(const Uring& ring) {
  const auto& [submissions, completions, flags] = ring;
  return {flags,
          submissions.head,
          submissions.tail,
          submissions.mask,
          submissions.entries,
          completions.head,
          completions.tail,
          completions.mask,
          completions.entries};
}

// The ring may lie where an earlier one was.
int AfterMapping(const Uring* ring, int result) {
  constexpr uint32_t kWideSubmissions = 1 << 10;
  if (result < 0) return result;
  const auto& [submissions, completions, flags] = *ring;
  const size_t entry_size = (flags & kWideSubmissions) != 0 ? 128 : 64;
  runtime::ForgetMemory(Address(submissions.mapping), submissions.mapped_size);
  runtime::ForgetMemory(Address(completions.mapping), completions.mapped_size);
  runtime::ForgetMemory(Address(submissions.entries), *submissions.size * entry_size);
  runtime::RingMapped(QueuesOf(*ring));
  return result;
}

void BeforeUnmapping(const Uring* ring) {
  runtime::UnmappingRings(Address(ring->completions.tail), Address(ring->completions.tail + 1));
}

void BeforeSubmitting(const Uring* ring) {
  runtime::SubmittingRequests(QueuesOf(*ring), ring->submissions.first_unsubmitted,
                              ring->submissions.end_unsubmitted);
}

int AfterReaping(const Uring* ring, int result) {
  runtime::CompletionsSeen(ring->completions.tail);
  return result;
}

}  // namespace

// The arguments that mean nothing here are passed on as words, whether or not they were given.
#define RACEGATE_URING(name, version, parameters) \
  RACEGATE_INTERPOSE_VERSION("liburing", #name, "LIBURING_" version, int, name, parameters)

#define RACEGATE_URING_SUBMITS(name, version)             \
  RACEGATE_URING(name, version, (Uring * ring, long a)) { \
    BeforeSubmitting(ring);                               \
    return real_##name(ring, a);                          \
  }
#define RACEGATE_URING_REAPS(name, version, submits)                                      \
  RACEGATE_URING(name, version, (Uring * ring, long a, long b, long c, long d, long e)) { \
    if (submits) BeforeSubmitting(ring);                                                  \
    return AfterReaping(ring, real_##name(ring, a, b, c, d, e));                          \
  }

RACEGATE_URING_SUBMITS(io_uring_submit, "2.0")
RACEGATE_URING_SUBMITS(io_uring_submit_and_get_events, "2.3")
RACEGATE_URING_REAPS(io_uring_submit_and_wait, "2.0", true)
RACEGATE_URING_REAPS(io_uring_submit_and_wait_timeout, "2.2", true)
RACEGATE_URING_REAPS(io_uring_submit_and_wait_min_timeout, "2.8", true)
RACEGATE_URING_REAPS(io_uring_submit_and_wait_reg, "2.9", true)
RACEGATE_URING_REAPS(__io_uring_get_cqe, "2.0", false)
RACEGATE_URING_REAPS(io_uring_peek_batch_cqe, "2.0", false)
RACEGATE_URING_REAPS(io_uring_wait_cqes, "2.0", false)
RACEGATE_URING_REAPS(io_uring_wait_cqe_timeout, "2.0", false)
RACEGATE_URING_REAPS(io_uring_wait_cqes_min_timeout, "2.8", false)

RACEGATE_URING(io_uring_queue_init, "2.0", (unsigned size, Uring* ring, unsigned flags)) {
  return AfterMapping(ring, real_io_uring_queue_init(size, ring, flags));
}

RACEGATE_URING(io_uring_queue_init_params, "2.0", (unsigned size, Uring* ring, void* parameters)) {
  return AfterMapping(ring, real_io_uring_queue_init_params(size, ring, parameters));
}

RACEGATE_URING(io_uring_queue_init_mem, "2.5",
               (unsigned size, Uring* ring, void* parameters, void* memory, size_t bytes)) {
  return AfterMapping(ring, real_io_uring_queue_init_mem(size, ring, parameters, memory, bytes));
}

RACEGATE_URING(io_uring_queue_mmap, "2.0", (int descriptor, void* parameters, Uring* ring)) {
  return AfterMapping(ring, real_io_uring_queue_mmap(descriptor, parameters, ring));
}

RACEGATE_URING(io_uring_resize_rings, "2.9", (Uring * ring, void* parameters)) {
  BeforeUnmapping(ring);
  const int result = real_io_uring_resize_rings(ring, parameters);
  AfterMapping(ring, 0);
  return result;
}

RACEGATE_INTERPOSE_VERSION("liburing", "io_uring_queue_exit", "LIBURING_2.0", void,
                           io_uring_queue_exit, (Uring * ring)) {
  BeforeUnmapping(ring);
  real_io_uring_queue_exit(ring);
}

RACEGATE_URING(io_uring_setup, "2.3", (unsigned size, void* parameters)) {
  return static_cast<int>(runtime::RingSetUp(real_io_uring_setup(size, parameters), parameters));
}

#define RACEGATE_URING_ENTERS(name)                                                              \
  RACEGATE_URING(name, "2.3",                                                                    \
                 (int descriptor, unsigned to_submit, long a, unsigned flags, long b, long c)) { \
    runtime::EnteringRing(descriptor, to_submit, flags);                                         \
    return real_##name(descriptor, to_submit, a, flags, b, c);                                   \
  }

RACEGATE_URING_ENTERS(io_uring_enter)
RACEGATE_URING_ENTERS(io_uring_enter2)

}  // namespace racegate::annotations
