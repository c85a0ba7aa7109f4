// Machine code that the program makes executable by itself.

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>

#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/machine_code/machine_code.h"
#include "analyzer/runtime/memory/shared_memory.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/threads/os_thread.h"

#if defined(__aarch64__)

namespace racegate::runtime {

RACEGATE_INTERCEPTOR(int, mprotect, void* address, size_t size, int protection) {
  const uintptr_t page = getpagesize();
  const records::CodeRange pages{Address(address), (Address(address) + size + page - 1) & -page};
  const bool is_valid = pages.begin % page == 0 && pages.begin < pages.end;
  bool is_shared = false;
  if (const Scope thread; thread) is_shared = BackingAt(pages.begin).has_value();
  if (is_valid) ProtectionChanging(pages, protection);
  const int result = RACEGATE_REAL(mprotect)(address, size, protection);
  if (is_valid && result == 0 && !is_shared) ProtectionChanged(pages, protection);
  return result;
}

}  // namespace racegate::runtime

#endif
