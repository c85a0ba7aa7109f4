// The calls with which users and libraries declare things about bytes.

#include <algorithm>
#include <limits>
#include <span>

#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/context.h"
#include "analyzer/runtime/api/memory.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/api/windows.h"
#include "analyzer/runtime/context/declarations.h"
#include "analyzer/runtime/context/scratch.h"
#include "analyzer/runtime/memory/stack_memory.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

// What is declared about a live frame must not end with the frames that were there before.
void SettleStackAt(Thread& thread, uintptr_t address) {
  if (thread.os_thread->OnStack(address)) SettleStack(thread);
}

uintptr_t SaturatedEnd(uintptr_t address, uint64_t size) {
  return address + std::min(size, std::numeric_limits<uintptr_t>::max() - address);
}

void AddScratch(uintptr_t address, uint64_t size, bool owns_pointees) {
  const Scope thread;
  if (!thread || address == 0 || size == 0 || !IsCheckable(address, size)) return;
  SettleStackAt(*thread, address);
  NoteScratch(address, size, owns_pointees);
}

}  // namespace

void DescribeBuffer(Caller caller, TextId name, uintptr_t address, uint64_t element_size,
                    std::span<const size_t> shape, std::span<const size_t> strides) {
  constexpr size_t kMostAxes = 16;
  bool valid = element_size > 0 && !shape.empty() && shape.size() <= kMostAxes;
  uint64_t extent = element_size;
  for (size_t axis = 0; valid && axis < shape.size(); ++axis) {
    uint64_t along = 0;
    valid = shape[axis] > 0 && !__builtin_mul_overflow(shape[axis], strides[axis], &along);
    extent = std::max(extent, along);
  }
  if (!valid || !IsCheckable(address, extent)) {
    return ReportNote(caller,
                      "a buffer's description is ignored: it needs 1 to 16 axes, none of "
                      "them empty, an element size, and a size that fits in memory");
  }
  const Scope thread;
  if (!thread) return;
  SettleStackAt(*thread, address);
  AddBuffer(
      {name, address, element_size, {shape.begin(), shape.end()}, {strides.begin(), strides.end()}},
      extent);
}

void MarkBenign(uintptr_t address, uint64_t size, bool exception) {
  const Scope thread;
  if (!thread || size == 0) return;
  Flush(*thread);
  SettleStackAt(*thread, address);
  AddBenignMark(address, SaturatedEnd(address, size), exception);
}

void UnmarkBenign(uintptr_t address, uint64_t size, bool exception) {
  const Scope thread;
  if (!thread) return;
  // What any thread did while the mark stood is checked under it.
  CheckEveryonesPending();
  RemoveBenignMark(address, SaturatedEnd(address, size), exception);
}

void DeclareScratch(uintptr_t address, uint64_t size) { AddScratch(address, size, true); }

void DeclareScratchBytes(uintptr_t address, uint64_t size) { AddScratch(address, size, false); }

void EndScratch(uintptr_t address, uint64_t size) {
  const Scope thread;
  if (!thread) return;
  Flush(*thread);
  ForgetScratch(address, address + size);
}

}  // namespace racegate::runtime
