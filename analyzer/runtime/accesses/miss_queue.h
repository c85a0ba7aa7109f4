// The accesses of patched machine code that the filter did not take, until the runtime sees them.
//
// Such code may keep anything in any register, so a call into the runtime must save them all. Its
// stubs therefore append their misses here, and call once for a whole queue. Like a stream, the
// queue is written outside a Scope, and a flush empties and closes it.

#ifndef RACEGATE_ANALYZER_RUNTIME_ACCESSES_MISS_QUEUE_H_
#define RACEGATE_ANALYZER_RUNTIME_ACCESSES_MISS_QUEUE_H_

#include <atomic>
#include <cstdint>
#include <span>

#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

#if defined(__aarch64__)
inline constexpr bool kQueuesMisses = true;
#else
inline constexpr bool kQueuesMisses = false;
#endif

struct QueuedMiss {
  static constexpr int kShapeShift = 48;

  bool Writes() const { return (site_and_shape >> kShapeShift & 1) != 0; }

  uintptr_t address;
  uint64_t stack;           // As abi::Frame::stack.
  uint64_t site_and_shape;  // An abi::ProbeShape above the site of abi/assembly_hooks.h.
  uintptr_t link_register;
};

// A result of PushFrame, with which a trampoline numbers a frame's stack by itself.
struct KnownPush {
  uintptr_t return_address;
  uint32_t caller;
  uint32_t stack;
};

// Closed when it is zero bytes.
struct MissQueue {
  bool IsOpen() const { return taken != 0; }
  // The latest first.
  std::span<const QueuedMiss> Waiting() const {
    // Acquire: a stub orders its entry before the change of `room`.
    return {misses + room.load(std::memory_order_acquire) / sizeof(QueuedMiss),
            misses + taken / sizeof(QueuedMiss)};
  }

  // The bytes of `misses` that are free, which are its first. Only the stack context's thread
  // writes it.
  std::atomic<uint64_t> room;
  // How many more probes the trampoline serves before it sends one to the runtime, as a sample.
  uint64_t until_sample;
  const std::atomic<OsThread::State>* state;  // Nothing is queued unless it is kOutside.
  uint64_t taken;                             // From this byte on, `misses` has been dealt with.
  uint64_t module_generation;                 // That of `pushes`.
  alignas(64) QueuedMiss misses[256];
  KnownPush pushes[4096];
};

}  // namespace racegate::runtime

#endif  // RACEGATE_ANALYZER_RUNTIME_ACCESSES_MISS_QUEUE_H_
