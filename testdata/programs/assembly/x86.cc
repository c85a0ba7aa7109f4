// What x86-64 assembly may hold. Each scenario also checks that its result is unchanged.

#include <cpuid.h>
#include <immintrin.h>

#include <array>
#include <thread>
#include <utility>

#include "testdata/programs/assembly/boundary.h"

// RACY-REPORT: => addl $3, (%r
SCENARIO(memory_operand, "race") {
  TouchesUpTo(4, [](uint8_t* p) {
    asm("addl %1, %0" : "+m"(*reinterpret_cast<uint32_t*>(p)) : "ir"(3));  // RACE
  });
}

// RACY-REPORT: => lock incq (%r
SCENARIO(locked_operation_and_plain_store, "race") {
  TouchesUpTo(8, [](uint8_t* p) {
    asm volatile("lock incq (%0)" : : "r"(p) : "cc", "memory");  // RACE
  });
}

// RACY-REPORT: message
SCENARIO(locked_operations_order, "race") {
  Hands(
      [](uint64_t* flag) {
        asm volatile("lock; incq %0" : "+m"(*flag) : : "memory");
      },
      [](uint64_t* flag) {
        uint64_t value = 0;
        asm volatile("lock xaddq %0, %1" : "+r"(value), "+m"(flag[racy ? 1 : 0]) : : "memory");
      });
}

SCENARIO(spin_lock_in_one_statement, "race") {
  static int locks[2];
  static int counter;
  const auto count = [](int& lock) {
    for (int i = 0; i < 200; ++i) {
      asm volatile(
          "1: pause; cmpl $0, %0; jne 1b; movl $1, %%eax; xchgl %%eax, %0\n"
          "testl %%eax, %%eax; jnz 1b"
          : "+m"(lock)
          :
          : "eax", "cc", "memory");
      ++*Opaque(&counter);  // RACE
      __atomic_store_n(&lock, 0, __ATOMIC_RELEASE);
    }
  };
  RunThreads([&] { count(locks[0]); }, [&] { count(locks[racy ? 1 : 0]); });
}

// The flag is set only once the statement has begun, and each way out of it joins another path.
[[gnu::noinline]] void AwaitIf(bool wanted, uint64_t* flag, uint64_t* begun) {
  if (wanted) {
    asm goto("lock incq %1; 1: cmpq $0, %0; je 1b; lock decq %0; jz %l[done]"
             :
             : "m"(*flag), "m"(*begun)
             : "cc", "memory"
             : done);
  }
  Opaque(flag);
done:
  Opaque(begun);
}

SCENARIO(locked_operation_that_branches, "race") {
  static uint64_t flag;
  static uint64_t begun;
  static int message;
  RunThreads(
      [] {
        while (__atomic_load_n(&begun, __ATOMIC_RELAXED) == 0) {
        }
        *Opaque(&message) = 1;  // RACE
        __atomic_store_n(&flag, 1, racy ? __ATOMIC_RELAXED : __ATOMIC_RELEASE);
      },
      [] {
        bool wanted = true;
        AwaitIf(*Opaque(&wanted), &flag, &begun);
        Use(*Opaque(&message));  // RACE
      });
}

SCENARIO(operand_that_may_be_skipped, "race") {
  TouchesUpTo(1, [](uint8_t* p) {
    asm volatile("incb %0; clc; jnc 1f; incb %1; 1:" : "+m"(p[0]), "+m"(p[1]) : : "cc");  // RACE
  });
}

SCENARIO(names_the_instruction_and_keeps_the_machine, "race") {
  TouchesUpTo(300 * 16, [](uint8_t* p) {
    uint64_t sum = 0;
    double kept = 1.5;
    asm volatile(  // RACE
        "movl $300, %%ecx\n"
        "movq $7, -128(%%rsp)\n"
        "1: stc\n"
        "movups %[kept], (%[p])\n"  // RACE
        "adcq -128(%%rsp), %[sum]\n"
        "leaq 16(%[p]), %[p]\n"
        "loop 1b\n"
        : [p] "+r"(p), [sum] "+r"(sum), [kept] "+x"(kept)
        :
        : "rcx", "cc", "memory");
    REQUIRE(sum == 300 * 8 && kept == 1.5);
  });
}

SCENARIO(operands_of_every_kind, "race") {
  TouchesUpTo(12, [](uint8_t* p) {
    uint32_t word = 0x1234;
    bool is_zero = false;
    asm volatile(  // RACE
        ".macro put at\n movb %h[word], \\at(%[p],%q[index],2)\n .endm\n"
        ".irp at, 0, %c[last]\n put \\at\n .endr\n .purgem put\n"
        "subl %[amount], %[word]\n"
        : [word] "+Q"(word), "=@ccz"(is_zero)
        : [p] "R"(p), [index] "R"(uint64_t{2}), [last] "i"(7), [amount] "rm"(0x1234)
        : "memory");
    REQUIRE(p[4] == 0x12 && word == 0 && is_zero);
  });
}

SCENARIO(operand_on_the_stack, "race") {
  alignas(16) uint64_t local[4] = {};
  std::thread other([&] { local[racy ? 1 : 2] = 1; });
  asm volatile("movq $2, %H0" : "+m"(local[0]));  // RACE
  other.join();
}

SCENARIO(operand_of_a_thread, "race") {
  static thread_local uint32_t cells[2];
  std::thread other([cell = &cells[racy ? 0 : 1]] { *cell = 1; });
  asm volatile("incl %0" : "+m"(cells[0]));  // RACE
  other.join();
}

// RACY-REPORT: => rep stosq %rax, %es:(%rdi)
SCENARIO(string_instructions, "race") {
  TouchesUpTo(40, [](uint8_t* p) {
    uint64_t count = 5;
    p += 32;
    asm volatile("std; rep; stosq; cld" : "+D"(p), "+c"(count) : "a"(0) : "memory");  // RACE
    REQUIRE(p == bytes - 8);
  });
}

SCENARIO(scan_stops_at_its_match, "race") {
  bytes[5] = 1;
  RunThreads(
      [] {
        uint8_t* p = bytes;
        uint64_t count = -1;
        asm volatile("repne scasb" : "+D"(p), "+c"(count) : "a"(1) : "cc", "memory");  // RACE
      },
      [] { Opaque(bytes)[racy ? 5 : 6] = 1; });
}

SCENARIO(bit_in_another_word, "race") {
  TouchesUpTo(16, [](uint8_t* p) {
    asm volatile("lock btsl %1, (%0)" : : "r"(p), "r"(100) : "cc", "memory");  // RACE
  });
}

SCENARIO(instruction_as_numbers_beside_a_table, "race") {
  TouchesUpTo(4, [](uint8_t* p) {
    uint32_t from_table = 0;
    asm volatile(             // RACE
        ".byte 0x89, 0x07\n"  // movl %eax, (%rdi)
        "movzwl 1f(%%rip), %0\n jmp 2f\n 1: .byte 0x89, 0x07\n 2:"
        : "=r"(from_table)
        : "D"(p), "a"(0)
        : "memory");
    REQUIRE(from_table == 0x0789);
  });
}

SCENARIO(masked_bytes, "race") {
  TouchesUpTo(3, [](uint8_t* p) {
    const __m128i mask = _mm_cvtsi32_si128(0x7f800080);
    asm volatile("maskmovdqu %1, %1" : : "D"(p), "x"(mask) : "memory");  // RACE
  });
}

[[gnu::target("avx2")]] void GatherUpTo(uint8_t* p) {
  __m256i mask = _mm256_setr_epi32(-1, 0, -1, 0, 0, 0, 0, 0);
  const __m256i indices = _mm256_setr_epi32(-2, 9, 3, 9, 9, 9, 9, 9);
  __m256i values = mask;
  asm volatile("vpmaskmovd %0, %1, (%3)\n vpgatherdd %1, 8(%3,%2,4), %0"
               : "+&x"(values), "+&x"(mask)
               : "x"(indices), "r"(p)
               : "memory");
}

// A processor without these instructions runs a plain store in their place.
void StoreAt(uint8_t* p) { *p = 1; }

SCENARIO(gather, "race") {
  TouchesUpTo(24, [](uint8_t* p) {
    __builtin_cpu_supports("avx2") ? GatherUpTo(p) : StoreAt(p + 23);  // RACE
  });
}

[[gnu::target("avx512bw")]] void StoreMasked(uint8_t* p) {
  const __m512i ones = _mm512_set1_epi8(1);
  asm volatile("vmovdqu8 %1, (%0) %{%2%}\n vpcompressd %1, 32(%0) %{%3%}"
               :
               : "r"(p), "v"(ones), "Yk"(__mmask64{1} << 40), "Yk"(__mmask16{0x8001})
               : "memory");
  REQUIRE((racy || p[40] == 1) && p[39] == 1 && p[31] == 0);
}

SCENARIO(mask_registers, "race") {
  TouchesUpTo(41, [](uint8_t* p) {
    __builtin_cpu_supports("avx512bw") ? StoreMasked(p) : StoreAt(p + 40);  // RACE
  });
}

SCENARIO(jump_by_the_size_of_code, "unchecked") {
  *Opaque(bytes) = 1;
  if (!racy) return;
  asm volatile(  // RACE
      "leaq 1f(%%rip), %%rax\n addq $3, %%rax\n jmp *%%rax\n"
      "1: movb $2, (%0)\n movb $2, 1(%0)"
      :
      : "D"(bytes)
      : "rax", "cc", "memory");
  REQUIRE(bytes[0] == 1 && bytes[1] == 2);
}

__attribute__((naked)) void LockNaked(pthread_mutex_t* /*mutex*/) {
  asm("jmp pthread_mutex_lock@PLT");
}

SCENARIO(naked_function_that_locks, "race") {
  static pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
  static volatile int counter;
  Turn turn;
  RunThreads(
      [&] {
        pthread_mutex_lock(&mutexes[0]);
        counter = 1;  // RACE
        pthread_mutex_unlock(&mutexes[0]);
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        pthread_mutex_t* const mutex = &mutexes[racy ? 1 : 0];
        int rounds = 1;
        for (int i = *Opaque(&rounds); i > 0; --i) {
          LockNaked(mutex);
          counter = 2;  // RACE
        }
        Use(counter);
        pthread_mutex_unlock(mutex);
      });
}

// The name would be defined twice if the loop were copied.
SCENARIO(loop_with_a_named_label, "race") {
  TouchesUpTo(100, [](uint8_t* p) __attribute__((noinline)) {
    int count = 100;
#pragma nounroll
    for (int i = 0, end = *Opaque(&count); i < end; ++i) {
      asm volatile("only_once: nop");
      p[i] = i;  // RACE
    }
  });
}

SCENARIO(harmless_or_unseen, "unchecked") {
  unsigned registers[4];
  __get_cpuid(1, &registers[0], &registers[1], &registers[2], &registers[3]);
  asm volatile("" : "+m,r"(registers[0]) : : "memory");
  asm volatile("rep; nop; rdtsc" : : : "rax", "rdx", "memory");
  if (racy) asm volatile("movl $39, %%eax; syscall" : : : "rax", "rcx", "r11");  // RACE
}

// RACY-REPORT: message
SCENARIO(store_fence_and_load_fence, "race") {
  Hands(
      [](uint64_t* flag) {
        asm volatile("sfence" : : : "memory");
        __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
      },
      [](uint64_t* flag) {
        Use(__atomic_load_n(flag, __ATOMIC_RELAXED));
        if (!racy) asm volatile("lfence" : : : "memory");
      });
}

// RACY-REPORT: slot
SCENARIO(a_store_fence_orders_no_read, "race") {
  HandsBack([] {
    asm volatile("sfence" : : : "memory");
    racy ? __builtin_ia32_sfence() : __builtin_ia32_mfence();
  });
}

extern "C" uint64_t AddOne(uint8_t* p);
extern "C" uint64_t Twice(uint64_t value);
extern "C" void ClearByTable(uint8_t* p, uint64_t index);
extern "C" void ClearWithLibrary(uint8_t* p, uint64_t size);

// RACY-REPORT: x86_kernels.S:11
SCENARIO(function_in_a_file, "race") {
  REQUIRE(Twice(4) == 8);
  TouchesUpTo(1, [](uint8_t* p) {
    REQUIRE(AddOne(p) == 3);  // RACE
  });
}

// The store, and its macro's call.
// RACY-REPORT: x86_kernels.S:24
// RACY-REPORT: x86_kernels.S:41
SCENARIO(macro_behind_a_jump_table, "race") {
  TouchesUpTo(24, [](uint8_t* p) { ClearByTable(p, 1); });
}

SCENARIO(library_call_from_a_file, "race") {
  TouchesUpTo(100, [](uint8_t* p) {
    ClearWithLibrary(p, 100);  // RACE
  });
}

__attribute__((naked)) void ClearNaked(uint8_t* /*p*/) {
  asm("push %rbp; mov %rsp, %rbp; sub $24, %rsp; movb $0, (%rdi); leave; ret");  // RACE
}

SCENARIO(naked_function, "race") {
  TouchesUpTo(1, [](uint8_t* p) {
    ClearNaked(p);  // RACE
    Opaque(p);
  });
}

namespace {

// Some of the distances between these calls are also distances between their stacks' numbers.
__attribute__((noinline)) void AddToTen(std::array<uint8_t*, 10> places) {
  AddOne(places[0]);  // RACE
  asm volatile(".nops 1");
  AddOne(places[1]);  // RACE
  asm volatile(".nops 2");
  AddOne(places[2]);  // RACE
  asm volatile(".nops 3");
  AddOne(places[3]);  // RACE
  asm volatile(".nops 4");
  AddOne(places[4]);  // RACE
  asm volatile(".nops 5");
  AddOne(places[5]);  // RACE
  asm volatile(".nops 6");
  AddOne(places[6]);  // RACE
  asm volatile(".nops 7");
  AddOne(places[7]);  // RACE
  asm volatile(".nops 8");
  AddOne(places[8]);  // RACE
  asm volatile(".nops 9");
  AddOne(places[9]);  // RACE
}

template <int kIndex>
__attribute__((noinline)) void AddFromCaller(const std::array<uint8_t*, 10>& places) {
  AddToTen(places);
  Use(kIndex);
}

// The store has become scattered by the time that the last caller comes.
template <int... kIndexes>
void AddFromMany(uint8_t* last, std::integer_sequence<int, kIndexes...>) {
  static uint8_t bytes[1 << 16];
  std::array<uint8_t*, 10> places{};
  uint32_t state = 1;
  const auto scatter = [&]() -> const auto& {
    for (uint8_t*& place : places) place = &bytes[(state = state * 1664525 + 1013904223) >> 16];
    return places;
  };
  for (int round = 0; round < 300; ++round) (AddFromCaller<kIndexes>(scatter()), ...);
  for (uint8_t*& place : places) place = last++;
  AddFromCaller<-1>(places);  // RACE
}

}  // namespace

SCENARIO(scattered_function_with_many_callers, "race") {
  uint64_t words[4] = {};
  Turn turn;
  RunThreads(
      [&] {
        AddFromMany(reinterpret_cast<uint8_t*>(words), std::make_integer_sequence<int, 16>());
        turn.Pass();
      },
      [&] {
        turn.Await(1);
        const uint64_t* const read = Opaque(&words[racy ? 0 : 2]);
        Use(read[0] + read[1]);  // RACE
      });
}
