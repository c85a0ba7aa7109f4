// io_uring. What a thread did before it submitted a request precedes what another does once it has
// seen that request's completion.

#ifndef RACEGATE_ANALYZER_RUNTIME_API_IO_URING_H_
#define RACEGATE_ANALYZER_RUNTIME_API_IO_URING_H_

#include <cstdint>

namespace racegate::runtime {

// Where the two queues of a ring are mapped.
struct RingQueues {
  uint32_t setup_flags = 0;
  const uint32_t* submission_head = nullptr;
  const uint32_t* submission_tail = nullptr;
  const uint32_t* submission_mask = nullptr;
  const char* submissions = nullptr;
  const uint32_t* completion_head = nullptr;
  const uint32_t* completion_tail = nullptr;
  const uint32_t* completion_mask = nullptr;
  const char* completions = nullptr;
};

// For a library that keeps the ring. A ring is known by its completion tail. Atomic loads of that
// in instrumented code are seen with no further call.

void RingMapped(const RingQueues& queues);
// Before any of these bytes are unmapped.
void UnmappingRings(uintptr_t begin, uintptr_t end);
// Before the kernel can see the entries from `first` up to `end`, which wrap around.
void SubmittingRequests(const RingQueues& queues, uint32_t first, uint32_t end);
// The library has read the completion tail.
void CompletionsSeen(const uint32_t* completion_tail);

// For a program that makes the system calls itself.

inline constexpr long kRingSetUpCall = 425;
inline constexpr long kRingEnterCall = 426;

// After io_uring_setup. Returns `result`.
long RingSetUp(long result, const void* parameters);
// After any shared mapping of a file.
void FileMapped(int descriptor, uint64_t offset, const void* address);
void EnteringRing(int descriptor, uint32_t to_submit, uint32_t flags);

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_API_IO_URING_H_
