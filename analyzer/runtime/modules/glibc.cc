#include "analyzer/runtime/modules/glibc.h"

#include <gnu/libc-version.h>
#include <semaphore.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <string_view>

#include "analyzer/abi/wrapped_calls.h"
#include "analyzer/base/backports/loaded_objects.h"
#include "analyzer/base/containers.h"
#include "analyzer/runtime/api/libraries.h"
#include "analyzer/runtime/api/loader.h"
#include "analyzer/runtime/modules/dynamic_symbols.h"
#include "analyzer/runtime/modules/real.h"

namespace racegate::runtime {

namespace {

std::atomic_ref<char> SingleThreadedFlag() {
  constexpr std::string_view kName = "__libc_single_threaded";
  static constinit char stand_in = 1;
  // Relaxed: every thread finds the same address.
  static constinit std::atomic<void*> known{nullptr};
  void* flag = known.load(std::memory_order_relaxed);
  if (flag == nullptr) {
    // An executable that uses it has a copy, which takes the place of glibc's.
    const DynamicSymbols program(ProgramObject());
    const Elf64_Sym* copy = program.Find(kName);
    flag = copy != nullptr ? program.AddressOf(*copy) : FindNext(kName);
    if (flag == nullptr) flag = &stand_in;
    known.store(flag, std::memory_order_relaxed);
  }
  return std::atomic_ref(*static_cast<char*>(flag));
}

template <typename Object>
auto WordsOf(const Object& object) {
  return std::bit_cast<std::array<uint32_t, sizeof object / sizeof(uint32_t)>>(object);
}

struct ConditionBit {
  uint32_t word;
  uint32_t mask;  // Zero if it is not known.
};

// The bit that means CLOCK_MONOTONIC. Its word moved in glibc 2.41.
ConditionBit MonotonicBit() {
  // Relaxed: every thread finds the same.
  static constinit std::atomic<ConditionBit> known{};
  ConditionBit bit = known.load(std::memory_order_relaxed);
  if (bit.mask != 0) return bit;
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_t condition{};
  RACEGATE_REAL(pthread_cond_init)(&condition, &attributes);
  // With the other clock it is all zeros, as PTHREAD_COND_INITIALIZER is.
  const auto words = WordsOf(condition);
  int bits = 0;
  for (uint32_t word = 0; word < words.size(); ++word) {
    bits += std::popcount(words[word]);
    if (words[word] != 0) bit = {word, words[word]};
  }
  if (bits != 1) return {};
  known.store(bit, std::memory_order_relaxed);
  return bit;
}

// A mutex says whether it is robust and checks for errors, and otherwise has no use for its list.
bool MutexFits() {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
  pthread_mutex_t plain{};
  RACEGATE_REAL(pthread_mutex_init)(&plain, &attributes);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_t robust{};
  // An emulator may refuse robust mutexes.
  const bool has_robust = RACEGATE_REAL(pthread_mutex_init)(&robust, &attributes) == 0;
  RACEGATE_REAL(pthread_mutex_lock)(&plain);
  const bool leaves_list = plain.__data.__list.__prev == nullptr;
  RACEGATE_REAL(pthread_mutex_unlock)(&plain);
  constexpr int kTypeBits = 3;
  constexpr int kRobustBit = 16;
  return leaves_list &&
         (plain.__data.__kind & (kTypeBits | kRobustBit)) == PTHREAD_MUTEX_ERRORCHECK &&
         (!has_robust || (robust.__data.__kind & kRobustBit) != 0);
}

// A semaphore's third word says whether it is shared.
bool SemaphoreFits() {
  const auto third_word = [](int shared) {
    sem_t semaphore{};
    RACEGATE_REAL(sem_init)(&semaphore, shared, 1);
    return WordsOf(semaphore)[2];
  };
  return third_word(0) == 0 && third_word(1) != 0;
}

// A barrier begins with its arrivals, its round and its count.
bool BarrierFits() {
  constexpr uint32_t kCount = 7;
  pthread_barrier_t barrier{};
  RACEGATE_REAL(pthread_barrier_init)(&barrier, nullptr, kCount);
  const auto words = WordsOf(barrier);
  return words[0] == 0 && words[1] == 0 && words[2] == kCount;
}

void ReportGlibcMisfit(std::string_view problem, std::string_view name) {
  ReportMisfit(Caller{}, base::String("glibc ") + gnu_get_libc_version(),
               base::String(problem).append(" ").append(name));
}

// The function that glibc's headers would turn into `name`; empty if they make no such name.
std::string_view BeforeRenaming(std::string_view name) {
  constexpr std::string_view kStandard = "__isoc";
  constexpr std::string_view kFortified = "_chk";
  if (name.starts_with(kStandard)) return name.substr(name.find('_', kStandard.size()) + 1);
  if (!name.starts_with("__") || !name.ends_with(kFortified)) return {};
  return name.substr(2, name.size() - 2 - kFortified.size());
}

bool IsDescribed(std::string_view name) {
  return std::ranges::count(abi::kWrappedCalls, name) != 0 ||
         DynamicSymbols(*base::OwnLinkMap()).Find(name, DynamicSymbols::kAnyVersion) != nullptr;
}

// A call under a name that is not known would go unchecked.
void CheckRenamedCalls(const LoadedModule& module) {
  for (const CalledFunction& call : module.calls) {
    const std::string_view original = BeforeRenaming(call.name);
    if (call.is_imported && !original.empty() && IsDescribed(original) && !IsDescribed(call.name))
      ReportGlibcMisfit("it cannot check calls of", call.name);
  }
}
RACEGATE_EXAMINE_MODULES(CheckRenamedCalls);

}  // namespace

bool IsSingleThreaded() { return SingleThreadedFlag().load(std::memory_order_relaxed) != 0; }

void EndSingleThreaded() {
  if (IsSingleThreaded()) SingleThreadedFlag().store(0, std::memory_order_relaxed);
}

clockid_t ClockOf(const pthread_cond_t* condition) {
  const auto [word, mask] = MonotonicBit();
  const auto* words = reinterpret_cast<const uint32_t*>(condition);
  return (__atomic_load_n(words + word, __ATOMIC_RELAXED) & mask) != 0 ? CLOCK_MONOTONIC
                                                                       : CLOCK_REALTIME;
}

void CheckGlibcFits() {
  const auto check = [](bool fits, std::string_view type) {
    if (!fits) ReportGlibcMisfit("it does not know the layout of", type);
  };
  check(MutexFits(), "pthread_mutex_t");
  check(MonotonicBit().mask != 0, "pthread_cond_t");
  check(SemaphoreFits(), "sem_t");
  check(BarrierFits(), "pthread_barrier_t");

  // An interceptor that has versions stands for no others.
  const DynamicSymbols own(*base::OwnLinkMap());
  for (const Elf64_Sym& interceptor : own.Definitions()) {
    if (own.IsDefaultVersion(interceptor) || !own.VersionOf(interceptor).starts_with("GLIBC_"))
      continue;
    const std::string_view name = own.NameOf(interceptor);
    const link_map* object = NextObjectWith(name, DynamicSymbols::kDefaultVersion);
    if (object == nullptr) continue;
    const DynamicSymbols next(*object);
    const std::string_view version = next.VersionOf(*next.Find(name));
    if (version.starts_with("GLIBC_") && own.Find(name, version) == nullptr)
      ReportGlibcMisfit("it cannot follow the new version of", name);
  }
}

}  // namespace racegate::runtime
