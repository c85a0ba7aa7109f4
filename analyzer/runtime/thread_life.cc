#include "analyzer/runtime/thread_life.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/runtime/checker.h"
#include "analyzer/runtime/heap.h"
#include "analyzer/runtime/ignore_regions.h"
#include "analyzer/runtime/last_destructor.h"
#include "analyzer/runtime/locks.h"
#include "analyzer/runtime/record_file.h"
#include "analyzer/runtime/reuse.h"
#include "analyzer/runtime/stack_context.h"
#include "analyzer/runtime/workspace.h"

extern "C" void* __libc_stack_end;

namespace racegate::runtime {

constinit std::atomic<uint32_t> unjoined_threads{0};

namespace {

using engine::Epoch;

struct OwnedStack {
  uintptr_t begin;
  Epoch owner;
};

struct Registry {
  engine::SlotPool slots;
  base::Vector<base::Vector<Identity>> identities;  // By slot, in order of time.
  // A detached thread's entry stays until its handle is reused.
  base::HashMap<pthread_t, std::shared_ptr<Life>> lives;
  base::OrderedMap<uintptr_t, OwnedStack> stacks;  // By their ends.
  engine::Clock last_epochs;                       // Of the threads that have ended.
  Totals ended_totals;
  Workspace* spare_workspaces = nullptr;
  uint32_t next_number = 1;
  uint32_t count = 0;
};

constinit base::SpinLock registry_lock;
constinit base::Lazy<Registry> registry;

bool IsMainThread() { return base::SystemCall(SYS_gettid) == base::SystemCall(SYS_getpid); }

Identity& FindIdentity(Epoch epoch) {
  auto& tenants = registry->identities[static_cast<uint32_t>(engine::SlotOf(epoch))];
  return *--std::ranges::upper_bound(tenants, engine::TimeOf(epoch), {}, &Identity::first_time);
}

// Any of a slot's threads may have left a record, so none can be forgotten. The oldest are folded
// into one entry, which keeps their creation's stack if they all have the same.
void FoldOldTenants(base::Vector<Identity>& tenants) {
  constexpr ptrdiff_t kLeastKept = 4096;
  if (tenants.size() < 2 * kLeastKept) return;
  Identity& folded = tenants.front();
  const auto kept = tenants.end() - kLeastKept;
  if (std::ranges::any_of(tenants.begin(), kept, [&](const Identity& tenant) {
        return tenant.creation_stack != folded.creation_stack;
      })) {
    folded.creation_stack = 0;
  }
  folded.name = InternText("or a later thread, long ended");
  tenants.erase(tenants.begin() + 1, kept);
}

enum class Sort : uint8_t { kMain, kOther, kOwn };

Thread& NewThread(const engine::Timeline* creator, uint32_t stack, Sort sort) {
  const std::lock_guard hold(registry_lock);
  const std::optional<engine::SlotPool::Tenure> tenure = registry->slots.Take(creator);
  if (!tenure) GiveUp("more than 1,048,576 threads are alive or were never joined");
  const auto slot = static_cast<uint32_t>(engine::SlotOf(tenure->epoch));
  if (slot == registry->identities.size()) registry->identities.emplace_back();
  FoldOldTenants(registry->identities[slot]);
  registry->identities[slot].push_back({engine::TimeOf(tenure->epoch),
                                        sort == Sort::kOther ? registry->next_number++ : 0,
                                        TextId{}, stack});
  if (sort != Sort::kOwn) {
    ++registry->count;
    ++unjoined_threads;
  }
  Thread& thread = *base::New<Thread>(*tenure);
  thread.life = base::MakeShared<Life>();
  thread.life->id = thread.Id();
  return thread;
}

void FindStack(OsThread& os_thread, bool is_main) {
  const Muted muted;
  if (is_main) {
    // pthread_getattr_np would read all of /proc/self/maps.
    constexpr rlim_t kUnlimited = rlim_t{1} << 30;
    rlimit limit{};
    getrlimit(RLIMIT_STACK, &limit);
    os_thread.stack_end = Address(__libc_stack_end);
    os_thread.stack_begin = os_thread.stack_end - std::min(limit.rlim_cur, kUnlimited);
  } else if (pthread_attr_t attributes; pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void* begin = nullptr;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &begin, &size);
    pthread_attr_destroy(&attributes);
    os_thread.stack_begin = Address(begin);
    os_thread.stack_end = os_thread.stack_begin + size;
  }
  // A small stack cannot spare the margin that TouchStack takes.
  constexpr uintptr_t kRoomyStack = uintptr_t{256} << 10;
  if (os_thread.stack_end - os_thread.stack_begin >= kRoomyStack)
    os_thread.deepest_entry = os_thread.stack_end;
}

Workspace* TakeWorkspace() {
  const std::lock_guard hold(registry_lock);
  Workspace* spare = registry->spare_workspaces;
  if (spare == nullptr) return static_cast<Workspace*>(base::MapPages(sizeof(Workspace)));
  registry->spare_workspaces = spare->next_spare;
  return spare;
}

// Leaves a stack that the program set alone.
void ReplaceSignalStack(void* expected, const stack_t& replacement) {
  stack_t current{};
  base::SystemCall(SYS_sigaltstack, nullptr, &current);
  if (current.ss_sp == expected) base::SystemCall(SYS_sigaltstack, &replacement, nullptr);
}

void Board(Thread* announced, Sort sort) {
  const int saved_errno = errno;
  OsThread& os_thread = this_os_thread;
  const bool is_main = sort == Sort::kMain;
  FindStack(os_thread, is_main);
  ListOsThread();
  Thread& thread = announced != nullptr ? *announced : NewThread(nullptr, 0, sort);
  thread.os_thread = &os_thread;
  os_thread.thread = os_thread.own_thread = &thread;
  os_thread.workspace = TakeWorkspace();
  ReplaceSignalStack(nullptr, {.ss_sp = os_thread.workspace->signal_stack,
                               .ss_flags = 0,
                               .ss_size = sizeof os_thread.workspace->signal_stack});
  const pthread_t handle = pthread_self();
  SetHandle(thread.life, &handle);
  {
    const std::lock_guard hold(registry_lock);
    registry->stacks[os_thread.stack_end] = {os_thread.stack_begin, thread.Id()};
  }
  // An adopted thread may already have shared the frames above this one.
  const uintptr_t fresh_end = announced != nullptr ? os_thread.stack_end : StackPointer();
  if (!is_main && os_thread.OnStack(fresh_end - 1))
    TakeOverStack(thread, os_thread.stack_begin, fresh_end);
  CallAfterKeyDestructors();
  errno = saved_errno;
  Leave();
}

void DeleteThread(Thread& thread) {
  {
    const std::lock_guard hold(registry_lock);
    const Epoch last = thread.timeline.Now();
    engine::SlotPool::Tenure tenure = thread.tenure;
    tenure.epoch = last;
    registry->slots.Return(tenure);
    registry->last_epochs.Set(engine::SlotOf(last), engine::TimeOf(last));
    registry->ended_totals += thread.totals;
  }
  if (thread.parked_stack_context != nullptr) ReturnStackContext(*thread.parked_stack_context);
  base::Delete(&thread);
}

void EndThisThread() {
  ReleaseDeclined();
  if (!Enter()) return;
  OsThread& os_thread = this_os_thread;
  Thread& thread = *os_thread.thread;
  Flush(thread);
  CheckLocksAtThreadEnd(thread);
  CheckRegionsAtThreadEnd(thread);
  Workspace& workspace = *os_thread.workspace;
  ReturnStackContextsOf(os_thread);
  ReplaceSignalStack(workspace.signal_stack,
                     {.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0});
  Thread& own = *os_thread.own_thread;
  if (&own != &thread) own.timeline.Acquire(thread.timeline.Knowledge());
  own.timeline.ReleaseForkJoin(own.life->at_end);
  DeleteThread(own);
  {
    const std::lock_guard hold(registry_lock);
    registry->stacks.erase(os_thread.stack_end);
    workspace.next_spare = std::exchange(registry->spare_workspaces, &workspace);
  }
  os_thread.thread = nullptr;
  UnlistOsThread();
}

}  // namespace

void InitThreads() { InitLastDestructor(EndThisThread); }

void AdoptThisThread() { Board(nullptr, IsMainThread() ? Sort::kMain : Sort::kOther); }

void AdoptOwnThread() { Board(nullptr, Sort::kOwn); }

void StartThisThread(Thread& thread) {
  if (this_os_thread.GetState() == OsThread::State::kUnknown) return Board(&thread, Sort::kOther);
  // Its attributes let a signal through, and the handler had the thread adopted.
  if (const Scope adopted; adopted) {
    Flush(*adopted);
    adopted->timeline.AcquireForkJoin({thread.timeline.Knowledge(), *thread.timeline.ForkJoin()});
    adopted->life = thread.life;
    const pthread_t handle = pthread_self();
    thread.life->has_handle = false;
    SetHandle(thread.life, &handle);
    ForgetBytes(*adopted, this_os_thread.stack_begin, this_os_thread.stack_end);
    RetireThread(thread);
  }
}

Thread& CreateThread(Thread& creator, uint32_t stack) {
  Flush(creator);
  Thread& thread = NewThread(&creator.timeline, stack, Sort::kOther);
  engine::ForkJoinClock at_creation;
  creator.timeline.ReleaseForkJoin(at_creation);
  thread.timeline.AcquireForkJoin(at_creation);
  return thread;
}

void RetireThread(Thread& thread) {
  --unjoined_threads;
  DeleteThread(thread);
}

void SetHandle(const std::shared_ptr<Life>& life, const pthread_t* handle) {
  const std::lock_guard hold(registry_lock);
  if (!std::exchange(life->has_handle, true)) registry->lives[*handle] = life;
}

std::shared_ptr<Life> FindLife(pthread_t handle) {
  const std::lock_guard hold(registry_lock);
  const auto found = registry->lives.find(handle);
  return found != registry->lives.end() ? found->second : nullptr;
}

void Joined(Thread& joiner, const std::shared_ptr<Life>& life, pthread_t handle) {
  Flush(joiner);
  joiner.timeline.AcquireForkJoin(life->at_end);
  --unjoined_threads;
  const std::lock_guard hold(registry_lock);
  const auto found = registry->lives.find(handle);
  if (found != registry->lives.end() && found->second == life) registry->lives.erase(found);
}

Identity IdentityOf(Epoch epoch) {
  const std::lock_guard hold(registry_lock);
  return FindIdentity(epoch);
}

void SetName(Epoch thread, TextId name) {
  const std::lock_guard hold(registry_lock);
  FindIdentity(thread).name = name;
}

std::optional<StackInfo> FindStack(uintptr_t address) {
  const std::lock_guard hold(registry_lock);
  const auto found = registry->stacks.upper_bound(address);
  if (found == registry->stacks.end() || address < found->second.begin) return std::nullopt;
  return StackInfo{found->second.begin, found->first, found->second.owner};
}

uint32_t ThreadsSoFar() {
  const std::lock_guard hold(registry_lock);
  return registry->count;
}

Totals TotalsOfEndedThreads() {
  const std::lock_guard hold(registry_lock);
  return registry->ended_totals;
}

void OutliveOtherThreads(Thread& survivor, const base::Vector<OsThread*>& os_threads) {
  for (const OsThread* os_thread : os_threads) {
    survivor.timeline.Acquire(os_thread->thread->timeline.Knowledge());
    if (os_thread != &this_os_thread) registry->stacks.erase(os_thread->stack_end);
  }
  survivor.timeline.Acquire(registry->last_epochs);
  survivor.totals = registry->ended_totals = {};
  unjoined_threads = registry->count = 1;
}

}  // namespace racegate::runtime
