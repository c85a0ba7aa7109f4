// Scenarios for code that GCC instrumented. gcc_test.sh builds them.

#include <setjmp.h>
#include <stdint.h>

#include "testdata/harness/scenario.h"

namespace {

template <typename T>
void WriteBeside(T* cells) {
  auto* bytes = reinterpret_cast<volatile char*>(cells);
  RunThreads([&] { cells[0] = 1; },                            // RACE: one_byte, sixteen_bytes
             [&] { bytes[sizeof(T) - (racy ? 1 : 0)] = 2; });  // RACE: one_byte, sixteen_bytes
}

template <typename T>
void ComputesRightly() {
  static T value;
  constexpr T kTop = T{1} << (sizeof(T) * 8 - 1);
  __atomic_store_n(&value, kTop | 12, __ATOMIC_RELAXED);
  REQUIRE(__atomic_fetch_add(&value, 3, __ATOMIC_RELAXED) == (kTop | 12));
  REQUIRE(__atomic_sub_fetch(&value, 1, __ATOMIC_RELEASE) == (kTop | 14));
  REQUIRE(__sync_fetch_and_and(&value, 7) == (kTop | 14));
  REQUIRE(__atomic_fetch_or(&value, 3, __ATOMIC_ACQUIRE) == 6);
  REQUIRE(__atomic_fetch_xor(&value, 9, __ATOMIC_SEQ_CST) == 7);
  REQUIRE(__atomic_fetch_nand(&value, 6, __ATOMIC_SEQ_CST) == 14);
  REQUIRE(__atomic_exchange_n(&value, 5, __ATOMIC_ACQ_REL) == static_cast<T>(~T{6}));
  T expected = 4;
  REQUIRE(!__atomic_compare_exchange_n(&value, &expected, 8, false, 5, 5) && expected == 5);
  REQUIRE(__atomic_compare_exchange_n(&value, &expected, 8, true, 5, 5));
  REQUIRE(__atomic_load_n(&value, __ATOMIC_ACQUIRE) == 8);
}

__attribute__((noipa)) void Leap(jmp_buf target) { longjmp(target, 1); }

__attribute__((noipa)) void Innermost(int* cell) {
  *cell = 1;  // RACE: stacks
}

__attribute__((noipa)) void Outermost(int* cell) { Innermost(cell); }

struct Base {
  virtual ~Base() { pthread_join(user, nullptr); }
  virtual void Work() {}
  pthread_t user{};
};

struct Derived : Base {
  void Work() override {}
};

}  // namespace

SCENARIO(one_byte, "race") { WriteBeside(new uint8_t[2]); }

SCENARIO(sixteen_bytes, "race") { WriteBeside(new __uint128_t[2]); }

SCENARIO(long_loop, "race") {
  constexpr int kHalf = 100'000;
  int* cells = Opaque(new int[2 * kHalf]);
  RunThreads(
      [=] {
        for (int i = 0; i < kHalf + (racy ? 1 : 0); ++i) cells[i] = i;  // RACE
      },
      [=] {
        for (int i = kHalf; i < 2 * kHalf; ++i) cells[i] = i;  // RACE
      });
}

SCENARIO(copied_structure, "race") {
  struct Block {
    char bytes[100];
  };
  Block* blocks = Opaque(new Block[3]());
  RunThreads([=] { blocks[0] = blocks[2]; },                 // RACE
             [=] { Use(blocks[racy ? 0 : 1].bytes[99]); });  // RACE
}

SCENARIO(short_memcpy, "race") {
  char* bytes = Opaque(new char[64]());
  RunThreads([=] { memcpy(bytes, bytes + 32, 24); },  // RACE
             [=] { Use(bytes[racy ? 23 : 24]); });    // RACE
}

SCENARIO(release_and_acquire, "race") {
  static int data;
  static int flag;
  RunThreads(
      [] {
        *Opaque(&data) = 1;  // RACE
        if (!racy) __atomic_thread_fence(__ATOMIC_RELEASE);
        __atomic_store_n(&flag, 1, __ATOMIC_RELAXED);
      },
      [] {
        while (__atomic_load_n(&flag, __ATOMIC_ACQUIRE) == 0) usleep(50);
        Use(*Opaque(&data));  // RACE
      });
}

SCENARIO(failed_exchange_has_its_own_order, "race") {
  static int data;
  static int flag;
  Turn turn;
  RunThreads(
      [&] {
        *Opaque(&data) = 1;  // RACE
        __atomic_store_n(&flag, 1, __ATOMIC_RELEASE);
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        int expected = racy ? 0 : 1;
        __atomic_compare_exchange_n(&flag, &expected, 2, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
        Use(*Opaque(&data));  // RACE
      });
}

SCENARIO(atomic_results, "none") {
  ComputesRightly<uint8_t>();
  ComputesRightly<uint16_t>();
  ComputesRightly<uint32_t>();
  ComputesRightly<uint64_t>();
  ComputesRightly<__uint128_t>();
}

// RACY-REPORT: Outermost
// RACY-NOT: Leap
SCENARIO(stacks, "race") {
  static int cells[2];
  const auto after_leaps = [](int* cell) {
    jmp_buf target;
    if (setjmp(target) == 0) Leap(target);
    Outermost(cell);
  };
  RunThreads([&] { after_leaps(cells); }, [&] { after_leaps(cells + (racy ? 0 : 1)); });
}

// Base's destructor waits for the user too late if it has first changed the object's type.
// RACY-REPORT: ~Base
SCENARIO(virtual_call_during_destruction, "race") {
  Base* object = Opaque(racy ? new Derived : new Base);
  const auto use = [](void* argument) -> void* {
    static_cast<Base*>(argument)->Work();  // RACE
    return nullptr;
  };
  REQUIRE(pthread_create(&object->user, nullptr, use, object) == 0);
  delete object;
}
