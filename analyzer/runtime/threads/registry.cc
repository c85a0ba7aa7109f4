
#include "analyzer/runtime/threads/registry.h"

#include <algorithm>
#include <utility>

#include "analyzer/base/allocator.h"
#include "analyzer/base/fatal.h"
#include "analyzer/base/spin_lock.h"
#include "analyzer/base/system_call.h"
#include "analyzer/engine/clocks/clock.h"
#include "analyzer/engine/clocks/slot_pool.h"
#include "analyzer/runtime/threads/workspace.h"

namespace racegate::runtime {

constinit std::atomic<uint32_t> unjoined_threads{0};
constinit std::atomic<uint32_t> program_os_threads{0};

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
  uint32_t own_os_threads = 0;
};

constinit base::SpinLock registry_lock;
constinit base::Lazy<Registry> registry;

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

}  // namespace

Thread& NewThread(const engine::Timeline* creator, uint32_t stack, ThreadSort sort) {
  const std::lock_guard hold(registry_lock);
  const std::optional<engine::SlotPool::Tenure> tenure = registry->slots.Take(creator);
  if (!tenure) base::Fatal("more than 1,048,576 threads are alive or were never joined");
  const auto slot = static_cast<uint32_t>(engine::SlotOf(tenure->epoch));
  if (slot == registry->identities.size()) registry->identities.emplace_back();
  FoldOldTenants(registry->identities[slot]);
  registry->identities[slot].push_back({engine::TimeOf(tenure->epoch),
                                        sort == ThreadSort::kOther ? registry->next_number++ : 0,
                                        TextId{}, stack});
  if (sort != ThreadSort::kOwn) {
    ++registry->count;
    ++unjoined_threads;
  }
  Thread& thread = *base::New<Thread>(*tenure);
  thread.life = base::MakeShared<Life>();
  thread.life->id = thread.Id();
  return thread;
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
  base::Delete(&thread);
}

void RegisterOsThread(OsThread& os_thread) {
  const std::lock_guard hold(registry_lock);
  os_thread.is_own ? ++registry->own_os_threads : ++program_os_threads;
  Workspace* spare = registry->spare_workspaces;
  if (spare != nullptr) registry->spare_workspaces = spare->next_spare;
  os_thread.workspace =
      spare != nullptr ? spare : static_cast<Workspace*>(base::MapPages(sizeof(Workspace)));
  registry->stacks[os_thread.stack_end] = {os_thread.stack_begin, os_thread.thread->Id()};
}

void UnregisterOsThread(OsThread& os_thread) {
  const std::lock_guard hold(registry_lock);
  os_thread.is_own ? --registry->own_os_threads : --program_os_threads;
  registry->stacks.erase(os_thread.stack_end);
  os_thread.workspace->next_spare = std::exchange(registry->spare_workspaces, os_thread.workspace);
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

void NoteJoined(const std::shared_ptr<Life>& life, pthread_t handle) {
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

uint32_t OwnOsThreads() {
  const std::lock_guard hold(registry_lock);
  return registry->own_os_threads;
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
  registry->own_os_threads = 0;
  program_os_threads = unjoined_threads = registry->count = 1;
  this_os_thread.kernel_id = static_cast<pid_t>(base::SystemCall(SYS_gettid));
}

}  // namespace racegate::runtime
