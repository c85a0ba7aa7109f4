#include "analyzer/runtime/modules/import_slots.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "analyzer/base/system_call.h"
#include "analyzer/runtime/api/caller.h"

namespace racegate::runtime {

void WriteSlot(const Module& module, void** slot, void* value) {
  const uintptr_t page_size = getpagesize();
  const uintptr_t page = Address(slot) & -page_size;
  bool is_writable = false;
  bool is_protected = false;
  for (const Elf64_Phdr& segment : SegmentsOf(module)) {
    const uintptr_t begin = module.bias + segment.p_vaddr;
    const uintptr_t end = begin + segment.p_memsz;
    is_writable |= segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0 &&
                   Address(slot) >= begin && Address(slot) < end;
    is_protected |=
        segment.p_type == PT_GNU_RELRO && page >= (begin & -page_size) && page < (end & -page_size);
  }
  if (!is_writable || (is_protected && base::SystemCall(SYS_mprotect, page, page_size,
                                                        PROT_READ | PROT_WRITE) != 0))
    return;
  *slot = value;
  if (is_protected) base::SystemCall(SYS_mprotect, page, page_size, PROT_READ);
}

}  // namespace racegate::runtime
