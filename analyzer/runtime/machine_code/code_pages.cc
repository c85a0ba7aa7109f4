#include "analyzer/runtime/machine_code/code_pages.h"

#include <linux/membarrier.h>
#include <sys/mman.h>

#include <algorithm>

#include "analyzer/base/system_call.h"

namespace racegate::runtime {

bool Protect(records::CodeRange range, int protection) {
  const uintptr_t begin = PageDown(range.begin);
  return base::SystemCall(SYS_mprotect, begin, range.end - begin, protection) == 0;
}

void SyncInstructions(records::CodeRange range) {
  __builtin___clear_cache(std::bit_cast<char*>(range.begin), std::bit_cast<char*>(range.end));
}

uintptr_t MapNear(records::CodeRange reach, uintptr_t size) {
  constexpr uintptr_t kStep = 1 << 20;
  constexpr uintptr_t kReach = records::kBranchReach - (64 << 10);
  static constinit uintptr_t latest = 0;
  const uintptr_t lowest = PageUp(std::max(reach.end, kReach + kStep) - kReach);
  const uintptr_t end = PageDown(reach.begin + kReach);
  const auto fits = [&](uintptr_t at) { return at >= lowest && at < end && size <= end - at; };
  const auto map = [&](uintptr_t hint) {
    if (!fits(hint)) return false;
    const long mapped = base::SystemCall(SYS_mmap, hint, size, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    if (fits(mapped)) return latest = mapped, true;
    if (mapped > 0) base::SystemCall(SYS_munmap, mapped, size);
    return false;
  };
  if (map(latest - size)) return latest;
  for (uintptr_t at = PageDown(reach.begin) - size; fits(at); at -= kStep) {
    if (map(at)) return latest;
  }
  // From the far end, since the heap grows from the executable's.
  for (uintptr_t at = end - size; fits(at) && at >= reach.end; at -= kStep) {
    if (map(at)) return latest;
  }
  return 0;
}

void UnmapCode(records::CodeRange range) {
  base::SystemCall(SYS_munmap, range.begin, range.end - range.begin);
}

void SyncProcessors() {
  base::SystemCall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0);
  base::SystemCall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0);
}

}  // namespace racegate::runtime
