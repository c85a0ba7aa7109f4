// Functions from an assembly file.

// lint-flags: --target=aarch64-linux-gnu

#include <arm_sve.h>

#include <thread>

#include "racegate/annotations.h"
#include "testdata/programs/assembly/boundary.h"

extern "C" {
void FillRows(uint8_t* first, uint64_t rows, uint64_t stride, uint8_t value);
void ClearLast(uint8_t* first, uint64_t skipped);
void ClearByTable(uint8_t* first, uint64_t index);
void ClearInMacros(uint8_t* first);
void ClearWithLibrary(uint8_t* first, uint64_t size);
void StoreInOwnFrame(void (*share)(uint8_t*), void (*finish)());
void StoreVectorInOwnFrame(void (*share)(uint8_t*), void (*finish)());
int Prime(uint64_t index);
int Square(uint64_t index);
}

// RACY-REPORT: FillRows
// RACY-REPORT: a64_kernels.S:19
SCENARIO(function_in_a_file, "race") {
  TouchesUpTo(9 * 40 + 16, [](uint8_t* p) {
    register double kept asm("d8") = 1.5;
    asm volatile("" : "+w"(kept));
    FillRows(p, 1, 40, 7);   // The same stores under another caller.
    FillRows(p, 10, 40, 7);  // RACE
    asm volatile("" : "+w"(kept));
    REQUIRE(p[9 * 40] == 7 && p[16] == 0 && kept == 1.5);
  });
}

SCENARIO(library_call_from_a_file, "race") {
  TouchesUpTo(100, [](uint8_t* p) {
    ClearWithLibrary(p, 100);  // RACE
  });
}

// RACY-REPORT: ClearLast
SCENARIO(computed_jump, "race") {
  TouchesUpTo(4, [](uint8_t* p) {
    p[1] = p[2] = 7;
    ClearLast(p, 2);  // RACE
    REQUIRE(p[1] == 7 && p[2] == 0);
  });
}

// RACY-REPORT: ClearByTable
SCENARIO(table_of_label_differences, "race") {
  TouchesUpTo(48, [](uint8_t* p) {
    ClearByTable(p, 1);  // RACE
  });
}

// The store, the call in the outer macro, and that macro's call.
// RACY-REPORT: a64_kernels.S:110
// RACY-REPORT: a64_kernels.S:115
// RACY-REPORT: a64_kernels.S:122
SCENARIO(lines_in_nested_macros, "race") {
  TouchesUpTo(16, [](uint8_t* p) {
    ClearInMacros(p);  // RACE
  });
}

// A compiler's would be a note, since it may be a relaxed atomic.
SCENARIO(plain_stores_of_one_register, "race") {
  RunThreads([] { ClearInMacros(bytes); },                     // RACE
             [] { ClearInMacros(bytes + (racy ? 8 : 16)); });  // RACE
}

// Another thread writes the last byte that `kernel` stores in its frame or, if clean, the next one.
void SharesFrameUpTo(size_t end, decltype(StoreInOwnFrame) kernel) {
  static std::thread other;
  static size_t offset;
  offset = racy ? end - 1 : end;
  kernel([](uint8_t* buffer) { other = std::thread([buffer] { buffer[offset] = 1; }); },
         [] { other.join(); });
}

// RACY-REPORT: StoreInOwnFrame
SCENARIO(buffer_in_its_own_frame, "race") { SharesFrameUpTo(24, StoreInOwnFrame); }

// RACY-REPORT: StoreVectorInOwnFrame
SCENARIO(vector_in_its_own_frame, "race") { SharesFrameUpTo(2 * svcntb(), StoreVectorInOwnFrame); }

// Each window spills to the same bytes of the stack.
// RACY-REPORT: FillRows
SCENARIO(spills_of_two_windows, "race") {
  racegate::Launch launch("fill");
  for (int i = 0; i < 2; ++i) {
    racegate::Window window(launch, i);
    FillRows(bytes + i * (racy ? 15 : 16), 1, 0, 7);
  }
}

asm(".type Square, %function\n"
    "Square: adr x1, 1f\n ldrb w0, [x1, x0]\n ret\n"
    "1:\n /* squares */\n .byte 0, 1, 4, 9");

SCENARIO(a_comment_leaves_a_table_alone, "none") {
  REQUIRE(Prime(0) == 2 && Prime(3) == 7);
  REQUIRE(Square(0) == 0 && Square(3) == 9);
  int cube = 0;
  asm("adr x9, 1f\n ldrb %w0, [x9, #3]\n b 2f\n 1:\n // cubes\n .byte 0, 1, 8, 27\n 2:"
      : "=r"(cube)
      :
      : "x9");
  REQUIRE(cube == 27);
}
