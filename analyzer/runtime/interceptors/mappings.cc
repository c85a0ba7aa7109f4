// Mappings, and the waits for the children that may share them.

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdarg>
#include <optional>

#include "analyzer/base/system_call.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/api/caller.h"
#include "analyzer/runtime/api/io_uring.h"
#include "analyzer/runtime/context/blocks.h"
#include "analyzer/runtime/machine_code/machine_code.h"
#include "analyzer/runtime/memory/descriptor_lifetime.h"
#include "analyzer/runtime/memory/heap.h"
#include "analyzer/runtime/memory/shared_memory.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

namespace {

size_t WholePages(size_t size) {
  const size_t page = getpagesize();
  return (size + page - 1) / page * page;
}

// `backing` is given for a shared mapping.
void* Mapped(Caller caller, void* address, size_t size, std::optional<Backing> backing) {
  if (const Scope thread; thread && address != MAP_FAILED) {
    const uintptr_t begin = Address(address);
    Flush(*thread);
    NoteAllocation(*thread, caller, begin, size, WholePages(size), Origin::kMapping);
    if (backing && IsCheckable(begin, WholePages(size))) {
      NoteSharedMapping(begin, begin + WholePages(size), *backing,
                        StackAt(*thread->os_thread, caller));
    }
  }
  return address;
}

void Unmapping(Caller caller, const void* address, size_t size) {
  const uintptr_t begin = Address(address);
  size = WholePages(size);
  UnmappingRings(begin, begin + size);
  if (begin % getpagesize() == 0) ProtectionChanging({begin, begin + size}, PROT_NONE);
  if (const Scope thread; thread && begin % getpagesize() == 0 && IsCheckable(begin, size)) {
    // A new mapping here leaves no record for another thread's pending access to race with.
    if (IsInstrumented(caller)) CheckEveryonesPending();
    EndSharedMappings(begin, begin + size);
    NoteRelease(*thread, caller, begin, size, IsInstrumented(caller));
  }
}

std::optional<Backing> BackingFor(int flags, int file, off_t offset) {
  const Scope thread;
  if (!thread || (flags & MAP_SHARED) == 0) return std::nullopt;
  if ((flags & MAP_ANONYMOUS) != 0) return NewAnonymousBacking();
  struct stat status{};
  base::SystemCall(SYS_fstat, file, &status);
  // Each mapping of a device, such as /dev/zero, may be memory of its own.
  if (!S_ISREG(status.st_mode)) return NewAnonymousBacking();
  return Backing{Backing::Kind::kFile, status.st_dev, status.st_ino, static_cast<uint64_t>(offset)};
}

void* Map(Caller caller, void* address, size_t size, int protection, int flags, int file,
          off_t offset) {
  if ((flags & MAP_ANONYMOUS) == 0) UsingDescriptor(caller, file);
  if ((flags & MAP_FIXED) != 0) Unmapping(caller, address, size);
  const std::optional<Backing> backing = BackingFor(flags, file, offset);
  void* const result = RACEGATE_REAL(mmap)(address, size, protection, flags, file, offset);
  if (result != MAP_FAILED && !backing)
    ProtectionChanged({Address(result), Address(result) + WholePages(size)}, protection);
  if (result != MAP_FAILED && backing) FileMapped(file, offset, result);
  return Mapped(caller, result, size, backing);
}

pid_t WaitForChild(pid_t wanted, int* status, int options, rusage* usage) {
  int own_status = 0;
  if (status == nullptr) status = &own_status;
  const pid_t child = RACEGATE_REAL(wait4)(wanted, status, options, usage);
  if (child > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status))) {
    if (const Scope thread; thread) NoteReaped(child);
  }
  return child;
}

}  // namespace

RACEGATE_INTERCEPTOR(void*, mmap, void* address, size_t size, int protection, int flags, int file,
                     off_t offset) {
  return Map(RACEGATE_CALLER(), address, size, protection, flags, file, offset);
}

RACEGATE_INTERCEPTOR(void*, mmap64, void* address, size_t size, int protection, int flags, int file,
                     off_t offset) {
  return Map(RACEGATE_CALLER(), address, size, protection, flags, file, offset);
}

RACEGATE_INTERCEPTOR(int, munmap, void* address, size_t size) {
  Unmapping(RACEGATE_CALLER(), address, size);
  return RACEGATE_REAL(munmap)(address, size);
}

RACEGATE_INTERCEPTOR(void*, mremap, char* address, size_t old_size, size_t size, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  void* wanted = (flags & MREMAP_FIXED) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  const Caller caller = RACEGATE_CALLER();
  std::optional<Backing> backing;
  if (const Scope thread; thread) backing = BackingAt(Address(address));
  if ((flags & MREMAP_FIXED) != 0) Unmapping(caller, wanted, size);
  if ((flags & MREMAP_MAYMOVE) != 0) {
    Unmapping(caller, address, old_size);
  } else if (size != 0 && WholePages(size) < old_size) {
    Unmapping(caller, address + WholePages(size), old_size - WholePages(size));
  }
  void* result = RACEGATE_REAL(mremap)(address, old_size, size, flags, wanted);
  if ((flags & MREMAP_MAYMOVE) != 0) {
    result != MAP_FAILED ? Mapped(caller, result, size, backing)
                         : Mapped(caller, address, old_size, backing);
  } else if (result != MAP_FAILED && size > WholePages(old_size)) {
    if (backing) backing->offset += WholePages(old_size);
    Mapped(caller, address + WholePages(old_size), size - WholePages(old_size), backing);
  }
  return result;
}

RACEGATE_INTERCEPTOR(void*, shmat, int segment, const void* wanted, int flags) {
  void* address = RACEGATE_REAL(shmat)(segment, wanted, flags);
  shmid_ds status{};
  if (address == MAP_FAILED || shmctl(segment, IPC_STAT, &status) != 0) return address;
  return Mapped(RACEGATE_CALLER(), address, status.shm_segsz,
                Backing{Backing::Kind::kSystemV, 0, static_cast<uint64_t>(segment), 0});
}

RACEGATE_INTERCEPTOR(int, shmdt, const void* address) {
  size_t size = 0;
  if (const Scope thread; thread) size = SharedMappingEnd(Address(address)) - Address(address);
  Unmapping(RACEGATE_CALLER(), address, size);
  return RACEGATE_REAL(shmdt)(address);
}

RACEGATE_INTERCEPTOR(pid_t, wait, int* status) { return WaitForChild(-1, status, 0, nullptr); }

RACEGATE_INTERCEPTOR(pid_t, waitpid, pid_t wanted, int* status, int options) {
  return WaitForChild(wanted, status, options, nullptr);
}

RACEGATE_INTERCEPTOR(pid_t, wait3, int* status, int options, rusage* usage) {
  return WaitForChild(-1, status, options, usage);
}

RACEGATE_INTERCEPTOR(pid_t, wait4, pid_t wanted, int* status, int options, rusage* usage) {
  return WaitForChild(wanted, status, options, usage);
}

RACEGATE_INTERCEPTOR(int, waitid, idtype_t type, id_t wanted, siginfo_t* child, int options) {
  const int result = RACEGATE_REAL(waitid)(type, wanted, child, options);
  if (result == 0 && child != nullptr && child->si_code >= CLD_EXITED &&
      child->si_code <= CLD_DUMPED) {
    if (const Scope thread; thread) NoteReaped(child->si_pid);
  }
  return result;
}

}  // namespace racegate::runtime
