#include "analyzer/runtime/descriptor_lifetime.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "analyzer/base/containers.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/heap.h"
#include "analyzer/runtime/places.h"
#include "analyzer/runtime/record_file.h"
#include "analyzer/runtime/window_check.h"

namespace racegate::runtime {

namespace {

using Inode = std::pair<dev_t, ino_t>;

// Its address is the number's byte.
struct Descriptor {
  Inode file{};               // Tells when it was closed and opened again, both unseen.
  engine::Epoch closed{};     // When, unless it is open.
  engine::Epoch last_user{};  // It need not ask the kernel again, as it cannot race with itself.
};

constinit base::SpinLock descriptors_lock;  // Comes before a page's.
constinit base::Lazy<base::OrderedMap<unsigned, Descriptor>> descriptors;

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
  if (thread->HasFindings()) Flush(*thread);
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
    ForgetInWindows(thread, Address(&descriptor), Address(&descriptor) + 1);
  });
  return number;
}

std::optional<int> DescriptorAt(uintptr_t address) {
  const std::lock_guard hold(descriptors_lock);
  const auto found = std::ranges::find(*descriptors, address,
                                       [](const auto& entry) { return Address(&entry.second); });
  return found != descriptors->end() ? std::optional<int>(found->first) : std::nullopt;
}

}  // namespace racegate::runtime
