// What instrumented code tells the runtime, beyond the footprints of loops and vectors.

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <coroutine>

#include "analyzer/abi/abi.h"
#include "analyzer/instrument/testing/recorder.h"

#define TRACE(expected, ...) \
  failures += !recorder::Traces(#__VA_ARGS__, [] { __VA_ARGS__; }, expected)
#define EXPECT(condition) ((condition) ? 0 : (++failures, printf("not so: %s\n", #condition)))
#define NOINLINE __attribute__((noinline))

namespace {

using recorder::StackDepth;

int failures;
volatile long sink;

template <typename T>
T* At(int offset) {
  uint8_t* volatile hidden = recorder::arena;
  return reinterpret_cast<T*>(hidden + offset);
}

struct Large {
  long words[5];
};

NOINLINE void TakeByValue(Large large) { sink = large.words[sink & 1]; }

NOINLINE void StartArguments(int count, ...) {
  va_list* list = At<va_list>(64);
  va_start(*list, count);
  StackDepth();
  va_end(*list);
}

__attribute__((no_sanitize("thread"))) void Unchecked(int* word) {
  word[1] = 1;
  __atomic_store_n(word, 1, __ATOMIC_RELEASE);
}

__attribute__((disable_sanitizer_instrumentation)) void Disabled(int* word) {
  word[1] = 1;
  __atomic_store_n(word, 1, __ATOMIC_RELEASE);
}

NOINLINE int Choose(bool first) {
  auto* words = reinterpret_cast<int*>(recorder::arena);
  return *(first ? words : words + 9);
}

NOINLINE int SharedOrOne(bool shared) {
  const int local = 0;
  return *(shared ? reinterpret_cast<int*>(recorder::arena) : &local) + 1;
}

NOINLINE int ThreeOrShared(bool three) {
  const int local = 3;
  const int* chosen = reinterpret_cast<int*>(recorder::arena);
  if (three) {
    StackDepth();
    chosen = &local;
  }
  return *chosen;
}

// All that a macro does has one location.
#define READ_THEN_RELEASE(wanted)                              \
  ({                                                           \
    const int read = *reinterpret_cast<int*>(recorder::arena); \
    __atomic_thread_fence(__ATOMIC_RELEASE);                   \
    (wanted) ? read : 0;                                       \
  })

NOINLINE int ReadThenRelease(bool wanted) { return READ_THEN_RELEASE(wanted); }

NOINLINE int SumIf(bool wanted, const int& word, int count) {
  int sum = 0;
  for (int i = 0; i < count; ++i) sum += wanted ? word * i : i;
  return sum;
}

NOINLINE void CountIf(int wanted, int& counter, int count) {
  for (int i = 0; i < count; ++i) {
    if (i * i == wanted) counter += i;
  }
}

NOINLINE bool Release() {
  __atomic_thread_fence(__ATOMIC_RELEASE);
  return sink == 0;
}

NOINLINE int SumUntilReleased() {
  int sum = 0;
  bool done = false;
  do {
    sum += *reinterpret_cast<int*>(recorder::arena);
    if (sink == 0) done = Release();
    sink = 1;
  } while (!done);
  return sum;
}

NOINLINE void ClearFields(long* fields) {
  fields[0] = 0;
  fields[1] = 0;
  fields[2] = 0;
  fields[3] = 0;
}

struct Base {
  NOINLINE virtual ~Base() { StackDepth(); }
  virtual int Value() { return 1; }
};

NOINLINE void Destroy(Base* object) { object->Base::~Base(); }

extern "C" void __racegate_window_begin(void* launch, int64_t index);

NOINLINE void RunTwoWindows() {
  for (int i = 0; i < 2; ++i) {
    __racegate_window_begin(nullptr, i);
    volatile char own[77];
    own[sink & 1] = 1;
  }
}

void CheckPlainAccesses() {
  TRACE("window fresh:77 window fresh:77", RunTwoWindows());
  TRACE("write:3+2", *At<short>(3) = 1);
  TRACE("read:8+8", sink = *At<long>(8));
  TRACE("write:0+300", __builtin_memset(At<char>(0), 1, 300));
  TRACE("read:0+40", TakeByValue(*At<Large>(0)));
  TRACE(sizeof(va_list) == 24 ? "write:64+24" : "write:64+32", StartArguments(1));
  TRACE("write:16+4", float own = 0; sincosf(sink, At<float>(16), &own); sink = own);
  TRACE("write:8+8", sink = modf(sink + 0.5, At<double>(8)));
  TRACE("write:4+4", sink = frexp(sink, At<int>(4)));
  TRACE("memset:4+9", auto* volatile fill = memset; fill(At<char>(4), 0, 9));
  TRACE("begin:0+4:store:release end:store:release", Unchecked(At<int>(0)));
  TRACE("begin:0+4:store:release end:store:release", Disabled(At<int>(0)));
  // None may be given a load that the source does not make.
  TRACE("read:36+4", sink = 0; sink = Choose(sink));
  TRACE("", sink = 0; sink = SharedOrOne(sink));
  TRACE("", sink = 1; sink = ThreeOrShared(sink));
  TRACE("read:0+4 fence:release", sink = 1; sink = ReadThenRelease(sink));
  TRACE("", sink = 0; sink = SumIf(sink, *At<int>(0), sink + 20));
  TRACE("", CountIf(sink = 2, *At<int>(0), sink + 20));
  TRACE("read:0+4 fence:release", sink = 0; sink = SumUntilReleased());
  // Each line keeps its own bytes.
  TRACE("write:0+8 write:8+8 write:16+8 write:24+8", ClearFields(At<long>(0)));
  // Only a store that changes the vtable pointer is a write.
  memset(recorder::arena, 0, 8);
  TRACE("write:0+8", Destroy(At<Base>(0)));
  TRACE("", Destroy(At<Base>(0)));

  void* volatile block = malloc(1);
  EXPECT(recorder::Freeing() == racegate::abi::kAllocating);
  auto address = reinterpret_cast<uintptr_t>(block);
  free(block);
  EXPECT(recorder::Freeing() == address);
  long* volatile array = new long[100];
  address = reinterpret_cast<uintptr_t>(array);
  delete[] array;
  EXPECT(recorder::Freeing() == address);
}

void CheckAtomics() {
  memset(recorder::arena, 0, recorder::kArenaSize);
  TRACE("begin:0+4:load:acquire end:load:acquire", __atomic_load_n(At<int>(0), __ATOMIC_ACQUIRE));
  TRACE("write:8+4 begin:0+1:update:acq_rel end:update:acq_rel", *At<int>(8) = 0;
        __atomic_fetch_add(At<char>(0), 1, __ATOMIC_ACQ_REL));
  constexpr auto kExchange = [](long expected) {
    __atomic_compare_exchange_n(At<long>(16), &expected, 5, false, __ATOMIC_ACQ_REL,
                                __ATOMIC_RELAXED);
  };
  TRACE("begin:16+8:update:acq_rel end:load:relaxed", decltype(kExchange)()(1));
  TRACE("begin:16+8:update:acq_rel end:update:acq_rel", decltype(kExchange)()(0));
  TRACE("begin:32+16:store:seq_cst end:store:seq_cst",
        __atomic_store_n(At<__int128>(32), 1, __ATOMIC_SEQ_CST));
  TRACE("fence:release fence:relaxed", __atomic_thread_fence(__ATOMIC_RELEASE);
        __atomic_signal_fence(__ATOMIC_SEQ_CST));

  // Through libatomic.
  TRACE("begin:64+40:load:acquire end:load:acquire write:128+40",
        __atomic_load(At<Large>(64), At<Large>(128), __ATOMIC_ACQUIRE));
  *At<long>(64) = 1;
  TRACE("read:128+40 begin:64+40:update:acq_rel end:load:acquire write:128+40", Large desired = {};
        __atomic_compare_exchange(At<Large>(64), At<Large>(128), &desired, false, __ATOMIC_RELEASE,
                                  __ATOMIC_ACQUIRE));
}

#if defined(__aarch64__)

extern "C" int __aarch64_cas4_acq_rel(int expected, int desired, int* word);

NOINLINE void IncrementUnless(int* word, int limit) {
  int value = 0;
  do {
    value = __builtin_arm_ldaex(word);
    if (value == limit) return;
  } while (__builtin_arm_stlex(value + 1, word) != 0);
}

void CheckProcessor() {
  *At<int>(0) = 0;
  TRACE("begin:0+4:update:acq_rel end:update:acq_rel", IncrementUnless(At<int>(0), sink = 1));
  TRACE("begin:0+4:update:acq_rel end:load:acquire", IncrementUnless(At<int>(0), sink = 1));
  TRACE("begin:0+2:load:relaxed end:load:relaxed", __builtin_arm_ldrex(At<short>(0)));
  TRACE("begin:0+4:update:acq_rel end:load:acquire", __aarch64_cas4_acq_rel(7, 8, At<int>(0)));
  TRACE("fence:seq_cst fence:acquire fence:stores", __builtin_arm_dmb(11); __builtin_arm_dmb(9);
        __builtin_arm_dsb(10));
  TRACE("", __builtin_arm_dmb(7));
  TRACE("unseen:a store-exclusive that a call separates from its load",
        __builtin_arm_strex(1, At<int>(0)));
}

#else

void CheckProcessor() {
  TRACE("fence:seq_cst fence:stores", __builtin_ia32_mfence(); __builtin_ia32_sfence());
  TRACE("unseen:llvm.x86.fxsave", __builtin_ia32_fxsave(At<char>(0)));
}

#endif

jmp_buf jump;

NOINLINE int DepthOfCallee() { return StackDepth(); }
NOINLINE void Throw() { throw 1; }
NOINLINE void Jump() { longjmp(jump, 1); }
NOINLINE int TailCall() { [[clang::musttail]] return DepthOfCallee(); }

NOINLINE int Recurse(int levels) {
  const int depth = levels == 0 ? DepthOfCallee() : Recurse(levels - 1);
  sink = StackDepth();
  return depth;
}

NOINLINE int EndsOdd(long steps);
NOINLINE int EndsEven(long steps) { return steps == 0 ? StackDepth() + sink : EndsOdd(steps - 1); }
NOINLINE int EndsOdd(long steps) { return steps == 0 ? -sink : EndsEven(steps - 1); }

struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

NOINLINE Task Coroutine() {
  co_await std::suspend_always();
  sink = StackDepth();
  *At<int>(4) = 1;
}

NOINLINE void CheckStack() {
  const int depth = StackDepth();
  EXPECT(DepthOfCallee() == depth + 1);
  EXPECT(TailCall() == depth + 1);
  EXPECT(Recurse(sink = 100) == depth + 102 && sink == depth + 1);
#if defined(__OPTIMIZE__)
  sink = 0;
  EXPECT(EndsEven(sink + 1000000) == depth + 1 && StackDepth() == depth);
#endif
  try {
    Throw();
  } catch (int) {
    EXPECT(StackDepth() == depth);
  }
  if (setjmp(jump) == 0) Jump();
  EXPECT(StackDepth() == depth);
  static Task task = Coroutine();
  TRACE("write:4+4", task.handle.resume());
  EXPECT(sink > depth + 1 && StackDepth() == depth);
}

int Seven() { return 7; }
NOINLINE bool HasFeature() { return sink == 0; }

}  // namespace

// The recorder has no stack context yet when this runs.
extern "C" int (*Resolve())() { return HasFeature() ? Seven : nullptr; }
__attribute__((ifunc("Resolve"))) int Resolved();

int main() {
  EXPECT(Resolved() == 7);
  CheckPlainAccesses();
  CheckAtomics();
  CheckProcessor();
  CheckStack();
  return failures != 0;
}
