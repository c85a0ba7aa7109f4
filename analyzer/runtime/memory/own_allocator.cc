#include "analyzer/runtime/memory/own_allocator.h"

#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <optional>
#include <utility>

#include "analyzer/abi/abi.h"
#include "analyzer/base/containers.h"
#include "analyzer/engine/clocks/clock.h"
#include "analyzer/engine/clocks/timeline.h"
#include "analyzer/runtime/accesses/flush.h"
#include "analyzer/runtime/accesses/stack_context.h"
#include "analyzer/runtime/api/loader.h"
#include "analyzer/runtime/api/process.h"
#include "analyzer/runtime/context/blocks.h"
#include "analyzer/runtime/memory/heap.h"
#include "analyzer/runtime/modules/entry_patch.h"
#include "analyzer/runtime/modules/real.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/stacks/frames.h"
#include "analyzer/runtime/threads/os_thread.h"

namespace racegate::runtime {

// For a thread that has been in an instrumented allocator.
struct AllocatorOrder {
  std::optional<engine::Timeline> outside;  // The thread's, while it is in there.
  engine::Clock knowledge;                  // What it knew when it last left.
};

namespace {

// Where a function has its block and its size.
enum class Form : uint8_t {
  kSize,            // malloc
  kSecondSize,      // memalign
  kProduct,         // calloc
  kThroughPointer,  // posix_memalign
  kResize,          // realloc
  kResizeProduct,   // reallocarray
  kRelease,         // free
};

struct AllocatorFunction {
  const char* name;
  Form form;

  bool IsOperator() const { return name[0] == '_'; }
};

#define RACEGATE_OPERATORS(make, release)                                                   \
  {make "m", Form::kSize}, {make "mRKSt9nothrow_t", Form::kSize},                           \
      {make "mSt11align_val_t", Form::kSize},                                               \
      {make "mSt11align_val_tRKSt9nothrow_t", Form::kSize}, {release "Pv", Form::kRelease}, \
      {release "Pvm", Form::kRelease}, {release "PvRKSt9nothrow_t", Form::kRelease},        \
      {release "PvSt11align_val_t", Form::kRelease},                                        \
      {release "PvmSt11align_val_t", Form::kRelease}, {                                     \
    release "PvSt11align_val_tRKSt9nothrow_t", Form::kRelease                               \
  }

constexpr AllocatorFunction kAllocatorFunctions[] = {
    {"malloc", Form::kSize},
    {"valloc", Form::kSize},
    {"aligned_alloc", Form::kSecondSize},
    {"memalign", Form::kSecondSize},
    {"calloc", Form::kProduct},
    {"posix_memalign", Form::kThroughPointer},
    {"realloc", Form::kResize},
    {"reallocarray", Form::kResizeProduct},
    {"free", Form::kRelease},
    RACEGATE_OPERATORS("_Znw", "_Zdl"),
    RACEGATE_OPERATORS("_Zna", "_Zda"),
};
constexpr size_t kAllocatorFunctionCount = std::size(kAllocatorFunctions);

// No function takes more, or anything but words.
using AllocatorEntry = uintptr_t (*)(uintptr_t, uintptr_t, uintptr_t);

// Written before its function is redirected, and never after.
struct Redirection {
  uintptr_t entry;
  AllocatorEntry original;
  AllocatorEntry usable_size;  // Null if the allocator has none.
  bool is_checked;
};

constinit Redirection redirections[kAllocatorFunctionCount] = {};
constinit std::atomic<bool> malloc_is_checked{false};
constinit std::atomic<uintptr_t> malloc_module{0};

// While it lives, the thread is in the allocator.
class InAllocator {
 public:
  explicit InAllocator(bool is_checked) : outer_(std::exchange(innermost, this)) {
    if (!is_checked) {
      muted_.emplace();
    } else if (const Scope thread; thread && !thread->allocator->outside) {
      Flush(*thread);
      thread->allocator->outside = thread->timeline;
      thread->timeline.Acquire(thread->allocator->knowledge);
      ++thread->shared_work;
      is_outermost_ = true;
    }
  }
  InAllocator(const InAllocator&) = delete;
  InAllocator& operator=(const InAllocator&) = delete;

  ~InAllocator() {
    innermost = outer_;
    if (!is_outermost_) return;
    const Scope thread;
    if (!thread) return;
    Flush(*thread);
    AllocatorOrder& order = *thread->allocator;
    engine::Timeline outside = *std::exchange(order.outside, std::nullopt);
    order.knowledge = thread->timeline.Knowledge();
    while (outside.Now() < thread->timeline.Now()) outside.Tick();
    thread->timeline = outside;
    --thread->shared_work;
  }

  static constinit inline thread_local InAllocator* innermost = nullptr;

 private:
  InAllocator* outer_;
  std::optional<Muted> muted_;
  bool is_outermost_ = false;
};

// operator new may throw, and the runtime has no exception support. So this stands in for a
// destructor: the unwinder calls it as the personality of CallAllocator.
extern "C" __attribute__((used)) _Unwind_Reason_Code
RacegateAllocatorPersonality(int, _Unwind_Action actions, uint64_t, void*, void*) {
  if ((actions & _UA_CLEANUP_PHASE) != 0) InAllocator::innermost->~InAllocator();
  return _URC_CONTINUE_UNWIND;
}

__attribute__((noinline)) uintptr_t CallAllocator(const Redirection& redirection,
                                                  AllocatorEntry entry, uintptr_t a, uintptr_t b,
                                                  uintptr_t c) {
  asm(".cfi_personality 0x1b, RacegateAllocatorPersonality");
  const InAllocator inside(redirection.is_checked);
  return entry(a, b, c);
}

uintptr_t RunRedirected(Caller caller, Form form, const Redirection& redirection, uintptr_t a,
                        uintptr_t b, uintptr_t c) {
  const uintptr_t old_block = form >= Form::kResize ? a : 0;
  uint64_t old_size = 0;
  bool as_write = false;
  if (const Scope thread; thread) {
    DropDeadFrames(*thread->os_thread);
    as_write =
        TakeFreeingMark(*thread->os_thread, caller, form >= Form::kResize ? a : abi::kAllocating);
    if (old_block != 0 && IsCheckable(Untagged(old_block), 1)) {
      old_size = RecordedSize(Untagged(old_block));
      NoteRelease(*thread, caller, Untagged(old_block), old_size, as_write);
    }
  }
  const uintptr_t result = CallAllocator(redirection, redirection.original, a, b, c);
  if (form == Form::kRelease || this_os_thread.GetState() > OsThread::State::kOutside)
    return result;

  uintptr_t block = result;
  uint64_t size = form == Form::kSize ? a : b;
  if (form == Form::kProduct) size = a * b;
  if (form == Form::kResizeProduct) size = b * c;
  if (form == Form::kThroughPointer) {
    block = static_cast<int>(result) == 0 ? *std::bit_cast<uintptr_t*>(a) : 0;
    size = c;
  }
  // After a failure the old block lives on.
  if (block == 0 && size != 0) block = old_block, size = old_size;
  if (block == 0) return result;
  const uint64_t usable = redirection.usable_size != nullptr
                              ? CallAllocator(redirection, redirection.usable_size, block, 0, 0)
                              : size;
  if (const Scope thread; thread) {
    Flush(*thread);
    if (as_write) StackContextOf(*thread->os_thread).freeing = abi::kAllocating;
    NoteAllocation(*thread, caller, block, size, std::max(size, usable), Origin::kHeap);
  }
  return result;
}

template <size_t... kIndexes>
constexpr std::array<AllocatorEntry, sizeof...(kIndexes)> Replacements(
    std::index_sequence<kIndexes...>) {
  return {[](uintptr_t a, uintptr_t b, uintptr_t c) {
    return RunRedirected(RACEGATE_CALLER(), kAllocatorFunctions[kIndexes].form,
                         redirections[kIndexes], a, b, c);
  }...};
}

// A function as the loader finds it. All zero if there is none.
struct Definition {
  uintptr_t address = 0;
  uintptr_t module = 0;
};

Definition FindDefinition(void* where, const char* name) {
  const OwnLoaderCalls own_calls;
  void* address = dlsym(where, name);
  dl_find_object object{};
  if (_dl_find_object(address, &object) != 0) return {};
  return {Address(address), Address(object.dlfo_map_start)};
}

Definition NextDefinition(const char* name) { return FindDefinition(RTLD_NEXT, name); }

// Of a definition that comes before the runtime's. An executable may have only a stub of that name.
std::optional<uint64_t> SizeOfEarlierDefinition(const char* name) {
  const OwnLoaderCalls own_calls;
  Dl_info found{};
  void* entry = nullptr;
  if (IsOwnDefinition(name) ||
      dladdr1(dlsym(RTLD_DEFAULT, name), &found, &entry, RTLD_DL_SYMENT) == 0)
    return std::nullopt;
  const auto* symbol = static_cast<const Elf64_Sym*>(entry);
  if (symbol == nullptr || symbol->st_shndx == SHN_UNDEF) return std::nullopt;
  return symbol->st_size;
}

// The pass leaves room for the jump in each function of an allocator that it instruments.
bool IsCheckedFunction(uintptr_t function) { return BeginsWithPadding(function); }

// Whether the interceptors can treat the next malloc as libc's.
bool NextMallocIsUsual() {
  const Definition next = NextDefinition("malloc");
  return !IsCheckedFunction(next.address) &&
         next.module == NextDefinition("malloc_usable_size").module;
}

// Whether the next definition is neither libc's, the C++ library's nor a usual allocator's.
bool NextIsOwn(const AllocatorFunction& function) {
  const uintptr_t module = NextDefinition(function.name).module;
  if (module == NextDefinition("malloc").module) return !NextMallocIsUsual();
  return function.IsOperator() && module != 0 &&
         module != NextDefinition("_ZSt15get_new_handlerv").module;
}

// Returns false if it should have been redirected, and could not be.
bool RedirectIfOwn(size_t index) {
  const AllocatorFunction& function = kAllocatorFunctions[index];
  const std::optional<uint64_t> size = SizeOfEarlierDefinition(function.name);
  if (!size && !NextIsOwn(function)) return true;
  // A shared library is left as it is: it is the interceptor that is redirected.
  const Definition first = FindDefinition(RTLD_DEFAULT, function.name);
  const Definition own = size ? first : NextDefinition(function.name);
  // Several names may stand for one function.
  if (std::ranges::count(redirections, first.address, &Redirection::entry) != 0) return true;
  const uintptr_t original = size ? CopyEntry(own.address, *size) : own.address;
  const Definition usable_size = FindDefinition(RTLD_DEFAULT, "malloc_usable_size");
  const bool tells_size = !function.IsOperator() && usable_size.module == own.module;
  redirections[index] = {first.address, std::bit_cast<AllocatorEntry>(original),
                         std::bit_cast<AllocatorEntry>(tells_size ? usable_size.address : 0),
                         IsCheckedFunction(own.address)};
  static constexpr auto kReplacements =
      Replacements(std::make_index_sequence<kAllocatorFunctionCount>());
  return original != 0 && Redirect(first.address, std::bit_cast<uintptr_t>(kReplacements[index]));
}

}  // namespace

void RedirectOwnAllocator() {
  const Definition heap =
      FindDefinition(SizeOfEarlierDefinition("malloc") ? RTLD_DEFAULT : RTLD_NEXT, "malloc");
  malloc_is_checked = IsCheckedFunction(heap.address);
  malloc_module = heap.module;
  for (size_t index = 0; index < kAllocatorFunctionCount; ++index) {
    if (RedirectIfOwn(index)) continue;
    ReportLoss(Caller{}, base::String("racegate cannot stand in for the program's own ") +
                             kAllocatorFunctions[index].name +
                             ", so the allocator's blocks are unseen and its locks may hide races");
  }
}

bool AllocatorIsUsual() {
  enum class Answer : char { kUnknown, kNo, kYes };
  static constinit std::atomic<Answer> answer{Answer::kUnknown};
  // Relaxed: every thread finds the same answer.
  if (answer.load(std::memory_order_relaxed) == Answer::kUnknown) [[unlikely]] {
    const Muted muted;
    const bool replaced = std::ranges::any_of(kAllocatorFunctions, [](const auto& function) {
      return SizeOfEarlierDefinition(function.name) || NextIsOwn(function);
    });
    answer.store(replaced ? Answer::kNo : Answer::kYes, std::memory_order_relaxed);
  }
  return answer.load(std::memory_order_relaxed) == Answer::kYes;
}

bool IsAllocatorsCall(Caller caller) {
  if (malloc_is_checked) return false;
  const OsThread& os_thread = this_os_thread;
  if (os_thread.GetState() == OsThread::State::kMuted) return true;
  // The destructor of its cache for this thread. Its module may hold the program too.
  dl_find_object object{};
  return os_thread.routine_has_returned &&
         (os_thread.stack_context == nullptr || IsRoot(*os_thread.stack_context->top)) &&
         _dl_find_object(std::bit_cast<void*>(caller), &object) == 0 &&
         Address(object.dlfo_map_start) == malloc_module;
}

}  // namespace racegate::runtime
