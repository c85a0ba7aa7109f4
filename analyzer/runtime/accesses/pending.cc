#include "analyzer/runtime/accesses/pending.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <utility>

#include "analyzer/base/debug.h"
#include "analyzer/engine/shadow/geometry.h"
#include "analyzer/runtime/accesses/checks.h"
#include "analyzer/runtime/accesses/repeated_reads.h"
#include "analyzer/runtime/modules/modules.h"
#include "analyzer/runtime/shadow/shadow.h"
#include "analyzer/runtime/stacks/frames.h"
#include "analyzer/runtime/stacks/places.h"

namespace racegate::runtime {

constinit bool accesses_are_paused = false;

namespace {

using engine::Region;

// Whether the bytes with this hash have come from this site in this round. It may forget.
bool IsRepeat(StackContext& stack_context, uint64_t site, uint64_t hash) {
  hash = base::Mix(base::Mix(site, stack_context.repeats_round) * base::kHashMultiplier, hash);
  return std::exchange(stack_context.repeats[hash % std::size(stack_context.repeats)], hash) ==
         hash;
}

uint64_t HashOf(const Region& region) {
  return base::Mix(base::Mix(region.begin * base::kHashMultiplier, region.size),
                   region.stride * base::kHashMultiplier + region.count);
}

bool IsFiltered(const Region& region, uint64_t copies = 1) {
  return region.size <= kMostFilteredBytes && region.count * copies <= kMostFilteredRuns;
}

bool IsFiltered(const Nest& nest) {
  uint64_t copies = 1;
  for (const engine::Loop& loop : nest.Loops())
    copies *= std::min(loop.count, kMostFilteredRuns + 1);
  return IsFiltered(nest.region, copies);
}

template <typename Visitor>
void ForEachRegionAt(uintptr_t address, const Nest& nest, const Visitor& visit) {
  Region region = nest.region;
  region.begin += Untagged(address);
  engine::ForEachRegion(region, nest.Loops(), visit);
}

// Whether the site's accesses now go into the filter, where they stand for later statements.
bool Filters(const StackContext& stack_context, engine::Site site) {
  return engine::MayStandForOthers(site) && !engine::IsAtomic(site) && IsInLongEpoch(stack_context);
}

__attribute__((always_inline)) inline void Log(Thread& thread, StackContext& stack_context,
                                               engine::Site site, uintptr_t begin, uintptr_t end) {
  do {
    AccessLog& log = stack_context.announced.LogOf(stack_context.filter, begin);
    if (!log.HasRoom()) [[unlikely]]
      stack_context.logs.MakeRoom(thread, log);
    const uintptr_t limit = log.block + abi::kFilterBlockBytes;
    log.AppendIf(true, site, begin, std::min(end, limit) - begin);
    begin = limit;
  } while (begin < end);
}

// Logs the first runs of a large region, for as long as their pages stay in lines: there they are
// checked faster together with those of other sites. Returns how many.
uint64_t LogWhileInLines(Thread& thread, StackContext& stack_context, engine::Site site,
                         const Region& region) {
  uint64_t count = 0;
  uintptr_t page_end = 0;
  for (uintptr_t run = region.begin; count < region.count; ++count, run += region.stride) {
    if (run >= page_end && !shadow.WouldStayInLines(run)) break;
    page_end = engine::RoundDown(run, engine::kPageBytes) + engine::kPageBytes;
    Log(thread, stack_context, site, run, run + region.size);
  }
  return count;
}

// Returns how many runs it has dealt with one by one, or 0 if a large region remained.
__attribute__((always_inline)) inline uint64_t PassOn(Thread& thread, StackContext& stack_context,
                                                      engine::Site site, const Region& region) {
  const bool may_log = Filters(stack_context, site) && !stack_context.is_interrupted &&
                       !stack_context.announced.Full();
  const bool is_small = IsFiltered(region);
  if (is_small && may_log) {
    engine::ForEachRun(region, [&](uintptr_t begin, uintptr_t end) {
      Log(thread, stack_context, site, begin, end);
    });
    return region.count;
  }
  // A site that keeps all never enters the filter, and so brings its repeats here.
  if ((!is_small || engine::RetentionOf(site) == engine::Retention::kAll) &&
      IsRepeat(stack_context, static_cast<uint32_t>(site), HashOf(region))) {
    return 0;
  }
  const uint64_t logged = may_log && region.size <= engine::kLineBytes
                              ? LogWhileInLines(thread, stack_context, site, region)
                              : 0;
  if (logged == region.count) return logged;
  CheckNow(thread, site,
           engine::MakeRegion(region.begin + logged * region.stride, region.size, region.stride,
                              region.count - logged));
  return is_small ? region.count : 0;
}

__attribute__((noinline)) uint64_t PassOnGathered(Thread& thread, StackContext& stack_context,
                                                  engine::Site site,
                                                  const StreamTable::Detail& detail) {
  const Region& gathered = detail.gathered;
  if (detail.copies == 1) return PassOn(thread, stack_context, site, gathered);
  std::array<engine::Loop, 2> storage{
      {{static_cast<int64_t>(gathered.stride), gathered.count}, {detail.distance, detail.copies}}};
  std::span<engine::Loop> loops(storage);
  const Region region = engine::Flatten(gathered.begin, gathered.size, loops);
  uint64_t runs = 0;
  engine::ForEachRegion(region, loops, [&](const Region& part) {
    runs += PassOn(thread, stack_context, site, part);
  });
  return runs;
}

bool Join(StreamTable::Detail& detail, const Region& region) {
  const Region& gathered = detail.gathered;
  if (detail.copies == 1 && engine::Merge(detail.gathered, region)) return true;
  if (region.size != gathered.size || region.stride != gathered.stride ||
      region.count != gathered.count) {
    return false;
  }
  const auto distance = static_cast<int64_t>(region.begin - gathered.begin);
  if (detail.copies == 1) detail.distance = distance;
  if (distance != detail.distance * static_cast<int64_t>(detail.copies)) return false;
  ++detail.copies;
  return true;
}

// Takes the accesses out of a stream, and calls visit(region) for their bytes.
template <typename Visitor>
__attribute__((always_inline)) inline void TakeAccesses(StackContext& stack_context, Stream& stream,
                                                        const Visitor& visit) {
  // Relaxed: see Stream.
  const uintptr_t next = stream.next.load(std::memory_order_relaxed);
  const uintptr_t first = std::exchange(stream.first, next);
  const auto distance = static_cast<int64_t>(next - first);
  if (distance == 0) return;
  const bool is_nest = (stream.shape & kIsNest) != 0;
  const uint64_t count = distance == stream.step ? 1 : distance / stream.step;
  stream.taken += std::min<uint64_t>(count, UINT16_MAX);
  if (count == 1 && !is_nest) return visit(Region{Untagged(first), stream.shape});

  const uintptr_t lowest = Untagged(stream.step > 0 ? first : next - stream.step);
  const uint64_t stride = stream.step > 0 ? stream.step : -stream.step;
  if (!IsCheckable(lowest, (count - 1) * stride)) [[unlikely]]
    return ReportUncheckable(DescribeSite(stream.site).stack, lowest + (count - 1) * stride);
  if (!is_nest) return visit(engine::MakeRegion(lowest, stream.shape, stride, count));

  const Nest& nest = stack_context.streams.DetailOf(stream).nest;
  if (count == 1) return ForEachRegionAt(first, nest, visit);
  std::array<engine::Loop, abi::kMaxDimensions + 2> storage;
  storage[0] = {static_cast<int64_t>(nest.region.stride), nest.region.count};
  storage[1] = {static_cast<int64_t>(stride), count};
  std::ranges::copy(nest.Loops(), &storage[2]);
  std::span<engine::Loop> loops(storage.data(), nest.loop_count + 2);
  const Region region = engine::Flatten(lowest + nest.region.begin, nest.region.size, loops);
  engine::ForEachRegion(region, loops, visit);
}

// Whether each of the stream's accesses came through a Scope, and so went into the filter.
bool IsChance(const Stream& stream) {
  // Relaxed: see Stream.
  const uint64_t distance = stream.next.load(std::memory_order_relaxed) - stream.first;
  return distance == static_cast<uint64_t>(stream.step) << (stream.step_is_new ? 1 : 0);
}

// Once what a stream has gathered has been passed on.
void NotePassedOn(StackContext& stack_context, Stream& stream, uint64_t runs) {
  const uint32_t taken = std::exchange(stream.taken, 0);
  if (taken != 0 && engine::MayStandForOthers(stream.site) && !engine::IsAtomic(stream.site))
    stack_context.scattering.NoteStreams(stream.instruction, taken, runs);
}

// Joins a stream that has ended with those before it.
__attribute__((noinline)) void EndStream(Thread& thread, StackContext& stack_context,
                                         Stream& stream, bool filters) {
  RACEGATE_COUNT("pending: a stream ends");
  StreamTable::Detail& detail = stack_context.streams.DetailOf(stream);
  filters = filters && !IsChance(stream) &&
            ((stream.shape & kIsNest) != 0 ? IsFiltered(detail.nest)
                                           : stream.shape <= kMostFilteredBytes);
  TakeAccesses(stack_context, stream, [&](const Region& region) {
    if (filters)
      stack_context.announced.Add(stack_context.filter, region, engine::Writes(stream.site));
    if (std::exchange(stream.has_gathered, true)) {
      if (Join(detail, region)) return;
      NotePassedOn(stack_context, stream,
                   PassOnGathered(thread, stack_context, stream.site, detail));
    }
    detail.gathered = region;
    detail.copies = 1;
  });
}

// The stack must have been resolved. Site{} for a caller whose stack must be unwound.
engine::Site LookUpSite(const StackContext& stack_context, const Source& source) {
  RACEGATE_COUNT("pending: a site is looked up");
  uint32_t callers = stack_context.top->stack;
  if (source.return_address != 0) callers = PushFrame(callers, source.return_address);
  return InstrumentedSite(callers, source.caller, source.kind, source.size);
}

// Returns null for a caller whose stack must be unwound.
__attribute__((always_inline)) inline Stream* OpenStream(Thread& thread,
                                                         StackContext& stack_context,
                                                         Stream* stream, const Source& source) {
  const uint64_t where = source.Where();
  const uint64_t stack = stack_context.top->stack;
  if (stack_context.streams.Full()) [[unlikely]] {
    DrainStreams(thread, stack_context, Drain::kEmpty);
    stream = &stack_context.streams.Find(where, stack);
  }
  if (stream->where != where || (stream->stack | kStackIsKnown) != stack) {
    const engine::Site site = LookUpSite(stack_context, source);
    if (site == engine::Site{}) return nullptr;
    stream->where = where;
    stream->stack = stack;
    stream->site = site;
    stream->instruction = source.Instruction();
    stream->shape = 0;
  } else if (engine::MayStandForOthers(stream->site)) {
    stream->site = engine::WithRetention(stream->site, engine::Retention::kWhileRoom);
  }
  stack_context.streams.Open(*stream);
  thread.has_pending = true;
  return stream;
}

bool IsLeased(Thread& thread, engine::Site site, const Region& bytes) {
  return engine::KindOf(site) == engine::AccessKind::kRead && thread.window == nullptr &&
         bytes.begin % engine::kLineBytes + bytes.size <= engine::kLineBytes &&
         thread.GetWorkspace().repeated_reads->Take(thread, site, bytes);
}

// The site of an instruction that is scattered, or Site{} if it must use its stream.
__attribute__((always_inline)) inline engine::Site ScatteredSite(StackContext& stack_context,
                                                                 const Source& source) {
  if (!IsScattered(stack_context, source)) return {};
  RACEGATE_COUNT("pending: a scattered access");
  engine::Site site = FindScatteredSite(stack_context, source);
  if (site != engine::Site{}) return site;
  site = LookUpSite(stack_context, source);
  if (site == engine::Site{} || engine::IsAtomic(site) || MayBeHidden(site)) return {};
  site = engine::WithRetention(site, engine::Retention::kNone);
  stack_context.scattering.AddSite(source.Where(), stack_context.top->stack, site);
  return site;
}

// For one run of a scattered instruction.
__attribute__((always_inline)) inline void Scatter(Thread& thread, StackContext& stack_context,
                                                   const Source& source, engine::Site site,
                                                   uintptr_t begin, uint64_t size) {
  thread.has_pending = true;
  if (!IsInLongEpoch(stack_context)) {
    ++stack_context.misses;
    if (IsLeased(thread, site, {begin, size})) return;
    shadow.Prefetch(begin);
    return stack_context.logs.AddUnsorted(site, begin, size);
  }
  const bool writes = engine::Writes(site);
  if (Filter::TryAddAndLog(stack_context.filter, site, begin, size, writes) ||
      !stack_context.announced.Add(stack_context.filter, {begin, size}, writes)) {
    return;
  }
  if (stack_context.announced.LogOf(stack_context.filter, begin).Empty())
    stack_context.scattering.NoteNewBlock(source.Instruction());
  Log(thread, stack_context, site, begin, begin + size);
}

// Returns whether the access belongs in the filter. `nest` is null for one run of `shape` bytes.
__attribute__((always_inline)) inline bool AddToStream(Thread& thread, StackContext& stack_context,
                                                       Stream* stream, const Source& source,
                                                       uintptr_t address, uint64_t shape,
                                                       const Nest* nest) {
  const bool was_open = stream->IsOpen();
  if (!was_open) stream = OpenStream(thread, stack_context, stream, source);
  if (stream == nullptr) [[unlikely]] {
    const engine::Site site = SiteAt(*thread.os_thread, source.caller, source.kind, source.size);
    ForEachRegionAt(address, nest != nullptr ? *nest : Nest{{0, shape}, {}, 0},
                    [&](const Region& region) { CheckNow(thread, site, region); });
    return false;
  }
  ++stack_context.misses;
  const engine::Site site = NoteExecution(stream->site, source.caller);
  const bool filters = Filters(stack_context, site);
  if (engine::MayStandForOthers(site) || !was_open) stream->site = site;
  if (!filters && nest == nullptr) shadow.Prefetch(Untagged(address));

  // Relaxed: see Stream.
  const uintptr_t next = stream->next.load(std::memory_order_relaxed);
  // A step between two tags would be no distance between bytes.
  const bool continues = was_open && stream->shape == shape &&
                         Untagged(address ^ stream->first) == (address ^ stream->first);
  if (continues && next - stream->first == static_cast<uint64_t>(stream->step)) {
    if (address == stream->first) return filters;
    stream->step_is_new = next != address;
    stream->step = static_cast<int64_t>(address - stream->first);
  } else if (!continues || next != address) {
    if (was_open) EndStream(thread, stack_context, *stream, filters);
    stream->step_is_new = false;
    if (std::exchange(stream->shape, shape) != shape) {
      if (nest != nullptr) stack_context.streams.DetailOf(*stream).nest = *nest;
      stream->step = static_cast<int64_t>(nest != nullptr ? nest->region.size : shape);
    }
    stream->first = address;
  }
  stream->next.store(address + stream->step, std::memory_order_relaxed);
  return filters;
}

__attribute__((noinline)) void StartAgain(Thread& thread, StackContext& stack_context,
                                          uint64_t generation) {
  RACEGATE_COUNT("pending: the filter is full, or a module has gone");
  DrainStreams(thread, stack_context, Drain::kEmpty);
  stack_context.logs.CheckAll(thread);
  ForgetAnnounced(stack_context);
  if (std::exchange(stack_context.module_generation, generation) == generation) return;
  stack_context.streams.ForgetSites();
  stack_context.scattering.ForgetSites();
}

// The thread's, with its stack resolved, room in its filter, and no site of an unloaded module.
__attribute__((always_inline)) inline StackContext& ReadyStackContext(Thread& thread) {
  StackContext& stack_context = StackContextOf(*thread.os_thread);
  // Relaxed: code that replaces an unloaded module is ordered after its unloading.
  const uint64_t generation = module_generation.load(std::memory_order_relaxed);
  if (stack_context.announced.Full() || stack_context.module_generation != generation) [[unlikely]]
    StartAgain(thread, stack_context, generation);
  ResolveStack(stack_context);
  return stack_context;
}

Stream& FindStream(StackContext& stack_context, const Source& source) {
  return stack_context.streams.Find(source.Where(), stack_context.top->stack);
}

}  // namespace

__attribute__((always_inline)) void GatherRun(Thread& thread, const Source& source,
                                              uintptr_t address, uint64_t size) {
  RACEGATE_COUNT("pending: a run");
  const Region bytes{Untagged(address), size};
  if (!IsCheckable(bytes.begin, size)) [[unlikely]]
    return ReportUncheckable(StackAt(*thread.os_thread, source.caller), bytes.begin);
  StackContext& stack_context = ReadyStackContext(thread);
  const bool writes = (static_cast<uint32_t>(source.kind) & engine::kWriteBit) != 0;
  const bool small = size <= kMostFilteredBytes;
  if (const engine::Site site = small ? ScatteredSite(stack_context, source) : engine::Site{};
      site != engine::Site{}) {
    return Scatter(thread, stack_context, source, site, bytes.begin, size);
  }
  // A probe also misses on a tagged address, across two blocks, and in a block with no entry.
  if (small && !stack_context.announced.Empty()) {
    Filter::Restore(stack_context.filter, bytes.begin);
    if (Filter::Covers(stack_context.filter, bytes, writes)) return;
  }
  Stream& stream = FindStream(stack_context, source);
  if (AddToStream(thread, stack_context, &stream, source, address, size, nullptr) && small)
    stack_context.announced.Add(stack_context.filter, bytes, writes);
}

void GatherNest(Thread& thread, const Source& source, uintptr_t address, uint64_t shape,
                const Nest& nest) {
  RACEGATE_COUNT("pending: a nest");
  StackContext& stack_context = ReadyStackContext(thread);
  const bool writes = source.kind == records::AccessKind::kWrite;
  const bool small = IsFiltered(nest);
  if (const engine::Site site = small ? ScatteredSite(stack_context, source) : engine::Site{};
      site != engine::Site{}) {
    return ForEachRegionAt(address, nest, [&](const Region& region) {
      engine::ForEachRun(region, [&](uintptr_t begin, uintptr_t end) {
        Scatter(thread, stack_context, source, site, begin, end - begin);
      });
    });
  }
  if (small) {
    bool announced = true;
    ForEachRegionAt(address, nest, [&](const Region& region) {
      announced = announced && Filter::Covers(stack_context.filter, region, writes);
    });
    if (announced) return;
  }
  Stream& stream = FindStream(stack_context, source);
  if (!small && IsRepeat(stack_context,
                         base::Mix(source.Where(), static_cast<uint32_t>(stack_context.top->stack)),
                         shape + address))
    return;
  if (!AddToStream(thread, stack_context, &stream, source, address, shape, &nest) || !small) return;
  ForEachRegionAt(address, nest, [&](const Region& region) {
    stack_context.announced.Add(stack_context.filter, region, writes);
  });
}

void DrainStreams(Thread& thread, StackContext& stack_context, Drain how) {
  stack_context.is_interrupted = how != Drain::kEmpty;
  stack_context.streams.ForEachOpen([&](Stream& stream) __attribute__((always_inline)) {
    uint64_t runs = 0;
    if (stream.has_gathered) {
      EndStream(thread, stack_context, stream, /*filters=*/false);
      stream.has_gathered = false;
      runs = PassOnGathered(thread, stack_context, stream.site,
                            stack_context.streams.DetailOf(stream));
    } else {
      TakeAccesses(stack_context, stream, [&](const Region& region) {
        runs += PassOn(thread, stack_context, stream.site, region);
      });
    }
    NotePassedOn(stack_context, stream, runs);
    stream.step_is_new = false;
    if (how == Drain::kSealStreams) std::atomic_ref(stream.where).store(0);
  });
  stack_context.is_interrupted = false;
  if (how == Drain::kEmpty) stack_context.streams.CloseAll();
}

void NoteFreshBytes(Thread& thread, engine::Site site, uintptr_t begin, uintptr_t end) {
  StackContext* stack_context = FindStackContext(*thread.os_thread);
  if (stack_context == nullptr) return;
  ++stack_context->misses;
  // In a window the allocation is not recorded, and so stands for nothing.
  if (end - begin > kMostFilteredBytes || !Filters(*stack_context, site) ||
      thread.window != nullptr)
    return ForgetAnnounced(thread, begin, end);
  thread.has_pending = true;
  stack_context->announced.Add(stack_context->filter, {begin, end - begin}, /*writes=*/true);
}

void ForgetAnnounced(Thread& thread, uintptr_t begin, uintptr_t end) {
  StackContext* stack_context = FindStackContext(*thread.os_thread);
  if (stack_context == nullptr) return;
  if (!stack_context->announced.Empty())
    stack_context->announced.Remove(stack_context->filter, begin, end);
  ++stack_context->repeats_round;
}

}  // namespace racegate::runtime
