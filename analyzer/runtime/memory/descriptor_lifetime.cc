#include "analyzer/runtime/memory/descriptor_lifetime.h"

#include <sys/stat.h>

#include <optional>

#include "analyzer/abi/abi.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/engine/clocks/epoch.h"
#include "analyzer/records/format.h"
#include "analyzer/runtime/accesses/checks.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/accesses/pending.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/context/descriptors.h"
#include "analyzer/runtime/memory/heap.h"
#include "analyzer/runtime/records/record_file.h"
#include "analyzer/runtime/stacks/places.h"
#include "analyzer/runtime/threads/os_thread.h"
#include "analyzer/runtime/threads/thread.h"

namespace racegate::runtime {

namespace {

constinit thread_local Caller wrapped_opener{};

std::optional<Inode> InodeOf(unsigned number) {
  struct stat status{};
  if (base::SystemCall(SYS_fstat, number, &status) != 0) return std::nullopt;
  return Inode{status.st_dev, status.st_ino};
}

bool CountsOnDescriptor(const Thread& thread, Caller caller, abi::Access access) {
  return IsInstrumented(caller) && !IsIgnoring(thread, access);
}

void AccessDescriptor(Thread& thread, Caller caller, const Descriptor& descriptor,
                      records::AccessKind kind) {
  CheckNow(thread, SiteAt(*thread.os_thread, caller, kind, 0), {Address(&descriptor), 1});
}

void StartAfresh(Thread& thread, Descriptor& descriptor, Inode file) {
  descriptor = {.file = file};
  ForgetBytes(thread, Address(&descriptor), Address(&descriptor) + 1);
}

// `file` is what the number stands for now, if anything.
void NoticeReopening(Thread& thread, Descriptor& descriptor, std::optional<Inode> file) {
  if (file && (descriptor.closed != engine::Epoch{} || file != descriptor.file))
    StartAfresh(thread, descriptor, *file);
}

void CloseDescriptor(Thread& thread, Caller caller, Descriptor& descriptor,
                     std::optional<Inode> file) {
  NoticeReopening(thread, descriptor, file);
  if (CountsOnDescriptor(thread, caller, abi::Access::kWrite)) {
    AccessDescriptor(thread, caller, descriptor, records::AccessKind::kFree);
  } else {
    StartAfresh(thread, descriptor, {});
  }
  descriptor.closed = thread.timeline.Now();
}

template <typename Change>
void ChangeDescriptors(const Change& change) {
  const Scope thread;
  if (!thread) return;
  {
    const std::lock_guard hold(descriptors_lock);
    change(*thread);
  }
  if (thread->has_findings) Flush(*thread);
}

// The child of a vfork shares the table but not the descriptors.
bool OwnsDescriptors() { return IsActive() && OwnsRecordFile(); }

}  // namespace

void UsingDescriptor(Caller caller, int number) {
  if (number < 0 || !IsInstrumented(caller)) return;
  ChangeDescriptors([&](Thread& thread) {
    Descriptor& descriptor = (*descriptors)[number];
    if (descriptor.last_user != thread.Id() || descriptor.closed != engine::Epoch{})
      NoticeReopening(thread, descriptor, InodeOf(number));
    descriptor.last_user = thread.Id();
    if (CountsOnDescriptor(thread, caller, abi::Access::kRead))
      AccessDescriptor(thread, caller, descriptor, records::AccessKind::kRead);
  });
}

void ClosingDescriptor(Caller caller, int number) {
  if (number < 0 || !OwnsDescriptors()) return;
  const std::optional<Inode> file = InodeOf(number);
  ChangeDescriptors([&](Thread& thread) {
    if (file || descriptors->contains(number))
      CloseDescriptor(thread, caller, (*descriptors)[number], file);
  });
}

void ClosingDescriptorRange(Caller caller, unsigned first, unsigned last) {
  if (!OwnsDescriptors()) return;
  ChangeDescriptors([&](Thread& thread) {
    for (auto at = descriptors->lower_bound(first); at != descriptors->end() && at->first <= last;
         ++at) {
      if (const std::optional<Inode> file = InodeOf(at->first))
        CloseDescriptor(thread, caller, at->second, file);
    }
  });
}

OpeningFor::OpeningFor(Caller caller) { wrapped_opener = caller; }
OpeningFor::~OpeningFor() { wrapped_opener = {}; }

int OpenedDescriptor(Caller caller, int number) {
  if (number < 0 || !OwnsDescriptors()) return number;
  if (wrapped_opener != Caller{}) caller = wrapped_opener;
  ChangeDescriptors([&](Thread& thread) {
    const auto found = descriptors->find(number);
    if (found == descriptors->end()) return;
    Descriptor& descriptor = found->second;
    const Inode file = InodeOf(number).value_or(Inode{});
    const engine::Epoch closed = descriptor.closed;
    // A use that does not follow this call is meant for the old file. If the close precedes this
    // call, it is the better witness of that.
    if (closed == engine::Epoch{} || !CountsOnDescriptor(thread, caller, abi::Access::kWrite)) {
      StartAfresh(thread, descriptor, file);
    } else if (thread.timeline.Knowledge().Real().Knows(closed)) {
      descriptor = {.file = file};
    } else {
      StartAfresh(thread, descriptor, file);
      AccessDescriptor(thread, caller, descriptor, records::AccessKind::kAllocate);
    }
    // Under another schedule, a window would have got another number.
    NoteReuse(thread, Address(&descriptor), Address(&descriptor) + 1);
  });
  return number;
}

}  // namespace racegate::runtime
